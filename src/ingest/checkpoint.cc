#include "ingest/checkpoint.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "ingest/http.h"
#include "ingest/postgres/connection.h"
#include "ingest/round.h"
#include "timeline/history.h"

namespace parka {
namespace {

constexpr const char* kPositionV1 = "deltastreamer.checkpoint.key";
constexpr const char* kPositionV2 = "streamer.checkpoint.key.v2";
constexpr const char* kResetV1 = "deltastreamer.checkpoint.reset_key";
constexpr const char* kResetV2 = "streamer.checkpoint.reset.key.v2";
constexpr const char* kIgnoreKey = "deltastreamer.checkpoint.ignore_key";
constexpr const char* kSourcesKey = "parka.sources";
constexpr const char* kBulkKey = "parka.checkpoint.ledger";
// Of releases in which a table had one source.
constexpr const char* kUnnamedFilesKey = "parka.checkpoint.files";
constexpr const char* kUnnamedSchemaKey = "parka.source.schema";
// A commit does not know its own instant.
constexpr const char* kThisCommit = "this";

std::vector<std::string> CheckpointKeys() {
  return {kPositionV1, kPositionV2, kResetV1, kResetV2, kSourcesKey};
}

bool HasAnyKey(const StringMap& entries, const std::vector<std::string>& keys) {
  return std::ranges::any_of(keys, [&](const auto& key) { return !Lookup(entries, key).empty(); });
}

std::string NewerOf(const StringMap& entries, const char* v2, const char* v1) {
  return Lookup(entries, Lookup(entries, v2).empty() ? v1 : v2);
}

Status VisitArchivedNotes(const Snapshot& snapshot, const std::vector<std::string>& keys,
                          const std::string& first, const std::string& last,
                          const std::function<void(const std::string&, const StringMap&)>& visit) {
  const auto visit_instant = [&](const Instant& instant, std::string_view content) {
    // Both encodings hold a key as plain text, so most commits need no decoding.
    const auto is_held = [&](const auto& key) { return content.find(key) != content.npos; };
    if (!instant.is_write() || std::ranges::none_of(keys, is_held)) return;
    const Result<CommitMetadata> commit = DecodeCommitMetadata(content);
    if (commit.ok() && commit->changes_rows() && HasAnyKey(commit->extra, keys))
      visit(instant.requested, commit->extra);
  };
  return VisitHistory(snapshot.meta().storage(), snapshot.meta().config(), first, last,
                      visit_instant);
}

Result<std::string> NoteAt(const Snapshot& snapshot, const std::string& instant, const char* key) {
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    if (snapshot.writes()[i].requested == instant) return Lookup(snapshot.commits()[i]->extra, key);
  }
  std::string note;
  PARKA_TRY(VisitArchivedNotes(snapshot, {key}, instant, instant,
                               [&](const auto&, const auto& notes) { note = Lookup(notes, key); }));
  return note;
}

// The texts of a record, each with its key in the stored JSON.
auto TextsOfRecord(SourceRecord& record) {
  return std::to_array<std::pair<const char*, std::string*>>(
      {{"name", &record.name},
       {"relative", &record.relative},
       {"position", &record.position.text},
       {"ledger", &record.position.bulk_instant},
       {"reset", &record.reset},
       {"ignore", &record.ignore},
       {"schema", &record.schema},
       {"commit", &record.instant}});
}

// Returns the number of the latest round's source.
Result<size_t> ParseSources(const CommitNotes& commit, std::vector<SourceRecord>& records) try {
  const auto json = nlohmann::json::parse(Lookup(commit.entries, kSourcesKey));
  if (json.at("version") != 1)
    return Unsupported("the checkpoint is from a later release of parka");
  for (const nlohmann::json& entry : json.at("sources")) {
    SourceRecord& record = records.emplace_back();
    for (const auto& [key, text] : TextsOfRecord(record)) *text = entry.value(key, "");
    for (std::string* instant : {&record.instant, &record.position.bulk_instant}) {
      if (*instant == kThisCommit) *instant = commit.instant;
    }
    record.position.is_completion_time = entry.value("completion", false);
    record.position.state = entry.value("state", StringMap());
    record.recipe = entry.value("recipe", StringMap());
  }
  const size_t latest = json.at("latest");
  if (latest < records.size()) return latest;
  return Corrupt("the checkpoint in commit {} names no source as the latest", commit.instant);
} catch (const nlohmann::json::exception&) {
  return Corrupt("the checkpoint in commit {} is damaged", commit.instant);
}

std::string FormatSources(std::vector<SourceRecord> records, size_t latest) {
  nlohmann::json sources = nlohmann::json::array();
  for (SourceRecord& record : records) {
    SourcePosition& position = record.position;
    position.state.erase(kUnnamedFilesState);
    if (!position.bulk.empty()) position.bulk_instant = kThisCommit;
    sources.push_back({{"completion", position.is_completion_time},
                       {"state", position.state},
                       {"recipe", record.recipe}});
    for (const auto& [key, text] : TextsOfRecord(record)) {
      if (!text->empty()) sources.back()[key] = *text;
    }
  }
  return nlohmann::json({{"version", 1}, {"latest", latest}, {"sources", sources}})
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// A commit that has only Streamer's keys.
void TakeUnnamed(const CommitNotes& commit, SourceRecord& record) {
  const StringMap& entries = commit.entries;
  SourcePosition& position = record.position;
  if (!record.name.empty()) position.state.emplace(kHandedOverState, position.text);
  if (record.name.empty()) position.state[kUnnamedState] = commit.instant;
  if (entries.contains(kUnnamedSchemaKey)) record.schema = Lookup(entries, kUnnamedSchemaKey);
  position.text = NewerOf(entries, kPositionV2, kPositionV1);
  position.is_completion_time = !Lookup(entries, kPositionV2).empty();
  record.reset = NewerOf(entries, kResetV2, kResetV1);
  record.ignore = Lookup(entries, kIgnoreKey);
  record.instant = commit.instant;
}

StringMap StreamerNotes(const SourceRecord& record) {
  const bool v2 = record.position.is_completion_time;
  StringMap notes = {{v2 ? kPositionV2 : kPositionV1, record.position.text},
                     {v2 ? kResetV2 : kResetV1, record.reset},
                     {kIgnoreKey, record.ignore},
                     {kBulkKey, record.position.bulk}};
  std::erase_if(notes, [](const auto& entry) { return entry.second.empty(); });
  return notes;
}

}  // namespace

Result<CommitNotes> LatestNotes(const Snapshot& snapshot, const std::vector<std::string>& keys,
                                const std::string& since) {
  for (size_t i = snapshot.writes().size(); i-- > 0;) {
    const CommitMetadata& commit = *snapshot.commits()[i];
    // Hudi's services may copy the entries of an older commit.
    if (commit.changes_rows() && HasAnyKey(commit.extra, keys))
      return CommitNotes{snapshot.writes()[i].requested, commit.extra};
  }
  CommitNotes latest;
  PARKA_TRY(VisitArchivedNotes(snapshot, keys, since, "~",
                               [&](const std::string& instant, const StringMap& entries) {
                                 if (instant > latest.instant) latest = {instant, entries};
                               }));
  return latest;
}

Status VisitNotes(const Snapshot& snapshot, const std::vector<std::string>& keys,
                  const std::string& first, const std::string& last,
                  const std::function<void(const std::string&, const StringMap&)>& visit) {
  for (size_t i = 0; i < snapshot.writes().size(); ++i)
    visit(snapshot.writes()[i].requested, snapshot.commits()[i]->extra);
  return VisitArchivedNotes(snapshot, keys, first, last, visit);
}

Status StoredSources::Update(const Snapshot& snapshot) {
  PARKA_ASSIGN(const CommitNotes newest, LatestNotes(snapshot, CheckpointKeys(), instant_));
  if (newest.instant == instant_) return Status::OK();
  instant_ = newest.instant;
  const bool has_names = newest.entries.contains(kSourcesKey);
  PARKA_ASSIGN(const CommitNotes named,
               has_names ? Result<CommitNotes>(newest) : LatestNotes(snapshot, {kSourcesKey}));
  records_.clear();
  PARKA_ASSIGN(latest_, named.instant.empty() ? size_t{0} : ParseSources(named, records_));
  if (!has_names && !instant_.empty()) {
    if (records_.empty()) records_.emplace_back();
    TakeUnnamed(newest, records_[latest_]);
  }
  return Status::OK();
}

Result<StoredSources> StoredSources::Find(const SnapshotPtr& snapshot) {
  StoredSources stored;
  if (snapshot) PARKA_TRY(stored.Update(*snapshot));
  return stored;
}

std::optional<size_t> StoredSources::NumberOf(const SourceRecord& wanted) const {
  auto found = std::ranges::find(records_, wanted.name, &SourceRecord::name);
  if (found == records_.end() && !wanted.relative.empty())
    found = std::ranges::find(records_, wanted.relative, &SourceRecord::relative);
  if (found == records_.end()) return std::nullopt;
  return found - records_.begin();
}

Result<WriteResult> StoredSources::Advance(
    const TableHandle& table, std::optional<size_t> number, const SourceRecord& record,
    WriteRequest request, RowStream rows,
    const std::function<Result<StringMap>(const Snapshot&)>& notes) const {
  Status overtaken;
  // As a conflict, the write would try again with the same rows.
  const auto abandon = [&](const Status& conflict) {
    overtaken = conflict;
    return Invalid("{}", conflict.message());
  };
  StoredSources current = *this;
  request.extra_metadata = [&](const Snapshot& now) -> Result<StringMap> {
    const std::string seen = current.instant_;
    PARKA_TRY(current.Update(now));
    std::vector<SourceRecord> records = current.records_;
    if (number ? *number >= records.size() || records[*number].instant != records_[*number].instant
               : current.NumberOf(record) || (records_.empty() && current.NumberOf({}))) {
      return abandon(
          Conflict("another process moved the checkpoint during this round, which wrote nothing"));
    }
    // The commit that was requested last is taken to hold every source's checkpoint.
    if (current.instant_ != seen &&
        std::ranges::any_of(now.timeline().Pending(), [&](const Instant& pending) {
          return pending.requested < current.instant_;
        })) {
      return Conflict("commit {} of another source overtook this one", current.instant_);
    }
    Result<StringMap> entries = notes(now);
    if (Is(entries.status(), ErrorKind::kConflict)) return abandon(entries.status());
    PARKA_TRY(entries.status());
    const size_t place = number.value_or(records.size());
    records.resize(std::max(records.size(), place + 1));
    records[place] = record;
    records[place].instant = kThisCommit;
    entries->merge(StreamerNotes(record));
    (*entries)[kSourcesKey] = FormatSources(records, place);
    return entries;
  };
  if (!rows) {
    request.operation = Operation::kBulkInsert;
    PARKA_ASSIGN(rows, arrow::RecordBatchReader::Make({}, arrow::schema({})));
  }
  Result<WriteResult> result = table.Write(request, *rows);
  PARKA_TRY(overtaken);
  return result;
}

Result<SourceRecord> NameSource(const std::string& location, const Storage& table) {
  if (location.starts_with("kafka://")) return SourceRecord{.name = location};
  if (postgres::IsPostgresUri(location) || location.starts_with("jdbc:"))
    return SourceRecord{.name = PublicUrl(location)};
  PARKA_ASSIGN(const StoragePtr source, OpenStorage(location));
  if (!source->traits().is_file_system) return SourceRecord{.name = AsUtf8(source->root())};
  const auto resolved = [](const Storage& storage) {
    std::error_code error;
    const auto path = std::filesystem::weakly_canonical(storage.root(), error);
    return error ? std::filesystem::path(storage.root()) : path;
  };
  const std::filesystem::path path = resolved(*source);
  SourceRecord record{.name = AsUtf8(path.string())};
  if (table.traits().is_file_system)
    record.relative = AsUtf8(path.lexically_relative(resolved(table)).string());
  return record;
}

Result<SourcePosition> WholePosition(const Snapshot& snapshot, const SourceRecord& record) {
  SourcePosition position = record.position;
  const std::string instant = Lookup(position.state, kUnnamedState);
  if (instant.empty()) return position;
  PARKA_ASSIGN(std::string files, NoteAt(snapshot, instant, kUnnamedFilesKey));
  if (!files.empty()) position.state[kUnnamedFilesState] = std::move(files);
  return position;
}

Result<std::string> ReadBulk(const Snapshot& snapshot, const std::string& instant) {
  PARKA_ASSIGN(std::string bulk, NoteAt(snapshot, instant, kBulkKey));
  if (!bulk.empty()) return bulk;
  return Invalid(
      "commit {}, which lists the files that were read, is gone from the table's history; pass "
      "--checkpoint with the time up to which they were",
      instant);
}

Result<std::map<std::string, size_t, std::less<>>> SourcesOfCommits(const Snapshot& snapshot) {
  std::map<std::string, size_t, std::less<>> sources;
  const std::vector<std::string> keys = CheckpointKeys();
  PARKA_TRY(VisitNotes(snapshot, keys, "", "~", [&](const auto& instant, const StringMap& notes) {
    std::vector<SourceRecord> records;
    if (HasAnyKey(notes, keys))
      sources[instant] = ParseSources({instant, notes}, records).ValueOr(0);
  }));
  return sources;
}

}  // namespace parka
