// Which changes of type a key or partition field can take.
#pragma once

#include "keys/key_generator.h"

namespace parka {

/// Refuses an evolution that changes the text of a key or partition field, as int to double does
/// ("1" to "1.0"): upserts would then duplicate rows. Any other `path` passes.
Status CheckKeysSurvive(const KeySpec& spec, std::string_view path, const arrow::DataType& from,
                        const arrow::DataType& to);

}  // namespace parka
