#include "base/icu.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/text.h"

namespace parka {
namespace {

IcuApi loaded_icu;

Status ResolveIcu() {
  // The Python package bundles it under a name of its own.
  void* library = dlopen("libicui18n-parka.so." U_ICU_VERSION_SHORT, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr)
    library = dlopen("libicui18n.so." U_ICU_VERSION_SHORT, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return Unsupported("regular expressions need ICU: {}", dlerror());
#define PARKA_QUOTED(name) #name
#define PARKA_RESOLVE(name)                                                            \
  loaded_icu.name =                                                                    \
      reinterpret_cast<decltype(loaded_icu.name)>(dlsym(library, PARKA_QUOTED(name))); \
  if (loaded_icu.name == nullptr) return Unsupported("ICU lacks {}", PARKA_QUOTED(name));
  PARKA_ICU_FUNCTIONS(PARKA_RESOLVE)
#undef PARKA_RESOLVE
#undef PARKA_QUOTED
  return Status::OK();
}

std::string WithCaseMapped(std::string_view text, decltype(IcuApi::u_strToUpper) map) {
  std::u16string units;
  ToUtf16(text, units);
  // No character becomes more than three.
  std::u16string mapped(units.size() * 3, u'\0');
  UErrorCode error = U_ZERO_ERROR;
  mapped.resize(map(mapped.data(), static_cast<int32_t>(mapped.size()), units.data(),
                    static_cast<int32_t>(units.size()), "", &error));
  return ToUtf8(mapped);
}

bool HasOnlyAscii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; });
}

}  // namespace

Status LoadIcu() {
  static const Status status = ResolveIcu();
  return status;
}

const IcuApi& Icu() { return loaded_icu; }

std::string JavaUpper(std::string_view text) {
  return HasOnlyAscii(text) ? ToUpper(text) : WithCaseMapped(text, Icu().u_strToUpper);
}

std::string JavaLower(std::string_view text) {
  return HasOnlyAscii(text) ? ToLower(text) : WithCaseMapped(text, Icu().u_strToLower);
}

}  // namespace parka
