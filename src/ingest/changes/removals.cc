#include "ingest/changes/removals.h"

#include <fmt/ranges.h>
#include "base/key_table.h"
#include "locate/sharded_rows.h"
#include "merge/merge_rule.h"
#include "types/projection.h"
#include "types/spelling.h"

namespace parka {
namespace {

constexpr const char* kCommitTimeColumn = "_hoodie_commit_time";

SchemaPtr ColumnsOfADelete(const Round& round) {
  std::vector<std::string> paths = round.KeyAndPartitions();
  std::ranges::copy(round.target.merge.ordering_fields, std::back_inserter(paths));
  arrow::FieldVector fields;
  for (const FieldPtr& field : round.table_schema->fields()) {
    if (!field->nullable() || IsAmong(field->name(), TopColumns(paths)))
      fields.push_back(field->WithNullable(true));
  }
  return arrow::schema(std::move(fields));
}

// Null if there are none. A row belongs to the source whose commit wrote it last.
Result<RowStream> PickedRows(const Removal& removal, const Round& round) {
  const SchemaPtr schema = ColumnsOfADelete(round);
  std::vector<std::string> columns = removal.columns;
  for (const std::string& name : schema->field_names()) columns.push_back(name);
  std::map<std::string, size_t, std::less<>> sources;
  PARKA_ASSIGN(const StoredSources known, StoredSources::Find(round.snapshot));
  const bool is_alone = known.records().size() == (round.source_number ? 1U : 0U);
  const bool only_own = removal.scope == Removal::Scope::kThisSource;
  if (only_own || (removal.scope != Removal::Scope::kAnyRow && !is_alone)) {
    PARKA_ASSIGN(sources, SourcesOfCommits(*round.snapshot));
  }
  const auto is_others = [own = round.source_number](const auto& entry) {
    return entry.second != own;
  };
  const bool has_others = std::ranges::any_of(sources, is_others);
  const bool has_times = round.target.config().populate_meta_fields;
  const bool only_others = removal.scope == Removal::Scope::kOtherSources;
  if (only_others && !has_others) return nullptr;
  if (has_others && !has_times) {
    return Unsupported(
        "without meta columns, the rows of several sources cannot be told apart; set "
        "parka.source.deletes=skip");
  }
  const bool is_scoped = has_times && (only_own || has_others);
  if (is_scoped) columns.emplace_back(kCommitTimeColumn);
  PARKA_ASSIGN(const RowStream stored,
               round.ReadStored(TopColumns(columns), columns[0], removal.values));
  PARKA_ASSIGN(const ProjectionPtr narrow,
               Projection::Compile(stored->schema(), schema, Projection::Source::kStored));
  return MapRows(stored, schema,
                 [=, picks = removal.picks](const BatchPtr& batch) -> Result<BatchPtr> {
                   const RowTest goes = picks ? picks(*batch) : nullptr;
                   const int times = batch->schema()->GetFieldIndex(kCommitTimeColumn);
                   PARKA_ASSIGN(const BatchPtr deletes, narrow->Apply(*batch));
                   return RowsWhere(deletes, [&](int64_t row) {
                     if (goes && !goes(row)) return false;
                     if (!is_scoped) return true;
                     const auto source = sources.find(StringsOf(*batch, times).GetView(row));
                     return source == sources.end() ? !only_own && !only_others
                                                    : is_others(*source) == only_others;
                   });
                 });
}

// A row without its key or ordering value was a bad record, and has never been stored.
Status AddRetractedRows(const RowStream& retracted, const Round& round, RowBuffer& removed) {
  PARKA_ASSIGN(const RowStream rows, ProjectRows(retracted, removed.schema()));
  std::vector<std::string> required = round.target.merge.ordering_fields;
  if (round.key.size() == 1) required.push_back(round.key[0]);
  return VisitRows(*rows, [&](const BatchPtr& batch) {
    arrow::ArrayVector columns;
    for (const std::string& name : TopColumns(required))
      columns.push_back(batch->column(FindColumn(*batch->schema(), name)));
    return removed.Add(RowsWhere(batch, [&](int64_t row) {
      return std::ranges::all_of(columns, [&](const auto& values) { return values->IsValid(row); });
    }));
  });
}

RowKeys KeysIn(const std::vector<std::string>& columns) {
  return [columns](const arrow::RecordBatch& rows) -> Result<ArrayPtr> {
    const CellWriter write = KeyWriter(rows, columns);
    if (!write) return Invalid("the new rows need the columns {}", fmt::join(columns, ", "));
    return MakeTexts(rows.num_rows(), [&](int64_t row, std::string& text) {
      write(row, text);
      return true;
    });
  };
}

// Those of `rows` whose values in the columns `others` has too, or else has not.
Result<RowBufferPtr> Among(bool is_among, const RowStream& rows, const RowBufferPtr& others,
                           const std::vector<std::string>& columns, const Round& round) {
  return MatchRows(rows, is_among, others->Read(), KeysIn(columns), round.runtime);
}

// The deletes, without those that would take a row that another source wrote last.
Result<RowBufferPtr> SpareOtherSources(const RowBufferPtr& deletes, const Round& round) {
  if (deletes->rows() == 0) return deletes;
  PARKA_ASSIGN(RowStream stored, PickedRows({.scope = Removal::Scope::kOtherSources}, round));
  if (!stored) return deletes;
  PARKA_ASSIGN(const auto foreign, Among(true, stored, deletes, round.key, round));
  if (foreign->rows() == 0) return deletes;
  PARKA_ASSIGN(auto own, Among(false, deletes->Read(), foreign, round.key, round));
  // This source may have the same key in another partition.
  if (round.partitions.empty()) return own;
  PARKA_ASSIGN(auto doubtful, Among(true, deletes->Read(), foreign, round.key, round));
  PARKA_ASSIGN(stored, PickedRows({.scope = Removal::Scope::kNotOtherSources}, round));
  PARKA_ASSIGN(doubtful, Among(true, stored, doubtful, round.KeyAndPartitions(), round));
  PARKA_TRY(own->AddAll(*doubtful->Read(true)));
  return own;
}

// The rows' keys and partition values, in the table's types.
Result<RowBufferPtr> PlacesOf(RowStream rows, const Round& round) {
  arrow::FieldVector fields = ColumnsOfADelete(round)->fields();
  const std::vector<std::string> place = TopColumns(round.KeyAndPartitions());
  std::erase_if(fields, [&](const FieldPtr& field) { return !IsAmong(field->name(), place); });
  PARKA_ASSIGN(rows, ProjectRows(std::move(rows), arrow::schema(std::move(fields))));
  return RowBuffer::Of(*rows, round.runtime);
}

Result<RowStream> MarkedAs(bool is_purged, RowStream rows) {
  if (!rows || rows->schema()->GetFieldIndex(kPurgeColumn) >= 0) return rows;
  return Reshape(std::move(rows), [=](const BatchPtr& batch) -> Result<BatchPtr> {
    PARKA_ASSIGN(const ArrayPtr marks,
                 arrow::MakeArrayFromScalar(arrow::BooleanScalar(is_purged), batch->num_rows()));
    return batch->AddColumn(batch->num_columns(), kPurgeColumn, marks);
  });
}

// The rows with null in the columns of `schema` that they lack, and nothing converted otherwise.
Result<RowStream> PaddedTo(const SchemaPtr& schema, RowStream rows) {
  arrow::FieldVector own = schema->fields();
  std::erase_if(own,
                [&](const auto& field) { return FindColumn(*rows->schema(), field->name()) < 0; });
  if (!rows->schema()->Equals(arrow::Schema(own)))
    PARKA_TRY(ProjectRows(rows, arrow::schema(own)).Value(&rows));
  return PadRows(std::move(rows), schema);
}

// The rows' columns, in types that hold the deletes' values too.
SchemaPtr SchemaForBoth(const arrow::Schema& rows, const arrow::Schema& deletes) {
  arrow::FieldVector fields = rows.fields();
  // Beside the mark of a delete, another table's keys and paths would be taken for this one's.
  std::erase_if(fields, [](const FieldPtr& field) { return IsMetaColumn(field->name()); });
  for (FieldPtr& field : fields) field = field->WithNullable(true);
  for (const FieldPtr& field : deletes.fields()) {
    const int column = FindColumn(arrow::Schema(fields), field->name());
    if (column < 0) {
      fields.push_back(field);
      continue;
    }
    const FieldPtr same = field->WithName(fields[column]->name());
    fields[column] =
        fields[column]->MergeWith(same, arrow::Field::MergeOptions::Permissive()).ValueOr(same);
  }
  return arrow::schema(std::move(fields));
}

}  // namespace

Result<RowBufferPtr> FindRemovedRows(std::vector<RowStream> retracted, const Round& round) {
  std::erase(retracted, nullptr);
  if (!round.table_schema || (retracted.empty() && round.removals.empty())) return nullptr;
  auto removed = round.NewBuffer(ColumnsOfADelete(round));
  for (const RowStream& rows : retracted) PARKA_TRY(AddRetractedRows(rows, round, *removed));
  PARKA_ASSIGN(removed, SpareOtherSources(removed, round));
  for (const Removal& removal : round.removals) {
    PARKA_ASSIGN(const RowStream picked, PickedRows(removal, round));
    PARKA_TRY(removed->AddAll(*picked));
  }
  return removed->rows() > 0 ? removed : nullptr;
}

Result<RowStream> MovedRows(arrow::RecordBatchReader& superseded, RowStream& rows,
                            const Fetched& fetched, const Round& round) {
  PARKA_ASSIGN(const auto old, RowBuffer::Of(superseded, round.runtime));
  RowBufferPtr left = old;
  RowStream moved;
  if (rows) {
    const std::vector<std::string> place = round.KeyAndPartitions();
    PARKA_ASSIGN(const auto now, RowBuffer::Of(*rows, round.runtime));
    PARKA_ASSIGN(left, Among(false, old->Read(), now, place, round));
    PARKA_ASSIGN(const auto arrived,
                 left->rows() > 0 ? Among(false, now->Read(), old, place, round) : left);
    PARKA_ASSIGN(const auto goes, Among(true, left->Read(), arrived, round.key, round));
    PARKA_ASSIGN(left, Among(false, left->Read(), arrived, round.key, round));
    if (fetched.moves_rows) moved = goes->Drain();
    rows = now->Read(true);
  }
  if (left->rows() == 0 || !fetched.refuses_leftovers) return moved;
  PARKA_ASSIGN(const BatchPtr first, left->Read()->Next());
  return Invalid(
      "an update in the source leaves nothing to replace the row {}, and the table has another key "
      "than the source; set parka.source.old.versions to delete or keep",
      Excerpt(JsonOfRow(*first, 0)));
}

Result<Twins> FindTwins(RowBuffer& rows, const Round& round) {
  const std::vector<std::string> place = round.KeyAndPartitions();
  PARKA_ASSIGN(const auto now, PlacesOf(rows.Read(), round));
  PARKA_ASSIGN(const RowStream stored, PickedRows({}, round));
  PARKA_ASSIGN(const auto same_key, Among(true, stored, now, round.key, round));
  PARKA_ASSIGN(auto twins, Among(false, same_key->Read(), now, place, round));
  if (twins->rows() == 0) return Twins{twins};
  PARKA_ASSIGN(const auto arrived, Among(false, now->Read(), same_key, place, round));
  PARKA_ASSIGN(twins, Among(true, twins->Read(), arrived, round.key, round));
  PARKA_ASSIGN(const auto own, SpareOtherSources(twins, round));
  if (own == twins) return Twins{own};
  PARKA_ASSIGN(const auto foreign, Among(false, twins->Read(), own, place, round));
  PARKA_ASSIGN(const BatchPtr first, foreign->Read()->Next());
  return Twins{own, first};
}

Result<RowBufferPtr> RowsMissingFrom(const RowBufferPtr& stored, RowStream rows,
                                     const Round& round) {
  if (!rows) return stored;
  PARKA_ASSIGN(const auto places, PlacesOf(std::move(rows), round));
  return Among(false, stored->Read(), places, round.KeyAndPartitions(), round);
}

Result<RowStream> WithRemovals(RowBuffer& removed, RowStream rows, Round& round) {
  const SchemaPtr own = rows ? rows->schema() : round.table_schema;
  PARKA_ASSIGN(RowStream deletes, MarkedAs(true, removed.Read()));
  const SchemaPtr schema = SchemaForBoth(*own, *deletes->schema());
  PARKA_ASSIGN(deletes, PaddedTo(schema, std::move(deletes)));
  PARKA_ASSIGN(rows, MarkedAs(false, std::move(rows)));
  if (rows) PARKA_TRY(PaddedTo(schema, rows).Value(&rows));
  const RowNamer describe = [](int64_t) { return "a row that the source has deleted"; };
  PARKA_ASSIGN(DescribedRows joined, JoinRows({{deletes, describe}, {rows, round.describe_row}}));
  round.describe_row = std::move(joined.describe);
  return std::move(joined.rows);
}

Result<RowBufferPtr> OutrankingRows(RowBuffer& removed, RowBuffer& rows, const Round& round) {
  const SchemaPtr& schema = removed.schema();
  PARKA_ASSIGN(const MergeRulePtr rule, MergeRule::Bind(round.target.merge, schema));
  const auto changes_of = [&](const arrow::RecordBatch& batch) -> Result<BatchPtr> {
    PARKA_ASSIGN(ArrayPtr keys, KeysIn(round.key)(batch));
    return rule->ToChanges(batch, std::vector<ChangeKind>(batch.num_rows()), std::move(keys));
  };
  auto outranking = round.NewBuffer(schema);
  // One pass over the rows for as many deletes as fit in memory.
  Rebatcher groups(round.runtime->memory->task_bytes(), INT32_MAX, [&](const auto& group) {
    PARKA_ASSIGN(const BatchPtr deletes, ConcatRows(schema, group));
    PARKA_ASSIGN(const BatchPtr earlier, changes_of(*deletes));
    const KeyTable keys(StringsOf(*earlier, rule->key_column()), {});
    std::vector<std::vector<int32_t>> rows_of_key(keys.size());
    for (int32_t row = 0; row < deletes->num_rows(); ++row)
      rows_of_key[keys.id_of_row()[row]].push_back(row);
    std::vector<bool> outranks(deletes->num_rows());
    PARKA_ASSIGN(const RowStream narrow, ProjectRows(rows.Read(), schema));
    PARKA_TRY(VisitRows(*narrow, [&](const BatchPtr& batch) {
      PARKA_ASSIGN(const BatchPtr later, changes_of(*batch));
      const std::vector<int32_t> found = keys.Find(StringsOf(*later, rule->key_column()), {});
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (found[row] < 0) continue;
        for (const int32_t old : rows_of_key[found[row]]) {
          if (!rule->Outranks(rule->OrderingOf(*later), row, rule->OrderingOf(*earlier), old))
            outranks[old] = true;
        }
      }
      return Status::OK();
    }));
    return outranking->Add(RowsWhere(deletes, [&](int64_t row) -> bool { return outranks[row]; }));
  });
  PARKA_TRY(VisitRows(*removed.Read(), [&](const BatchPtr& batch) { return groups.Add(batch); }));
  PARKA_TRY(groups.Flush());
  return outranking;
}

}  // namespace parka
