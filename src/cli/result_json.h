// The one JSON form of each result. `--json` prints it, and Python makes its dataclasses from it.

#pragma once

#include <nlohmann/json.hpp>

#include "cli/operations.h"
#include "parka/ingest.h"

namespace parka {

using JsonLine = nlohmann::ordered_json;

/// A list of results is an array. A time that does not exist is null.
JsonLine JsonOf(const Outcome& outcome);
/// The fields of its write are among its own.
JsonLine JsonOf(const RoundResult& round);
JsonLine JsonOf(const ReplicationSlot& slot);
JsonLine JsonOf(const Checkpoint& checkpoint);

/// On one line. Messages quote users' files, so bytes that are not UTF-8 are replaced.
std::string JsonText(const JsonLine& json);

}  // namespace parka
