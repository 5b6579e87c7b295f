// A source's recipe: the options and settings that decide what its rows become. The table keeps it,
// so that a later job does the same or is refused. It holds no credential.

#pragma once

#include "ingest/properties.h"
#include "parka/ingest.h"

namespace parka {

inline constexpr const char* kModelRecipe = "hoodie.streamer.transformer.embedding.model";
/// Present if the program has transformers of its own.
inline constexpr const char* kFunctionsRecipe = "functions";

/// Absent for an upsert, and for a bulk insert, which upserts usually follow.
inline constexpr const char* kOperationRecipe = "--op";

/// As in "bulk_insert", however it was spelt.
std::string OperationOf(const IngestOptions& options);

bool AsksForEmbedding(const IngestOptions& options);

/// Never empty.
Result<StringMap> RecipeOf(const IngestOptions& options, const Properties& properties);

/// Gives what the job leaves out the values of the recipe.
void RecallRecipe(const StringMap& recipe, IngestOptions& options, Properties& properties);

/// Refuses a difference that would mix rows of two kinds.
Status CheckSameRecipe(const StringMap& before, const StringMap& now);
/// Refuses an operation that would treat the source's rows otherwise than so far.
Status CheckSameOperation(const StringMap& before, const std::string& operation, bool has_key);

}  // namespace parka
