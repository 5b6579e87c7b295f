// What a driver tells the workers of a stage once. It names no data file.

#pragma once

#include "job/cluster.h"
#include "job/message.h"
#include "keys/key_generator.h"
#include "timeline/file_slice.h"
#include "timeline/instant_time.h"

namespace parka {

struct StageContext {
  /// First, so that a worker of any other release can tell.
  std::string release = PARKA_VERSION;
  /// The stage's kName. Empty for storing input, which knows nothing of the table.
  std::string kind;
  std::string uri;
  int64_t memory = 0;
  /// The job's folder, and for a stage that writes files of `instant`, its own.
  std::string folder;
  std::string fence;
  std::string instant;

  StringMap properties;
  StringMap settings;
  /// The driver may have found these two out from the table's files.
  KeySpec keys;
  TimelineZone zone;
  /// Empty for a stage of the metadata table.
  std::string schema;
  std::optional<std::string> history;
  Visibility visibility;

  Json stage;
  /// The Arrow schema of each of the stage's shuffles. Empty for one that it does without.
  std::vector<std::string> shuffles;
};

}  // namespace parka
