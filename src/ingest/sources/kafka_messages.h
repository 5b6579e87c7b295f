// Decoding Kafka's messages into rows.

#pragma once

#include "ingest/changes/debezium_events.h"
#include "ingest/changes/tombstones.h"

namespace parka {

/// Of a batch of messages, which are all of one partition.
SchemaPtr MessageSchema();

struct MessageFormat {
  std::string topic;
  bool is_avro = false;
  bool appends_offsets = false;
  std::shared_ptr<SchemaRegistry> registry;
  /// May be null.
  std::shared_ptr<SchemaProvider> schemas;
  std::optional<DebeziumSettings> debezium;

  static Result<MessageFormat> Of(const SourceSpec& spec, const std::string& topic);
};

/// Reads the messages twice: for the schema, and then for the rows. Those that `tombstones`, which
/// may be null, delete are left out.
Result<DescribedRows> DecodeMessages(const MessageFormat& format, RowBuffer& messages,
                                     std::shared_ptr<Tombstones> tombstones, Round& round,
                                     Fetched& fetched);

}  // namespace parka
