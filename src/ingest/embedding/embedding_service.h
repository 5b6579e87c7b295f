// Asking a model for vectors, and recording which model it was.

#pragma once

#include "ingest/http.h"
#include "parka/ingest.h"

namespace parka {

using Vectors = std::vector<std::vector<float>>;
using Embedder = std::function<Result<Vectors>(const std::vector<std::string>& texts)>;

inline constexpr int64_t kEmbeddingTimeoutMs = 120'000;

/// The options' provider, or else a client of their OpenAI-compatible service. Either way, its
/// results are checked: one vector of finite numbers for each text. A RowError says that the
/// service refused the texts themselves, so that fewer of them may pass.
Result<Embedder> OpenEmbedder(const EmbeddingOptions& options, HttpClient::Settings limits,
                              const RuntimePtr& runtime);

/// How a commit's vectors were made, as its metadata records it.
struct EmbeddingNote {
  static constexpr const char* kKey = "parka.embedding";

  std::string model;
  /// Without credentials. Empty for a provider.
  std::string url;
  /// Empty if a later transformer may have changed the text or the vector.
  std::string text_column;
  std::string vector_column;
  int64_t max_units = 0;
  /// The one that the model was asked for, or 0.
  int dimension = 0;

  /// Empty fields for text that is no such note.
  static EmbeddingNote Parse(const std::string& text);
  std::string Format() const;
  /// Whether a stored text has the vector that this would give it.
  bool Matches(const EmbeddingNote& stored) const;
};

}  // namespace parka
