#include "timeline/committed_schema.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>

namespace parka {
namespace {

constexpr const char* kHistoryFolder = ".hoodie/.schema";
constexpr const char* kLatestSchemaKey = "latest_schema";

std::string InstantOfHistoryFile(const FileInfo& file) {
  return file.name.substr(0, file.name.find_first_of("_."));
}

int64_t NumberOfInstant(std::string_view instant) { return ParseInt(instant).value_or(0); }

Result<bool> WasCommitted(const Snapshot& snapshot, const std::string& instant) {
  if (const Instant* active = snapshot.timeline().Find(instant)) return active->is_completed();
  if (instant >= snapshot.timeline().first_write()) return false;
  // Hudi leaves the file of a commit that it rolls back.
  PARKA_ASSIGN(const auto* archived, snapshot.History());
  return std::ranges::count(*archived, instant, &Instant::requested) > 0;
}

// A commit knows best which version it wrote in, should racing writers have lost one.
Status AddVersionsOfCommits(const Snapshot& snapshot, bool is_committed,
                            std::optional<SchemaHistory>& history) {
  std::string_view last_text;
  int64_t id = 0;
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    const std::string& instant = snapshot.writes()[i].requested;
    const auto text = snapshot.commits()[i]->extra.find(kLatestSchemaKey);
    if (text == snapshot.commits()[i]->extra.end() || text->second.empty()) continue;
    if (text->second != last_text) {
      auto version = SchemaVersion::Parse(text->second);
      PARKA_TRY(Annotate(version.status(), "commit " + instant));
      id = version->id;
      // Without the versions before it, older files would be read under the wrong names.
      if (!history || (!is_committed && last_text.empty() && !history->versions.contains(id))) {
        return Corrupt("{} has lost the schema's history, which commit {} refers to",
                       snapshot.meta().storage().PathOf(kHistoryFolder), instant);
      }
      history->versions.emplace(id, *std::move(version));
      last_text = text->second;
    }
    history->version_of_instant[NumberOfInstant(instant)] = id;
  }
  return Status::OK();
}

// Null unless the table drops partition columns that the record can have.
Result<TableSchemaPtr> WithPartitionColumnsLast(const TableConfig& config,
                                                const AvroSchemaPtr& record) {
  const std::vector<std::string> names = PartitionFieldNames(config.keys);
  const auto is_nested = [](const std::string& name) { return name.find('.') != name.npos; };
  if (!config.drop_partition_columns || names.empty() || std::ranges::any_of(names, is_nested)) {
    return nullptr;
  }
  auto in_files = std::make_shared<AvroSchema>(*WithoutNull(record));
  std::vector<AvroField> known = in_files->fields;
  if (const auto created = ParseAvroSchema(config.Get("hoodie.table.create.schema"));
      created.ok()) {
    std::ranges::copy((*created)->fields, std::back_inserter(known));
  }
  std::vector<AvroField> dropped;
  for (const std::string& name : names) {
    const auto is_it = [&](const AvroField& field) { return EqualsIgnoreCase(field.name, name); };
    const auto typed = std::ranges::find_if(known, is_it);
    dropped.push_back(typed != known.end()
                          ? *typed
                          : AvroField{name, WithNull(PrimitiveType(AvroKind::kString)), "null"});
    std::erase_if(in_files->fields, is_it);
  }
  auto whole = std::make_shared<AvroSchema>(*in_files);
  std::ranges::copy(dropped, std::back_inserter(whole->fields));
  PARKA_ASSIGN(const TableSchemaPtr plain, MakeTableSchema(whole));
  auto schema = std::make_shared<TableSchema>(*plain);
  PARKA_ASSIGN(schema->without_partition_columns, MakeTableSchema(in_files));
  return schema;
}

TableSchemaPtr WithHistory(const TableSchema& schema, SchemaHistory history) {
  auto copy = std::make_shared<TableSchema>(schema);
  copy->history = std::make_shared<SchemaHistory>(std::move(history));
  return copy;
}

// The schema with its current version committed as `id`, if it is not yet.
TableSchemaPtr CommittedAs(const TableSchemaPtr& schema, int64_t id) {
  if (!schema->history || schema->history->current.id != SchemaVersion::kUncommitted) return schema;
  SchemaHistory history = *schema->history;
  history.current.id = id;
  history.versions[id] = history.current;
  return WithHistory(*schema, std::move(history));
}

}  // namespace

Result<TableSchemaPtr> SchemaOfTable(const TableConfig& config, const AvroSchemaPtr& record,
                                     SchemaHistoryPtr history) {
  PARKA_ASSIGN(TableSchemaPtr schema, WithPartitionColumnsLast(config, record));
  if (!schema) {
    PARKA_ASSIGN(schema, MakeTableSchema(record));
  }
  if (!history) return schema;
  SchemaHistory followed = *history;
  followed.current = history->current.Following(*schema->stored_avro);
  return WithHistory(*schema, std::move(followed));
}

Result<SchemaHistoryPtr> LoadSchemaHistory(const Snapshot& snapshot) {
  Storage& storage = snapshot.meta().storage();
  PARKA_ASSIGN(std::vector<FileInfo> files, storage.List(kHistoryFolder));
  std::ranges::sort(files, std::greater(), &FileInfo::name);
  std::erase_if(files, [](const FileInfo& file) { return !file.name.ends_with(".schemacommit"); });
  // Each file holds all earlier versions, and Hudi's restore can leave only one that it has undone.
  const FileInfo* newest = files.empty() ? nullptr : files.data();
  bool is_committed = false;
  for (size_t i = 0; i < files.size() && !is_committed; ++i) {
    PARKA_ASSIGN(is_committed, WasCommitted(snapshot, InstantOfHistoryFile(files[i])));
    if (is_committed) newest = &files[i];
  }
  const auto is_numbered = [](const CommitMetadataPtr& commit) {
    return !Lookup(commit->extra, kLatestSchemaKey).empty();
  };
  std::optional<SchemaHistory> history;
  if (newest != nullptr && (is_committed || std::ranges::any_of(snapshot.commits(), is_numbered))) {
    const std::string path = JoinPath(kHistoryFolder, newest->name);
    PARKA_ASSIGN(const VersionedFile stored, storage.Read(path));
    PARKA_ASSIGN(history, InFile(SchemaHistory::Parse(stored.content), storage.PathOf(path)));
  }
  PARKA_TRY(AddVersionsOfCommits(snapshot, is_committed, history));
  if (!history) return nullptr;
  if (!is_committed) {
    const int64_t last = std::ranges::max(history->version_of_instant | std::views::values);
    history->versions.erase(history->versions.upper_bound(last), history->versions.end());
    history->current = history->versions.at(last);
  }
  for (const auto& [instant, id] : std::exchange(history->version_of_instant, {})) {
    if (history->At(std::to_string(instant)).id != id) history->version_of_instant[instant] = id;
  }
  return std::make_shared<const SchemaHistory>(*std::move(history));
}

Result<TableSchemaPtr> SchemaOfCommit(const Snapshot& snapshot, const std::string& instant,
                                      const CommitMetadata& commit) {
  const TableConfig& config = snapshot.meta().config();
  PARKA_ASSIGN(const AvroSchemaPtr record, ParseAvroSchema(Lookup(commit.extra, "schema")));
  bool is_numbered = commit.extra.contains(kLatestSchemaKey);
  int64_t last_numbered = 0;
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    if (!snapshot.commits()[i]->extra.contains(kLatestSchemaKey)) continue;
    is_numbered = true;
    const std::string& other = snapshot.writes()[i].requested;
    if (other < instant) last_numbered = NumberOfInstant(other);
  }
  SchemaHistoryPtr stored;
  if (is_numbered) {
    PARKA_ASSIGN(stored, LoadSchemaHistory(snapshot));
  }
  if (!stored) return SchemaOfTable(config, record, nullptr);

  auto history = std::make_shared<SchemaHistory>(*stored);
  history->current = stored->At(instant);
  for (const auto& [id, version] : stored->versions) {
    history->current.max_column_id =
        std::max(history->current.max_column_id, version.max_column_id);
  }
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaOfTable(config, record, history));
  // A writer with schema-on-read off changes the schema without a version. It gets one here,
  // which starts where the commits with versions end.
  const int64_t id =
      std::min(std::max(last_numbered, history->current.id) + 1, NumberOfInstant(instant));
  history->version_of_instant.erase(NumberOfInstant(instant));
  if (schema->history->current.id != SchemaVersion::kUncommitted) return schema;
  history->current = schema->history->current;
  return CommittedAs(WithHistory(*schema, *history), id);
}

bool IsSameSchema(const TableSchemaPtr& a, const TableSchemaPtr& b) {
  if (!a || !b) return a == b;
  if (a->json != b->json || !a->history != !b->history) return false;
  return !a->history || a->history->current.id == b->history->current.id;
}

Status CheckCanRecord(const TableSchema& before, const TableSchema& after) {
  for (int i = before.in_files().arrow->num_fields(); i < before.arrow->num_fields(); ++i) {
    const FieldPtr& dropped = before.arrow->field(i);
    if (!dropped->type()->Equals(after.arrow->GetFieldByName(dropped->name())->type())) {
      return Invalid("column {} is kept only in partition paths, so its type stays {}",
                     dropped->name(), dropped->type()->ToString());
    }
  }
  if (!before.history) return Status::OK();
  return after.history->current.CheckTypesSince(before.history->current);
}

void RecordSchema(const TableSchemaPtr& schema, const std::string& instant,
                  CommitMetadata& metadata) {
  metadata.schema = CommittedAs(schema, NumberOfInstant(instant));
  metadata.extra["schema"] = schema->in_files().json;
  if (schema->history)
    metadata.extra[kLatestSchemaKey] = metadata.schema->history->current.ToJson();
}

Status SaveSchemaHistory(const Snapshot& now, const std::string& instant,
                         const TableSchema& schema) {
  // A version holds from its instant on, which would take in the files of that commit.
  if (schema.history->current.id == NumberOfInstant(instant) && !now.writes().empty() &&
      now.writes().back().requested > instant) {
    return Conflict("{} completed while this write changed the schema",
                    now.writes().back().requested);
  }
  SchemaHistory history = *schema.history;
  PARKA_ASSIGN(const SchemaHistoryPtr stored, LoadSchemaHistory(now));
  if (stored) history.versions.insert(stored->versions.begin(), stored->versions.end());

  Storage& storage = now.meta().storage();
  const std::string name =
      fmt::format("{}{}.schemacommit", instant,
                  now.meta().config().version.has_completion_times() ? "_" + instant : "");
  PARKA_TRY(
      storage.Put(JoinPath(kHistoryFolder, name), history.FileAt(instant), Durability::kSynced));

  // An archived commit's file stays until an active commit has one.
  PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(kHistoryFolder));
  const bool is_superseded = std::ranges::any_of(files, [&](const FileInfo& file) {
    return file.name.ends_with(".schemacommit") &&
           now.visibility().visible.contains(InstantOfHistoryFile(file));
  });
  for (const FileInfo& file : files) {
    const std::string owner = InstantOfHistoryFile(file);
    const bool is_stale = owner == instant ? file.name != name
                                           : is_superseded && now.timeline().Find(owner) == nullptr;
    if (is_stale && !file.is_folder) {
      PARKA_TRY(storage.Delete(JoinPath(kHistoryFolder, file.name), Durability::kUnsynced));
    }
  }
  return Status::OK();
}

}  // namespace parka
