// Kafka's tombstones, which delete the rows that their keys name.

#pragma once

#include "ingest/round.h"
#include "ingest/sources/kafka_client.h"
#include "ingest/sources/schema_registry.h"

namespace parka {

/// Those of one round.
class Tombstones {
 public:
  /// Unless it `trusts_keys`, the keys of other messages must be those of their rows.
  Tombstones(std::string topic, std::shared_ptr<SchemaRegistry> registry, bool trusts_keys,
             Round& round)
      : topic_(std::move(topic)),
        registry_(std::move(registry)),
        trusts_keys_(trusts_keys),
        round_(round) {}

  /// False once the round has as many as memory allows.
  Result<bool> Add(const KafkaMessage& tombstone);
  /// After the last one: has the round remove the stored rows.
  Status Finish();

  /// Of the rows of one partition's messages at these offsets, those that no later tombstone
  /// deletes. The offsets of the others are taken out.
  Result<BatchPtr> Survivors(const BatchPtr& rows, int32_t partition, std::vector<int64_t>& offsets,
                             std::optional<std::string_view> last_key);

 private:
  using Place = std::pair<int32_t, int64_t>;

  /// The members of a JSON object with the table's key columns, each followed by a comma.
  Result<std::string> MembersOf(std::string_view key) const;
  Result<std::string> AsJson(std::string_view key) const;
  Result<RowStream> Typed(std::string lines, const SchemaPtr& types, InputOptions options) const;
  Status CheckKey(const arrow::RecordBatch& row, std::string_view key);
  Status CheckTrust() const;

  const std::string topic_;
  const std::shared_ptr<SchemaRegistry> registry_;
  const bool trusts_keys_;
  Round& round_;
  /// A line of JSON and a place for each.
  std::string lines_;
  std::vector<Place> places_;
  /// By key, the offset of its last tombstone in each partition.
  std::shared_ptr<std::unordered_map<std::string, KafkaOffsets>> deleted_;
  bool has_checked_ = false;
};

}  // namespace parka
