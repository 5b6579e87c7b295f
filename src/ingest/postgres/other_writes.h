// What others have written to a copy between its rounds.

#pragma once

#include <string>

#include "ingest/round.h"

namespace parka::postgres {

struct OtherWrites {
  /// Since the last snapshot, some rows may have got values that are not the database's.
  bool changed_rows = false;
  /// A revert that has undone a round, if there is one.
  std::string revert;
};

Result<OtherWrites> FindOtherWrites(const Round& round);

/// Adds to a position's state what the next round needs to find them, or takes that out.
void NoteOtherWrites(const OtherWrites& writes, const Round& round, StringMap& state);
StringMap WithoutOtherWrites(StringMap state);

}  // namespace parka::postgres
