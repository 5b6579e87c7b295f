// Short forms of text that is all UUIDs, or repeats a few values. They beat LZ4 in size and speed.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// The values of a text column, whether null or not.
struct TextValues {
  /// One more than the values.
  std::span<const int32_t> offsets;
  const char* bytes = nullptr;
};

struct TextBuffers {
  BufferPtr offsets;
  BufferPtr bytes;
};

inline constexpr int64_t kPackedUuidBytes = 16;

/// False unless every value is a UUID in lower case. `out` has room for all of them.
bool PackUuids(TextValues values, uint8_t* out);
Result<TextBuffers> UnpackUuids(std::span<const uint8_t> packed);

struct FewTexts {
  /// Each distinct value, after a byte for its length.
  std::string entries;
  std::vector<uint8_t> indexes;
};

/// Empty unless the values are short, and repeat at most 255 distinct ones.
std::optional<FewTexts> PackFewTexts(TextValues values);
Result<TextBuffers> UnpackFewTexts(std::string_view entries, std::span<const uint8_t> indexes);

}  // namespace parka
