#include "cli/result_json.h"

#include <arrow/type.h>

namespace parka {
namespace {

JsonLine TimeOrNull(const std::string& time) { return time.empty() ? JsonLine() : JsonLine(time); }

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(ServiceResult, service, scheduled, completed,
                                                  items, files_written, bytes_written,
                                                  files_deleted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(JobInfo, job, run, instant, watermark)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(IndexInfo, name, state, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(SettingInfo, key, value, origin)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(CatalogChange, name, action, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Fault, kind, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Verification, rows, files, faults)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(FileSliceInfo, partition, file_id, base_instant,
                                                  base_file, base_size, log_files, log_size)

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): the library finds these.
void to_json(JsonLine& json, const WriteResult& result) {
  json = {{"instant", TimeOrNull(result.instant)},
          {"completed", TimeOrNull(result.completed)},
          {"inserted", result.inserted},
          {"updated", result.updated},
          {"deleted", result.deleted},
          {"ignored", result.ignored},
          {"duplicates", result.duplicates},
          {"files_written", result.files_written},
          {"bytes_written", result.bytes_written},
          {"file_groups_replaced", result.file_groups_replaced},
          {"attempts", result.attempts},
          {"services", result.services},
          {"schema_changes", result.schema_changes},
          {"repeat_of", TimeOrNull(result.repeat_of)}};
}

void to_json(JsonLine& json, const CommitInfo& commit) {
  json = {{"instant", commit.instant},
          {"completed", TimeOrNull(commit.completed)},
          {"action", commit.action},
          {"state", commit.state},
          {"archived", commit.archived},
          {"operation", commit.operation},
          {"writer", commit.writer},
          {"statement", commit.statement},
          {"job", commit.job},
          {"run", commit.run ? JsonLine(*commit.run) : JsonLine()},
          {"watermark", commit.watermark},
          {"inserted", commit.inserted},
          {"updated", commit.updated},
          {"deleted", commit.deleted ? JsonLine(*commit.deleted) : JsonLine()},
          {"files_written", commit.files_written},
          {"bytes_written", commit.bytes_written},
          {"file_groups_replaced", commit.file_groups_replaced},
          {"schema_changes", commit.schema_changes},
          {"source", commit.source},
          {"position", commit.position},
          {"details", commit.details}};
}

void to_json(JsonLine& json, const EraseResult& result) {
  json = {{"instant", TimeOrNull(result.instant)}, {"rows", result.rows},
          {"files_holding", result.files_holding}, {"files_written", result.files_written},
          {"files_deleted", result.files_deleted}, {"bytes_deleted", result.bytes_deleted},
          {"commits_lost", result.commits_lost},   {"savepoints", result.savepoints},
          {"error_tables", result.error_tables},   {"bad_records", result.bad_records}};
}

void to_json(JsonLine& json, const InstantInfo& instant) {
  json = {{"requested", instant.requested}, {"completed", TimeOrNull(instant.completed)},
          {"action", instant.action},       {"state", instant.state},
          {"archived", instant.archived},   {"operation", instant.operation},
          {"inserted", instant.inserted},   {"updated", instant.updated},
          {"deleted", instant.deleted}};
}

void to_json(JsonLine& json, const TableInfo& info) {
  JsonLine columns = JsonLine::array();
  for (const FieldPtr& field : info.schema ? info.schema->fields() : arrow::FieldVector()) {
    columns.push_back({{"name", field->name()},
                       {"type", field->type()->ToString()},
                       {"nullable", field->nullable()}});
  }
  json = {{"table", info.uri},
          {"name", info.name},
          {"type", info.type == TableType::kCopyOnWrite ? "cow" : "mor"},
          {"table_version", info.table_version},
          {"key", info.key},
          {"order_by", info.order_by},
          {"partition_by", info.partition_by},
          {"merge_mode", info.merge_mode},
          {"columns", columns},
          {"avro_schema", info.avro_schema},
          {"properties", info.properties}};
}

void to_json(JsonLine& json, const TableSummary& summary) {
  json = summary.info;
  json.update({{"latest_commit", TimeOrNull(summary.latest_commit)},
               {"partitions", summary.partitions},
               {"file_groups", summary.file_groups},
               {"base_size", summary.base_size},
               {"log_size", summary.log_size},
               {"rows", summary.stats.rows},
               {"retention", summary.stats.retention},
               {"earliest_readable", TimeOrNull(summary.stats.earliest_readable)}});
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

JsonLine JsonOf(const Outcome& outcome) {
  return std::visit([](const auto& result) { return JsonLine(result); }, outcome);
}

JsonLine JsonOf(const RoundResult& round) {
  JsonLine json = round.write;
  json.update({{"table", round.table},
               {"rows", round.rows},
               {"errors", round.errors},
               {"embedded", round.embedded},
               {"reused", round.reused},
               {"lag", round.lag},
               {"lag_unit", round.lag_unit},
               {"lag_seconds", round.lag_seconds},
               {"checkpoint", round.checkpoint},
               {"seconds", round.seconds}});
  return json;
}

JsonLine JsonOf(const ReplicationSlot& slot) {
  return {{"name", slot.name},
          {"state", slot.state},
          {"position", slot.position},
          {"held_bytes", slot.held_bytes},
          {"unread_bytes", slot.unread_bytes},
          {"tables", slot.tables}};
}

JsonLine JsonOf(const Checkpoint& checkpoint) {
  return {{"checkpoint", checkpoint.position},
          {"instant", checkpoint.instant},
          {"source", checkpoint.source}};
}

std::string JsonText(const JsonLine& json) {
  return json.dump(-1, ' ', false, JsonLine::error_handler_t::replace);
}

}  // namespace parka
