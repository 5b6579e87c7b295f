#include "ingest/round_runner.h"

#include "ingest/changes/removals.h"
#include "ingest/embedding/embedding_stage.h"
#include "ingest/error_table.h"
#include "ingest/recipe.h"
#include "ingest/stages.h"
#include "types/avro_types.h"
#include "types/spelling.h"
#include "types/type_words.h"

namespace parka {
namespace {

// Without the fields whose type is not known yet.
arrow::FieldVector TypedFields(const arrow::FieldVector& fields) {
  arrow::FieldVector typed;
  for (const FieldPtr& field : fields) {
    const arrow::DataType& type = *field->type();
    if (type.id() == arrow::Type::STRUCT || type.id() == arrow::Type::LIST) {
      const arrow::FieldVector members = TypedFields(type.fields());
      if (members.empty()) continue;
      typed.push_back(field->WithType(type.id() == arrow::Type::LIST ? arrow::list(members[0])
                                                                     : arrow::struct_(members)));
    } else if (type.id() != arrow::Type::NA) {
      typed.push_back(field);
    }
  }
  return typed;
}

// `first`, and then the fields of `more` that it lacks and that pass the test.
SchemaPtr Extended(const arrow::Schema& first, const arrow::Schema& more,
                   const std::function<bool(const std::string&)>& test) {
  arrow::FieldVector fields = first.fields();
  for (const FieldPtr& field : more.fields()) {
    if (FindColumn(first, field->name()) < 0 && test(field->name()))
      fields.push_back(field->WithNullable(true));
  }
  return arrow::schema(std::move(fields));
}

// What a round has learnt about its source, as against how far it has read.
StringMap LastingState(const SourcePosition& position) {
  StringMap lasting = position.state;
  std::erase_if(lasting, [](const auto& entry) { return !entry.first.starts_with(kLastingState); });
  return lasting;
}

class RoundRunner {
 public:
  RoundRunner(const Blueprint& plan, RoundMemory& memory)
      : plan_(plan), memory_(memory), bad_(plan.table->runtime()) {}

  Result<RoundResult> Run(bool runs_services) {
    PARKA_TRY(Begin());
    PARKA_ASSIGN(SourcePosition from, Start());
    PARKA_ASSIGN(RowStream rows, EmbedAgain());
    memory_.goes_on = rows != nullptr;
    if (rows) {
      record_.reset = round_.before.reset;
      record_.ignore = round_.before.ignore;
      record_.position = round_.before.position;
      round_.state = record_.position.state;
      round_.result.checkpoint = record_.position.text;
      round_.result.lag_unit = "rows";
      return Commit(std::move(rows), runs_services);
    }
    round_.state = LastingState(from);
    memory_.source_failed = true;
    PARKA_ASSIGN(Fetched fetched, plan_.source->Fetch(from, round_));
    memory_.source_failed = false;
    round_.describe_row = fetched.read.describe;
    round_.infers_types = fetched.is_text && !plan_.schemas;
    SourcePosition& next = record_.position = std::move(fetched.next);
    round_.state.insert(next.state.begin(), next.state.end());
    round_.result.checkpoint = next.text;
    PARKA_ASSIGN(const RowStream retracted, Retract(std::move(fetched.retracted), fetched));
    PARKA_ASSIGN(const RowStream superseded, Retract(std::move(fetched.superseded), fetched));
    PARKA_ASSIGN(rows, Transform(fetched));
    PARKA_ASSIGN(const RowStream moved,
                 superseded ? MovedRows(*superseded, rows, fetched, round_) : RowStream());
    PARKA_ASSIGN(const RowStream returned, FindReturned(rows, fetched));
    if (rows && plan_.options.per_chunk && round_.upserts && !round_.key.empty())
      PARKA_TRY(RemoveOldChunks(rows, round_));
    next.state = round_.state;
    PARKA_ASSIGN(removed_, FindRemovedRows({retracted, moved, returned}, round_));
    const bool has_moved = !next.SameAs(start_) || plan_.options.commit_when_idle ||
                           (plan_.reconfigures && record_.recipe != round_.before.recipe);
    if (!rows) PARKA_TRY(CheckBadShare());
    if (!rows && !removed_ && (next.text.empty() || !has_moved)) return Finish();
    PARKA_TRY(CreateFromStatedSchema(rows));
    if (!rows && !round_.table_schema) {
      memory_.uncommitted = next;
      return Finish();
    }
    return Commit(std::move(rows), runs_services);
  }

 private:
  // A checkpoint that names no source goes to the first that recognises it.
  Status FindRecord() {
    std::optional<size_t> number = stored_.NumberOf(plan_.record);
    if (!number && !plan_.former_name.empty()) number = stored_.NumberOf({plan_.former_name});
    const std::optional<size_t> candidate = number ? number : stored_.NumberOf({});
    if (!candidate) return Status::OK();
    SourceRecord record = stored_.records()[*candidate];
    PARKA_ASSIGN(record.position, WholePosition(*round_.snapshot, record));
    if (!number) {
      PARKA_ASSIGN(const Recognition found, plan_.source->Recognise(record.position, round_));
      const bool is_only_one = stored_.records().size() == 1 && !IsReset(record);
      if (found == Recognition::kNo || (found == Recognition::kPerhaps && !is_only_one)) {
        // It may yet be the same folder, from which the files that were read have been removed.
        if (is_only_one) round_.before.schema = record.schema;
        return Status::OK();
      }
    }
    round_.source_number = candidate;
    round_.before = std::move(record);
    return Status::OK();
  }

  // Whether --checkpoint or --ignore-checkpoint has a new value.
  bool IsReset(const SourceRecord& record) const {
    const IngestOptions& options = plan_.options;
    return (!options.ignore_checkpoint.empty() && options.ignore_checkpoint != record.ignore) ||
           (!options.checkpoint.empty() && options.checkpoint != record.reset);
  }

  Result<SourcePosition> Start() {
    start_ = round_.before.position;
    if (memory_.uncommitted && !round_.source_number) return *memory_.uncommitted;
    if (IsReset(round_.before))
      return SourcePosition{.text = plan_.options.checkpoint, .is_completion_time = true};
    if (!start_.text.empty() || !start_.state.contains(kUnnamedState)) return start_;
    return Invalid("commit {} has an empty checkpoint; pass --checkpoint", round_.before.instant);
  }

  // Under a new model, the stored rows with new vectors. Otherwise null.
  Result<RowStream> EmbedAgain() {
    const auto step = std::ranges::find_if(plan_.steps, &Blueprint::Step::embeds);
    if (step == plan_.steps.end()) return nullptr;
    const bool may_change = plan_.reconfigures && !memory_.goes_on;
    PARKA_ASSIGN(RowStream rows, RowsToEmbedAgain(Lookup(record_.recipe, kModelRecipe),
                                                  plan_.vector_column, may_change, round_));
    if (!rows) return rows;
    if (step + 1 != plan_.steps.end() || !round_.upserts) {
      return Unsupported(
          "changing the model needs an upsert whose last transformer is embedding; ingest into a "
          "new table");
    }
    return step->run(std::move(rows), round_);
  }

  // Rows that were left when their source lost them, and whose key now comes to another partition.
  // Null if there are none.
  Result<RowStream> FindReturned(RowStream& rows, const Fetched& fetched) {
    const bool others_left = std::ranges::any_of(stored_.records(), [&](const SourceRecord& other) {
      return other.name != round_.before.name && other.position.state.contains(kLeftRowsState);
    });
    if (!rows || (!fetched.read_all && !others_left) || !round_.upserts || round_.key.empty() ||
        round_.partitions.empty() || round_.spans_partitions || round_.target.has_global_index() ||
        record_.recipe.contains("parka.source.key.scope")) {
      return nullptr;
    }
    PARKA_ASSIGN(const auto held, RowBuffer::Of(*rows, round_.runtime));
    PARKA_ASSIGN(const Twins twins, FindTwins(*held, round_));
    rows = held->Read(true);
    const bool has_own = fetched.read_all && twins.own->rows() > 0;
    PARKA_ASSIGN(const BatchPtr doubtful,
                 has_own&& plan_.combines_rows
                     ? twins.own->Read()->Next()
                     : Result<BatchPtr>(others_left ? twins.foreign : nullptr));
    if (doubtful) {
      return Invalid(
          "the key of the stored row {} comes to another partition, and that row may be one whose "
          "delete was skipped; set parka.source.key.scope to table to move it, or to partition to "
          "keep both",
          Excerpt(JsonOfRow(*doubtful, 0)));
    }
    if (!has_own) return nullptr;
    // The steps, or the source itself, may rightly have one key in several partitions.
    PARKA_ASSIGN(RowStream live, fetched.read_all());
    PARKA_ASSIGN(live, Retract(std::move(live), fetched));
    PARKA_ASSIGN(const auto left, RowsMissingFrom(twins.own, std::move(live), round_));
    return left->Drain();
  }

  Status CheckBadShare() {
    if (!plan_.options.max_bad_share) return Status::OK();
    return bad_.CheckShare(*plan_.options.max_bad_share,
                           round_.result.rows + bad_.count() - *round_.rejected_rows);
  }

  Result<StringMap> Notes(const Snapshot& now) {
    PARKA_TRY(CheckBadShare());
    for (const auto& check : round_.before_commit) PARKA_TRY(check());
    for (size_t i = 0; round_.embeds_stored_rows && i < now.writes().size(); ++i) {
      const std::string& instant = now.writes()[i].requested;
      if (now.commits()[i]->changes_rows() && !round_.snapshot->visibility().Sees(instant)) {
        return Conflict("commit {} changed rows that this round read, so it wrote nothing",
                        instant);
      }
    }
    // Before the checkpoint passes them. If the commit then fails, they are only written again.
    if (plan_.errors) PARKA_TRY(bad_.WriteTo(*plan_.errors));
    record_.position.state = round_.state;
    if (plan_.errors) round_.notes[kErrorTableKey] = plan_.errors_root;
    return round_.notes;
  }

  Result<RoundResult> Commit(RowStream rows, bool runs_services) {
    PARKA_ASSIGN(WriteRequest request, MakeRequest(rows));
    request.runs_services = runs_services;
    WriteResult& write = round_.result.write;
    PARKA_ASSIGN(write, stored_.Advance(*plan_.table, round_.source_number, record_,
                                        std::move(request), std::move(rows),
                                        [this](const Snapshot& now) { return Notes(now); }));
    const int64_t idle_removals =
        removed_ ? std::max<int64_t>(0, removed_->rows() - write.deleted) : 0;
    write.ignored = std::max<int64_t>(0, write.ignored - rejected_by_write_ - idle_removals);
    memory_.uncommitted.reset();
    round_.after_commit.emplace_back([this] { return CountMovesAsCommitted(); });
    for (const auto& task : round_.after_commit) {
      if (const Status status = task(); !status.ok())
        round_.runtime->Warn("the round is committed, but " + status.message());
    }
    return Finish();
  }

  // To the write, a key that comes to another partition is updated. The commit, and so `parka
  // show`, has a row removed and one added.
  Status CountMovesAsCommitted() {
    WriteResult& write = round_.result.write;
    if (!round_.snapshot || write.updated == 0 || write.files_written < 2 ||
        !(SpansPartitions() || round_.target.has_global_index())) {
      return Status::OK();
    }
    PARKA_ASSIGN(const Timeline timeline, round_.target.meta->LoadTimeline());
    const Instant* const instant = timeline.Find(write.instant);
    if (instant == nullptr) return Status::OK();
    PARKA_ASSIGN(const CommitMetadataPtr commit, round_.target.meta->Commit(*instant));
    write.inserted = write.updated = write.deleted = 0;
    for (const WriteStat& stat : commit->stats) {
      write.inserted += stat.inserts;
      write.updated += stat.updates;
      write.deleted += stat.deletes;
    }
    return Status::OK();
  }

  Result<RoundResult> Finish() {
    if (plan_.errors) PARKA_TRY(bad_.WriteTo(*plan_.errors));
    round_.result.errors = bad_.count();
    return round_.result;
  }

  Status Begin() {
    round_.runtime = plan_.table->runtime();
    round_.storage = plan_.storage;
    round_.result.table = plan_.options.table;
    PARKA_TRY(round_.runtime->CheckStop());
    round_.key = SplitList(plan_.settings.Text("hoodie.datasource.write.recordkey.field"));
    round_.partitions =
        SplitList(plan_.settings.Text("hoodie.datasource.write.partitionpath.field"));
    round_.ordering = SplitList(plan_.settings.Text("hoodie.table.ordering.fields"));
    // A table that cannot be written is refused before anything is paid for.
    if (const Status found = plan_.table->LoadForWriting().Value(&round_.target);
        !Is(found, ErrorKind::kNotFound)) {
      PARKA_TRY(found);
      PARKA_ASSIGN(round_.snapshot, Snapshot::Latest(round_.target.meta));
      PARKA_ASSIGN(const TableSchemaPtr schema, round_.snapshot->Schema());
      if (schema) round_.table_schema = schema->arrow;
      round_.ordering = round_.target.merge.ordering_fields;
      round_.key = round_.target.config().keys.key_fields;
      round_.partitions = PartitionFieldNames(round_.target.config().keys);
    }
    if (plan_.missing_values && plan_.missing_values->is_postgres)
      round_.ordering.emplace_back("_event_lsn");
    PARKA_ASSIGN(stored_, StoredSources::Find(round_.snapshot));
    PARKA_TRY(FindRecord());
    record_ = plan_.record;
    record_.reset = plan_.options.checkpoint;
    record_.ignore = plan_.options.ignore_checkpoint;
    round_.spans_partitions = plan_.spans_partitions;
    round_.is_chunked = !plan_.options.chunk_column.empty();
    round_.upserts = plan_.operation == Operation::kUpsert;
    round_.takes_deletes = plan_.passes_deletes && round_.upserts;
    if (plan_.combines_rows && !round_.key.empty())
      round_.whole_files_reason = "the SQL combines rows";
    if (ReplacesGroups(plan_.operation)) round_.whole_files_reason = "the operation overwrites";
    InputOptions& input = round_.input;
    input = {.expected_columns = round_.key,
             .key_columns = round_.table_schema ? round_.KeyAndPartitions() : round_.key,
             .sanitize_names = plan_.sanitizes_names,
             .spill_folder = round_.runtime->spill_folder,
             .threads = round_.runtime->executor->threads(),
             .stop = round_.runtime->stop,
             .on_warning = round_.runtime->on_warning};
    CopyTextOptions(plan_.options, input);
    input.evolve = true;
    input.memory_bytes = round_.runtime->memory->limit();
    PARKA_TRY(input.Check());
    if (plan_.errors)
      input.on_bad_record = [this](const BadRecord& record) { return bad_.Add(record); };
    input.replaces_rows = round_.upserts && !round_.key.empty() && !plan_.nulls_missing_columns &&
                          !plan_.missing_values;
    return KnownSourceSchema().Value(&input.table_schema);
  }

  Result<SchemaPtr> KnownSourceSchema() {
    if (!plan_.reshapes) {
      if (!round_.table_schema) return nullptr;
      PARKA_ASSIGN(const TableSchemaPtr stored, round_.snapshot->Schema());
      round_.input.avro_schema = stored->avro;
      round_.input.declared_columns = DeclaredColumns(round_.target, *stored);
      PARKA_ASSIGN(const SchemaPtr columns, ToArrowSchema(*stored->avro, AvroOrigin::kTarget));
      const int vector = FindColumn(*columns, plan_.vector_column);
      return vector < 0 ? columns : columns->RemoveField(vector);
    }
    record_.schema = round_.before.schema;
    if (record_.schema.empty()) return nullptr;
    PARKA_ASSIGN(const TableSchemaPtr schema, ParseTableSchema(record_.schema));
    return schema->arrow;
  }

  // The stated columns, and those that parka adds. The table tells where null is not allowed.
  Result<RowStream> Conform(RowStream rows, const TableSchema& stated) const {
    PARKA_ASSIGN(const TableSchemaPtr nullable, InferTableSchema(*stated.arrow, "source"));
    const SchemaPtr schema =
        Extended(*nullable->arrow, *rows->schema(), [&](const std::string& name) {
          return name.starts_with("_hoodie_") || name == plan_.vector_column ||
                 name == plan_.options.source_file_column ||
                 (round_.is_chunked && (name == kChunkIdColumn || name == "char_start")) ||
                 (name == "Op" && plan_.missing_values);
        });
    return ProjectRows(std::move(rows), schema);
  }

  Result<RowStream> Complete(RowStream rows, const Fetched& fetched) {
    if (fetched.is_typed) return rows;
    if (plan_.schemas) return Conform(std::move(rows), *plan_.schemas->source);
    if (const SchemaPtr& known = round_.input.table_schema; known && fetched.omits_nulls)
      rows = PadRows(rows, Extended(*rows->schema(), *known, [](const auto&) { return true; }));
    if (plan_.reshapes && fetched.is_text) {
      const auto schema =
          InferTableSchema(arrow::Schema(TypedFields(rows->schema()->fields())), "source");
      if (schema.ok()) record_.schema = (*schema)->json;
    }
    return rows;
  }

  // Null if no rows are left.
  static Result<RowStream> RunSteps(std::span<const Blueprint::Step> steps, RowStream rows,
                                    Round& round) {
    for (const Blueprint::Step& step : steps) {
      if (rows) PARKA_TRY(step.run(std::move(rows), round).Value(&rows));
      if (!rows) return rows;
      if (step.is_users) {
        round.describe_row = [from = round.before.position.text](int64_t row) {
          return fmt::format("transformed row {} after {}", row + 1,
                             from.empty() ? "the start" : "checkpoint " + from);
        };
      }
      PARKA_ASSIGN(rows, SiftCorruptRecords(std::move(rows), round));
      PARKA_ASSIGN(rows, UnlessEmpty(std::move(rows)));
    }
    return rows;
  }

  // What the steps make of rows that are not to be stored. Null if none are left.
  Result<RowStream> Rehearse(std::span<const Blueprint::Step> steps, RowStream rows) const {
    Round rehearsal = round_;
    rehearsal.is_rehearsal = true;
    rehearsal.rejected_rows = std::make_shared<std::atomic<int64_t>>();
    rehearsal.describe_row = [](int64_t) { return ""; };
    rehearsal.input.on_bad_record = [](const BadRecord&) { return Status::OK(); };
    PARKA_ASSIGN(rows, UnlessEmpty(std::move(rows)));
    PARKA_ASSIGN(rows, RunSteps(steps, std::move(rows), rehearsal));
    if (!rows) return rows;
    PARKA_ASSIGN(const auto buffer, RowBuffer::Of(*rows, round_.runtime));
    return buffer->Read(true);
  }

  // The rows that the steps once made of those that the source has taken back.
  Result<RowStream> Retract(RowStream rows, const Fetched& fetched) {
    if (!rows || !round_.table_schema) return nullptr;
    PARKA_TRY(CheckNoStepLost());
    PARKA_ASSIGN(rows, Complete(std::move(rows), fetched));
    return Rehearse(plan_.steps, std::move(rows));
  }

  // These leave no recipe that could be followed.
  Status CheckNoStepLost() const {
    const SourceRecord& before = round_.before;
    const bool lost = before.name.empty() ? !before.schema.empty() && !plan_.reshapes
                                          : before.recipe.contains(kFunctionsRecipe) &&
                                                !record_.recipe.contains(kFunctionsRecipe);
    if (!lost || plan_.options.reconfigure) return Status::OK();
    return Invalid(
        "the rows of this source have gone through a format or transformer that is not given now; "
        "give it again, or pass --reconfigure to go on without it");
  }

  // Null if no rows are left.
  Result<RowStream> Transform(Fetched& fetched) {
    if (fetched.operation) {
      operation_ = *fetched.operation;
      return MakeRows(fetched.read.rows->schema(), [this, rows = fetched.read.rows] {
        Result<BatchPtr> batch = rows->Next();
        memory_.source_failed = !batch.ok();
        return batch;
      });
    }
    PARKA_ASSIGN(RowStream rows, UnlessEmpty(std::move(fetched.read.rows)));
    // A round without rows needs no transformer, but must not forget that there is one.
    if (!rows && !CheckNoStepLost().ok()) record_.recipe[kFunctionsRecipe] = "true";
    if (!rows) return rows;
    PARKA_TRY(CheckNoStepLost());
    const int marker = FindColumn(*rows->schema(), "_hoodie_is_deleted");
    rows = MapRows(rows, rows->schema(), [this, marker](const BatchPtr& batch) {
      round_.result.rows += batch->num_rows();
      const auto marks =
          marker < 0 ? nullptr
                     : std::dynamic_pointer_cast<arrow::BooleanArray>(batch->column(marker));
      if (marks && marks->true_count() > 0) has_marked_deletes_ = true;
      return batch;
    });
    PARKA_ASSIGN(rows, Complete(std::move(rows), fetched));
    std::span steps = plan_.steps;
    if (plan_.missing_values) {
      // Stored values have been through the user's steps, and are then embedded like the others.
      const auto end = std::ranges::find_if(steps, &Blueprint::Step::embeds);
      const auto begin = std::ranges::find_if(steps.begin(), end, &Blueprint::Step::is_users);
      const std::span users(begin, end);
      PARKA_ASSIGN(rows, RunSteps({steps.begin(), begin}, std::move(rows), round_));
      if (rows && !users.empty() && plan_.missing_values->is_postgres) {
        PARKA_ASSIGN(rows, GuardMissingValues(rows, round_, [&](RowStream sample) {
                       return Rehearse(users, std::move(sample));
                     }));
      }
      PARKA_ASSIGN(rows, RunSteps(users, std::move(rows), round_));
      if (rows) PARKA_TRY(FillMissingValues(*plan_.missing_values, rows, round_).Value(&rows));
      steps = {end, steps.end()};
    }
    PARKA_ASSIGN(rows, RunSteps(steps, std::move(rows), round_));
    if (marker >= 0 && rows && FindColumn(*rows->schema(), "_hoodie_is_deleted") < 0 &&
        round_.takes_deletes && !round_.key.empty())
      round_.before_commit.emplace_back([this] {
        return has_marked_deletes_ ? DeletesLost("_hoodie_is_deleted") : Status::OK();
      });
    if (rows && plan_.schemas && plan_.schemas->target)
      return Conform(std::move(rows), *plan_.schemas->target);
    return rows;
  }

  // So that the table has the very types that the user stated, even before it has rows.
  Status CreateFromStatedSchema(const RowStream& rows) {
    if (round_.snapshot || !plan_.schemas) return Status::OK();
    const TableSchemaPtr stated =
        plan_.schemas->target || plan_.reshapes ? plan_.schemas->target : plan_.schemas->source;
    if (!stated || (rows && rows->schema()->field_names() != stated->arrow->field_names()))
      return Status::OK();
    const Status created = plan_.table->Create(*stated);
    round_.table_schema = stated->arrow;
    return Is(created, ErrorKind::kAlreadyExists) ? Status::OK() : created;
  }

  Status CheckNoColumnMissing(const arrow::Schema& schema) const {
    if (!round_.table_schema || plan_.nulls_missing_columns) return Status::OK();
    for (const FieldPtr& field : round_.table_schema->fields()) {
      if (FindColumn(schema, field->name()) >= 0 || field->name() == "_hoodie_is_deleted") continue;
      return Invalid(
          "the new rows lack the table's column {}; set "
          "hoodie.write.set.null.for.missing.columns=true to write null there",
          field->name());
    }
    return Status::OK();
  }

  Result<std::vector<std::string>> PartitionsOf(arrow::RecordBatchReader& rows) const {
    KeySpec keys = round_.target.config().keys;
    keys.key_fields.clear();
    PARKA_ASSIGN(const KeyGeneratorPtr generator, KeyGenerator::Compile(keys, *rows.schema()));
    std::set<std::string> paths;
    PARKA_TRY(VisitRows(rows, [&](const BatchPtr& batch) {
      PARKA_ASSIGN(const PartitionedRows found, generator->Partitions(*batch));
      paths.insert(found.paths.begin(), found.paths.end());
      return Status::OK();
    }));
    return std::vector(paths.begin(), paths.end());
  }

  Result<WriteRequest> MakeRequest(RowStream& rows) {
    WriteRequest request{.operation = operation_};
    if (!rows && !removed_) return request;
    if (request.operation == Operation::kUpsert && round_.key.empty())
      request.operation = Operation::kInsert;
    if (request.operation == Operation::kDropPartitions) {
      if (!round_.snapshot) return NotFound("there is no Hudi table at {}", plan_.storage->root());
      PARKA_ASSIGN(request.partitions, PartitionsOf(*rows));
      PARKA_ASSIGN(rows, arrow::RecordBatchReader::Make({}, arrow::schema({})));
      return request;
    }
    if (rows && request.operation != Operation::kDelete)
      PARKA_TRY(CheckNoColumnMissing(*rows->schema()));
    if (removed_) {
      if (rows && round_.removals_outrank) PARKA_TRY(RemoveOutranking(rows));
      PARKA_ASSIGN(rows, WithRemovals(*removed_, std::move(rows), round_));
    }
    request.spans_partitions = request.operation == Operation::kUpsert && SpansPartitions();
    request.options = {.evolve = plan_.options.evolve, .describe_row = round_.describe_row};
    request.evolves_unasked = true;
    if (!plan_.errors) return request;
    request.reject = [this](const arrow::RecordBatch& row, int64_t number, const auto& reason) {
      ++rejected_by_write_;
      return round_.Reject(row, 0, round_.describe_row(number), reason);
    };
    return request;
  }

  // Each of a database's shards has keys of its own.
  bool SpansPartitions() const {
    return round_.spans_partitions && !round_.partitions.empty() &&
           std::ranges::count(round_.partitions, "db_shard_source_partition") == 0;
  }

  // Within one commit, a stored row would outrank its successor. So it goes in a commit of its own,
  // which leaves the checkpoint alone and can safely be repeated.
  Status RemoveOutranking(RowStream& rows) {
    if (round_.target.merge.ordering_fields.empty()) return Status::OK();
    PARKA_ASSIGN(const auto buffer, RowBuffer::Of(*rows, round_.runtime));
    rows = buffer->Read(true);
    PARKA_ASSIGN(const auto outranking, OutrankingRows(*removed_, *buffer, round_));
    if (outranking->rows() == 0) return Status::OK();
    return plan_.table
        ->Write({.operation = Operation::kDelete, .runs_services = false}, *outranking->Read())
        .status();
  }

  const Blueprint& plan_;
  RoundMemory& memory_;
  Operation operation_ = plan_.operation;
  BadRecords bad_;
  std::atomic<int64_t> rejected_by_write_ = 0;
  std::atomic<bool> has_marked_deletes_ = false;
  Round round_;
  StoredSources stored_;
  /// The stored position, and the record that the commit is to hold.
  SourcePosition start_;
  SourceRecord record_;
  /// Null if no stored row goes.
  RowBufferPtr removed_;
};

}  // namespace

Result<RoundResult> RunOneRound(const Blueprint& plan, RoundMemory& memory, bool runs_services) {
  return RoundRunner(plan, memory).Run(runs_services);
}

}  // namespace parka
