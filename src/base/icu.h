// The part of ICU's C API that parka calls. The library is loaded on first use.

#pragma once

#include <unicode/uchar.h>
#include <unicode/uregex.h>
#include <unicode/ustring.h>

#include <string>
#include <string_view>

#include "base/encodings.h"
#include "base/error.h"

namespace parka {

// ICU's headers add the version to each name, here and wherever a member is used.
#define PARKA_ICU_FUNCTIONS(X) \
  X(u_charDigitValue)          \
  X(u_charType)                \
  X(u_errorName)               \
  X(u_strToLower)              \
  X(u_strToUpper)              \
  X(u_tolower)                 \
  X(u_totitle)                 \
  X(u_toupper)                 \
  X(uregex_close)              \
  X(uregex_end)                \
  X(uregex_find)               \
  X(uregex_findNext)           \
  X(uregex_matches)            \
  X(uregex_open)               \
  X(uregex_setStackLimit)      \
  X(uregex_setText)            \
  X(uregex_setTimeLimit)       \
  X(uregex_start)

struct IcuApi {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define PARKA_DECLARE(name) decltype(&::name) name = nullptr;
  PARKA_ICU_FUNCTIONS(PARKA_DECLARE)
#undef PARKA_DECLARE
};

/// Loads the library on the first call.
Status LoadIcu();
/// This and the rest need it loaded.
const IcuApi& Icu();

/// Java's String.toUpperCase and toLowerCase in the root locale.
std::string JavaUpper(std::string_view text);
std::string JavaLower(std::string_view text);

}  // namespace parka
