// Fetching a Kafka topic's messages.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/runtime.h"
#include "base/text.h"

namespace parka {

/// By partition.
using KafkaOffsets = std::map<int32_t, int64_t>;

struct KafkaMessage {
  int32_t partition = 0;
  int64_t offset = 0;
  int64_t timestamp_ms = 0;
  std::optional<std::string_view> key;
  /// Empty for a tombstone.
  std::optional<std::string_view> value;
  /// Where headers say which schemas wrote them, what would otherwise be in front of each.
  std::string_view key_tag;
  std::string_view value_tag;
};

/// Reads one topic by offsets, joining no group. librdkafka is loaded by the first one.
class KafkaClient {
 public:
  /// In place of a time.
  static constexpr int64_t kEarliest = -2;
  static constexpr int64_t kLatest = -1;

  /// `settings` are librdkafka's, or those of the Java consumer that have a counterpart.
  static Result<std::shared_ptr<KafkaClient>> Open(const std::string& topic, StringMap settings,
                                                   const RuntimePtr& runtime);
  virtual ~KafkaClient() = default;

  /// The first offset at or after the time, or else -1, in every partition that there is now.
  virtual Result<KafkaOffsets> OffsetsAt(int64_t time_ms) = 0;
  /// After OffsetsAt, what tells this topic from others of its name: its own id, or else that of
  /// its cluster after kClusterIdPrefix, or else nothing.
  static constexpr std::string_view kClusterIdPrefix = "cluster ";
  virtual std::string TopicId() = 0;
  /// Those of `group.id`. Negative where it has none.
  virtual Result<KafkaOffsets> GroupOffsets() = 0;
  virtual Status CommitToGroup(const KafkaOffsets& offsets) = 0;

  /// Returns false to stop after this message.
  using Visitor = std::function<Result<bool>(const KafkaMessage&)>;
  /// Visits the committed messages from `begin` up to `end`, and returns where each partition is to
  /// go on.
  virtual Result<KafkaOffsets> Read(const KafkaOffsets& begin, const KafkaOffsets& end,
                                    const Visitor& visit) = 0;
};

}  // namespace parka
