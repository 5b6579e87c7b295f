// The text of a document, and its chunks.

#pragma once

#include <string>
#include <vector>

#include "base/runtime.h"
#include "base/text.h"
#include "ingest/properties.h"

namespace parka {

struct DocumentText {
  /// UTF-8. It may be cut anywhere past the limit.
  std::string text;
  StringMap metadata;
};

/// The text of a PDF, DOCX, HTML, Markdown or plain file. kInvalid says why it cannot be parsed;
/// any other error is no fault of the file.
Result<DocumentText> ExtractText(std::string_view bytes, std::string_view extension,
                                 size_t max_bytes, const Runtime& runtime);

/// The same for a PDF, which stops after the page that passes `max_bytes`. kInvalid also if it
/// would take far more time or memory than its size suggests.
Status ReadPdf(std::string_view bytes, size_t max_bytes, const Runtime& runtime, DocumentText& out);

struct TextChunk {
  std::string text;
  /// In UTF-16 units, like the sizes.
  int32_t start = 0;
};

struct ChunkSizes {
  int64_t size = 0;
  int64_t overlap = 0;
};
Result<ChunkSizes> ReadChunkSizes(const Properties& properties);

/// Hudi's overlapping chunks, which end at a paragraph, line, sentence or word where they can.
Result<std::vector<TextChunk>> CutIntoChunks(std::string_view text, size_t size, size_t overlap);

}  // namespace parka
