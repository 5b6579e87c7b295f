#include "timeline/history_writer.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include "base/big_endian.h"
#include "format/avro/avro_datum.h"
#include "format/hudi/log_block.h"
#include "format/parquet/parquet_reader.h"
#include "format/parquet/parquet_writer.h"
#include "storage/parallel_io.h"
#include "timeline/history.h"
#include "timeline/model.h"

namespace parka {
namespace {

// Readers of the manifests before the newest may still be at work.
constexpr int64_t kManifestsKept = 3;

using HistoryFiles = std::map<std::string, int64_t>;

Result<std::string> ContentOrNothing(const MetaClient& meta, const Instant& instant, State state) {
  auto file = meta.storage().Read(meta.PathOf(instant, state));
  if (state != State::kCompleted && Is(file.status(), ErrorKind::kNotFound)) return "";
  PARKA_TRY(file.status());
  return std::move(file->content);
}

Result<HistoryEntry> ReadHistoryEntry(const MetaClient& meta, const Instant& instant) {
  HistoryEntry entry{instant};
  PARKA_ASSIGN(entry.metadata, ContentOrNothing(meta, instant, State::kCompleted));
  if (!instant.is_plain_write()) {
    PARKA_ASSIGN(entry.plan, ContentOrNothing(meta, instant, State::kRequested));
  }
  return entry;
}

class LsmHistoryWriter {
 public:
  explicit LsmHistoryWriter(const MetaClient& meta)
      : storage_(meta.storage()), folder_(meta.config().history_folder) {}

  Status Append(const std::vector<Instant>& instants,
                const std::function<Result<HistoryEntry>(size_t)>& entry_at,
                int64_t files_per_merge) {
    PARKA_ASSIGN(const int64_t number, Open());
    PARKA_TRY(WriteFile(instants.front().requested, instants.back().requested, 0,
                        [&](const BatchVisitor& write) {
                          for (size_t i = 0; i < instants.size(); ++i) {
                            PARKA_ASSIGN(HistoryEntry entry, entry_at(i));
                            PARKA_ASSIGN(const BatchPtr row, RowOf(std::move(entry)));
                            PARKA_TRY(write(row));
                          }
                          return Status::OK();
                        }));
    for (int level = 0; FilesAt(level).size() >= std::max<size_t>(files_per_merge, 2); ++level) {
      PARKA_TRY(Merge(level));
    }
    return Publish(number + 1, kManifestsKept);
  }

  Status Rewrite(const ContentRewriter& rewrite) {
    PARKA_ASSIGN(const int64_t number, Open());
    const HistoryFiles before = files_;
    for (const auto& file : before) {
      bool changed = false;
      const auto feed = [&](const BatchVisitor& write) {
        return ReadFile(file.first, file.second, [&](const BatchPtr& rows) {
          PARKA_ASSIGN(const BatchPtr rewritten, Rewritten(*rows, rewrite, changed));
          return write(rewritten);
        });
      };
      PARKA_TRY(feed([](const BatchPtr&) { return Status::OK(); }));
      if (!changed) continue;
      const auto parts = SplitList(file.first, '_');
      if (parts.size() != 3) return Corrupt("{} is no name of a history file", file.first);
      // The manifest holds its size, so it needs another name, and only the level can differ.
      int level = parts[2][0] - '0';
      do {
        level = (level + 1) % 10;
      } while (before.contains(fmt::format("{}_{}_{}.parquet", parts[0], parts[1], level)));
      PARKA_TRY(WriteFile(parts[0], parts[1], level, feed));
      files_.erase(file.first);
    }
    return files_ == before ? DeleteUnused(number, 1) : Publish(number + 1, 1);
  }

 private:
  // Returns the number of the current manifest.
  Result<int64_t> Open() {
    PARKA_ASSIGN(encoder_,
                 ColumnEncoder::Make(arrow::schema({arrow::field("instantTime", arrow::utf8()),
                                                    arrow::field("completionTime", arrow::utf8()),
                                                    arrow::field("action", arrow::utf8()),
                                                    arrow::field("metadata", arrow::binary()),
                                                    arrow::field("plan", arrow::binary()),
                                                    arrow::field("version", arrow::int32())}),
                                     {}));
    PARKA_ASSIGN(const HistoryManifest manifest, ReadHistoryManifest(storage_, folder_));
    files_ = manifest.files;
    return manifest.number;
  }

  static Result<BatchPtr> Rewritten(const arrow::RecordBatch& rows, const ContentRewriter& rewrite,
                                    bool& changed) {
    arrow::ArrayVector columns = rows.columns();
    for (ArrayPtr& column : columns) {
      if (column->type_id() != arrow::Type::BINARY) continue;
      arrow::BinaryBuilder contents;
      for (const auto content : static_cast<const arrow::BinaryArray&>(*column)) {
        PARKA_ASSIGN(const auto other, rewrite(content.value_or("")));
        changed |= other.has_value();
        PARKA_TRY(content ? contents.Append(other ? std::string_view(*other) : *content)
                          : contents.AppendNull());
      }
      PARKA_ASSIGN(column, contents.Finish());
    }
    return arrow::RecordBatch::Make(rows.schema(), rows.num_rows(), std::move(columns));
  }

  Status ReadFile(const std::string& name, int64_t size, const BatchVisitor& visit) const {
    const std::string path = JoinPath(folder_, name);
    PARKA_ASSIGN(const auto file, storage_.Open(path, size));
    PARKA_ASSIGN(const auto reader, ParquetReader::Open(file, storage_.PathOf(path)));
    PARKA_ASSIGN(const auto selection, reader->Select(encoder_->schema()));
    for (int group = 0; group < reader->row_groups(); ++group) {
      PARKA_TRY(reader->Read(group, selection, {.batch_rows = 16}, visit));
    }
    return Status::OK();
  }

  Result<BatchPtr> RowOf(HistoryEntry entry) const {
    auto& [instant, metadata, plan] = entry;
    const auto bytes = [](std::string content) {
      return content.empty() ? arrow::MakeNullScalar(arrow::binary())
                             : std::make_shared<arrow::BinaryScalar>(std::move(content));
    };
    arrow::ArrayVector columns;
    for (const auto& cell :
         {arrow::MakeScalar(instant.requested), arrow::MakeScalar(instant.completed),
          arrow::MakeScalar(std::string(ActionName(CompletedAction(instant.action)))),
          bytes(std::move(metadata)), bytes(std::move(plan)), arrow::MakeScalar(1)}) {
      PARKA_ASSIGN(columns.emplace_back(), arrow::MakeArrayFromScalar(*cell, 1));
    }
    return arrow::RecordBatch::Make(encoder_->schema(), 1, std::move(columns));
  }

  Status WriteFile(const std::string& first, const std::string& last, int level,
                   const std::function<Status(const BatchVisitor&)>& feed) {
    const std::string name = fmt::format("{}_{}_{}.parquet", first, last, level);
    // An interrupted archival has already added these instants.
    if (files_.contains(name)) return Status::OK();
    // One that no manifest names may be half written.
    PARKA_TRY(storage_.Delete(JoinPath(folder_, name), Durability::kUnsynced));
    PARKA_ASSIGN(const auto out, storage_.Create(JoinPath(folder_, name)));
    ParquetWriter writer(encoder_, out);
    Rebatcher groups(4 << 20, INT32_MAX, [&](const std::vector<BatchPtr>& batches) {
      PARKA_ASSIGN(const BatchPtr rows, ConcatRows(encoder_->schema(), batches));
      return writer.WriteRowGroup(*rows);
    });
    PARKA_TRY(feed([&](const BatchPtr& rows) { return groups.Add(rows); }));
    PARKA_TRY(groups.Flush());

    PARKA_TRY(writer.WriteFooter({{"parquet.avro.schema", ModelSchemaJson("LSMTimelineInstant")}}));
    files_[name] = writer.size();
    return out->Close();
  }

  HistoryFiles FilesAt(int level) const {
    HistoryFiles found = files_;
    std::erase_if(found, [&](const auto& file) {
      return !file.first.ends_with(fmt::format("_{}.parquet", level));
    });
    return found;
  }

  Status Merge(int level) {
    const HistoryFiles inputs = FilesAt(level);
    std::set<std::string> bounds;
    for (const auto& [name, size] : inputs) {
      const auto parts = SplitList(name, '_');
      bounds.insert(parts.begin(), parts.end() - 1);
    }

    for (const auto& input : inputs) files_.erase(input.first);
    return WriteFile(*bounds.begin(), *bounds.rbegin(), level + 1, [&](const BatchVisitor& write) {
      for (const auto& [input, size] : inputs) PARKA_TRY(ReadFile(input, size, write));
      return Status::OK();
    });
  }

  // Readers go from _version_ to a manifest to its files, so those are stored in the opposite
  // order.
  Status Publish(int64_t number, int64_t manifests_kept) {
    Json entries = Json::array();
    for (const auto& [name, size] : files_) {
      entries.push_back({{"fileName", name}, {"fileLen", size}});
    }
    PARKA_TRY(storage_.Put(fmt::format("{}/manifest_{}", folder_, number),
                           Json{{"files", entries}}.dump(), Durability::kSynced));
    PARKA_TRY(storage_.Put(folder_ + "/_version_", std::to_string(number), Durability::kSynced));
    return DeleteUnused(number, manifests_kept);
  }

  Status DeleteUnused(int64_t newest, int64_t manifests_kept) {
    PARKA_ASSIGN(const std::vector<FileInfo> stored, storage_.List(folder_));
    std::vector<std::string> unused;
    for (const FileInfo& file : stored) {
      const auto number =
          file.name.starts_with("manifest_") ? ParseInt(file.name.substr(9)) : std::nullopt;
      if (number && *number <= newest - manifests_kept) {
        unused.push_back(file.name);
      } else if (number && *number < newest) {
        PARKA_ASSIGN(HistoryManifest older, ReadHistoryManifest(storage_, folder_, *number));
        files_.merge(older.files);
      }
    }
    for (const FileInfo& file : stored) {
      if (file.name.ends_with(".parquet") && !files_.contains(file.name)) {
        unused.push_back(file.name);
      }
    }
    for (const std::string& name : unused) {
      PARKA_TRY(storage_.Delete(JoinPath(folder_, name), Durability::kUnsynced));
    }
    return Status::OK();
  }

  Storage& storage_;
  const std::string folder_;
  ColumnEncoderPtr encoder_;
  HistoryFiles files_;
};

// The field of an archived entry that holds what this state's file held, or null.
const char* ArchivePayloadField(Action action, State state) {
  const bool completed = state == State::kCompleted;
  switch (completed ? CompletedAction(action) : action) {
    case Action::kCommit:
    case Action::kDeltaCommit:
      return "hoodieCommitMetadata";
    case Action::kReplaceCommit:
      if (completed) return "hoodieReplaceCommitMetadata";
      return state == State::kInflight ? "HoodieInflightReplaceMetadata"
                                       : "hoodieRequestedReplaceMetadata";
    case Action::kCompaction:
    case Action::kLogCompaction:
      return "hoodieCompactionPlan";
    case Action::kClean:
      return completed ? "hoodieCleanMetadata" : "hoodieCleanerPlan";
    case Action::kRollback:
      return completed ? "hoodieRollbackMetadata" : nullptr;
    default:
      return nullptr;
  }
}

Json RestoreAsRollback(const Json& restore) {
  if (!restore.contains("restoreInstantInfo")) return nullptr;
  return {{"startRollbackTime", TextOf(restore, "startRestoreTime")},
          {"timeTakenInMillis", 0},
          {"totalFilesDeleted", 0},
          {"commitsRollback", Child(restore, "instantsToRollback")},
          {"partitionMetadata", Json::object()},
          {"instantsRollback", Child(restore, "restoreInstantInfo")}};
}

Status AppendToArchiveLog(const MetaClient& meta, const std::vector<Instant>& instants) {
  const std::string schema_json = ModelSchemaJson("ArchivedMetaEntry");
  PARKA_ASSIGN(const AvroSchemaPtr schema, ParseAvroSchema(schema_json));
  PARKA_ASSIGN(const auto out, arrow::io::BufferOutputStream::Create());
  std::string records = AvroBlockPrefix(static_cast<int32_t>(instants.size() * 3));
  for (const Instant& instant : instants) {
    for (const State state : {State::kRequested, State::kInflight, State::kCompleted}) {
      const bool completed = state == State::kCompleted;
      Json entry = {
          {"commitTime", instant.requested},
          {"actionType", ActionName(completed ? CompletedAction(instant.action) : instant.action)},
          {"actionState", ToUpper(StateName(state))},
          {"stateTransitionTime", completed ? instant.completed : instant.requested}};
      PARKA_ASSIGN(const std::string content, ContentOrNothing(meta, instant, state));
      const char* field = ArchivePayloadField(instant.action, state);
      const std::string path = meta.storage().PathOf(meta.PathOf(instant, state));
      if (field != nullptr && !content.empty()) {
        PARKA_ASSIGN(entry[field], InFile(DecodeModel(content), path));
      }
      // The archive has no field for a restore, but readers must still learn what it undid.
      if (completed && instant.action == Action::kRestore) {
        PARKA_ASSIGN(const Json restore, InFile(DecodeModel(content), path));
        entry["hoodieRollbackMetadata"] = RestoreAsRollback(restore);
      }
      PARKA_ASSIGN(const std::string record, InFile(EncodeAvroDatum(*schema, entry), path));
      AppendBigEndian<int32_t>(static_cast<int32_t>(record.size()), records);
      records += record;
    }
  }
  PARKA_TRY(WriteLogBlock(*out, LogBlockType::kAvroData, {{LogHeader::kSchema, schema_json}},
                          std::array{std::string_view(records)}));

  constexpr std::string_view kPrefix = ".commits_.archive.";
  const std::string& folder = meta.config().history_folder;
  PARKA_ASSIGN(const std::vector<FileInfo> files, meta.storage().List(folder));
  int64_t last = 0;
  for (const FileInfo& file : files) {
    if (!file.name.starts_with(kPrefix)) continue;
    const std::string rest = file.name.substr(kPrefix.size());
    last = std::max(last, ParseInt(rest.substr(0, rest.find('_'))).value_or(0));
  }
  PARKA_ASSIGN(const BufferPtr block, out->Finish());
  return meta.storage()
      .PutIfAbsent(fmt::format("{}/{}{}_1-0-1", folder, kPrefix, last + 1),
                   std::string_view(*block), Durability::kSynced)
      .status();
}

}  // namespace

Status AppendToHistory(const MetaClient& meta, const std::vector<Instant>& instants,
                       int64_t files_per_merge) {
  if (!meta.config().version.has_lsm_history()) return AppendToArchiveLog(meta, instants);
  constexpr size_t kEntriesAtOnce = 16;
  std::vector<HistoryEntry> read(kEntriesAtOnce);
  const auto entry_at = [&](size_t i) -> Result<HistoryEntry> {
    if (i % kEntriesAtOnce == 0) {
      PARKA_TRY(ForEachRequest(
          meta.storage(), meta.runtime(), std::min(kEntriesAtOnce, instants.size() - i),
          [&](size_t j) { return ReadHistoryEntry(meta, instants[i + j]).Value(&read[j]); }));
    }
    return std::move(read[i % kEntriesAtOnce]);
  };
  return LsmHistoryWriter(meta).Append(instants, entry_at, files_per_merge);
}

Status RewriteHistory(const MetaClient& meta, const ContentRewriter& rewrite) {
  return LsmHistoryWriter(meta).Rewrite(rewrite);
}

Status AppendEntriesToHistory(const MetaClient& meta, std::vector<HistoryEntry> entries,
                              int64_t files_per_merge) {
  std::vector<Instant> instants;
  instants.reserve(entries.size());
  for (const HistoryEntry& entry : entries) instants.push_back(entry.instant);
  return LsmHistoryWriter(meta).Append(
      instants, [&](size_t i) { return std::move(entries[i]); }, files_per_merge);
}

}  // namespace parka
