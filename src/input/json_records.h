// Both passes over JSON records, on several threads.

#pragma once

#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "base/executor.h"
#include "input/text_column.h"
#include "input/text_stream.h"

namespace parka {

/// JSON objects whose bounds are known, such as lines or messages, so that threads can share them.
struct JsonChunk {
  /// With a record's number they name it, as in "orders.jsonl, row 17".
  std::string name;
  std::string_view unit = "row";
  /// Whether TextStream::kPadding bytes past each record may be read.
  bool padded = false;
  std::vector<std::string_view> records;
  std::vector<int64_t> numbers;

  std::string Label() const { return fmt::format("{}, {} ", name, unit); }
  std::string Where(size_t record) const { return Label() + std::to_string(numbers[record]); }
  auto NumbersOf(std::span<const int32_t> some) const {
    return some | std::views::transform([this](int32_t record) { return numbers[record]; });
  }
};

/// The first pass. Returns false, leaving the rest, at a record that is not one JSON object, unless
/// the options take bad records.
Result<bool> SurveyJson(std::span<const JsonChunk> chunks, TextColumn& root,
                        const InputOptions& options, Executor& executor);

struct JsonBatch {
  BatchPtr rows;
  /// Each row's position among its chunk's records.
  std::vector<int32_t> records;
};

/// The second pass, which gives a batch for each chunk.
Result<std::vector<JsonBatch>> ConvertJson(std::span<const JsonChunk> chunks,
                                           const TextColumn& root, size_t file_index,
                                           const InputOptions& options, Executor& executor);

/// Whether the start of the text has one object a line.
bool LooksLikeJsonLines(std::string_view start);

/// Consumes the stream's next lines, enough for so many threads. They last until it is next used.
/// Empty at the end.
Result<std::vector<JsonChunk>> ReadJsonLines(TextStream& stream, int threads);

}  // namespace parka
