#include "metadata_write/row_indexer.h"

#include <arrow/api.h>
#include <arrow/array/concatenate.h>

#include "base/key_hash.h"
#include "base/key_table.h"
#include "merge/slice_reader.h"
#include "metadata/keys.h"
#include "types/value_text.h"

namespace parka {
namespace {

// Its offset, and its share of a hash table.
constexpr int64_t kBytesPerKey = 16;

const arrow::StringArray& AsStrings(const ArrayPtr& array) {
  return static_cast<const arrow::StringArray&>(*array);
}

Result<ArrayPtr> SecondaryKeys(const arrow::Array& values, const arrow::StringArray& record_keys,
                               bool holds_nulls) {
  // A date goes by its day number.
  const bool is_date = values.type_id() == arrow::Type::DATE32;
  const ValueWriter write = JavaTextWriter(is_date ? *arrow::int32() : *values.type());
  arrow::StringBuilder keys;
  std::string text;
  std::string key;
  for (int64_t row = 0; row < values.length(); ++row) {
    key.clear();
    if (values.IsValid(row)) {
      text.clear();
      write(*values.data(), row, text);
      AppendSecondaryPart(text, key);
    } else if (holds_nulls) {
      key += '\0';
    } else {
      continue;
    }
    AppendSecondaryPart(record_keys.GetView(row), key += '$');
    PARKA_TRY(keys.Append(key));
  }
  return keys.Finish();
}

struct KeyDifference {
  ArrayPtr removed;
  ArrayPtr added;
  bool repeats = false;
};

Result<KeyDifference> DifferenceOf(const arrow::StringArray& before,
                                   const arrow::StringArray& after) {
  KeyDifference difference;
  const KeyTable table(before, {});
  std::vector<bool> stays(table.size());
  arrow::StringBuilder keys;
  const std::vector<int32_t> ids = table.Find(after, {});
  for (int64_t row = 0; row < after.length(); ++row) {
    if (ids[row] < 0) {
      PARKA_TRY(keys.Append(after.GetView(row)));
    } else {
      difference.repeats |= stays[ids[row]];
      stays[ids[row]] = true;
    }
  }
  PARKA_ASSIGN(difference.added, keys.Finish());
  for (int64_t row = 0; row < before.length(); ++row) {
    if (!stays[table.id_of_row()[row]]) PARKA_TRY(keys.Append(before.GetView(row)));
  }
  PARKA_ASSIGN(difference.removed, keys.Finish());
  return difference;
}

}  // namespace

Result<FieldPath> SecondaryColumn(const TableSchema& schema, const std::string& index,
                                  const IndexDefinition& definition) {
  if (definition.columns.size() != 1) return Unsupported("{} must be on one column", index);
  PARKA_ASSIGN(FieldPath field,
               ResolveField(*schema.stored_arrow, SplitList(definition.columns[0], '.')));
  if (JavaTextWriter(*field.type) == nullptr || arrow::is_decimal(field.type->id())) {
    return Unsupported("{} cannot be on column {}, which is {}", index, field.dotted,
                       field.type->ToString());
  }
  return field;
}

Result<RowIndexer> RowIndexer::Make(const TableState& target, const Snapshot& snapshot,
                                    const TableSchemaPtr& schema, const IndexCatalog& catalog) {
  RowIndexer indexer;
  indexer.partitioned_ = catalog.has_partitioned_record_index();
  for (const std::string& name : catalog.ready) {
    if (name == kRecordIndex) indexer.indexes_.push_back({name});
    if (!name.starts_with(kSecondaryIndexPrefix)) continue;
    const IndexDefinition& definition = catalog.DefinitionOf(name);
    PARKA_ASSIGN(const FieldPath field, SecondaryColumn(*schema, name, definition));
    indexer.indexes_.push_back({name, field, definition.holds_nulls()});
  }
  if (indexer.empty()) return indexer;
  std::vector<FieldPath*> fields;
  for (RowIndex& index : indexer.indexes_) {
    if (index.field) fields.push_back(&*index.field);
  }
  const bool merges = target.config().type == TableType::kMergeOnRead;
  PARKA_ASSIGN(indexer.context_,
               ContextReading(snapshot, schema, fields, merges ? target.merge : MergeSpec(),
                              SliceContext::KeyColumns(target.config())));
  return indexer;
}

Status RowIndexer::VisitKeys(const FileSlice& slice, const KeyVisitor& visit) const {
  PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context_, slice));
  return reader->ReadAll([&](const BatchPtr& rows) {
    PARKA_ASSIGN(const ArrayPtr record_keys, context_->KeysOf(*rows));
    arrow::ArrayVector keys(indexes_.size(), record_keys);
    for (size_t i = 0; i < indexes_.size(); ++i) {
      const RowIndex& index = indexes_[i];
      if (!index.field) continue;
      PARKA_ASSIGN(const ArrayPtr values, ValuesIn(rows, *index.field));
      PARKA_ASSIGN(keys[i], SecondaryKeys(*values, AsStrings(record_keys), index.holds_nulls));
    }
    return visit(keys);
  });
}

Result<arrow::ArrayVector> RowIndexer::AllKeys(const FileSlice& slice) const {
  PARKA_ASSIGN(const ArrayPtr none, arrow::MakeEmptyArray(arrow::utf8()));
  std::vector<arrow::ArrayVector> parts(indexes_.size(), {none});
  int64_t room = context_->task_bytes();
  const Status visited = VisitKeys(slice, [&](const arrow::ArrayVector& keys) {
    for (size_t i = 0; i < keys.size(); ++i) {
      parts[i].push_back(keys[i]);
      room -= AsStrings(keys[i]).total_values_length() + (keys[i]->length() * kBytesPerKey);
    }
    return room < 0 ? Cancelled("they do not fit") : Status::OK();
  });
  arrow::ArrayVector all;
  if (room < 0) return all;
  PARKA_TRY(visited);
  for (arrow::ArrayVector& of_index : parts) {
    PARKA_ASSIGN(all.emplace_back(), arrow::Concatenate(std::exchange(of_index, {})));
  }
  return all;
}

Status RowIndexer::CompareInShards(const FileSlice& before, const FileSlice& after,
                                   const KeyComparer& compare) const {
  constexpr int64_t kShards = 256;
  const SchemaPtr schema = arrow::schema({arrow::field("key", arrow::utf8())});
  Shuffle old_keys(context_->runtime(), schema);
  Shuffle new_keys(context_->runtime(), schema);
  for (const auto& side : {std::pair{&before, &old_keys}, {&after, &new_keys}}) {
    PARKA_TRY(VisitKeys(*side.first, [&](const arrow::ArrayVector& keys) {
      for (int64_t i = 0; i < std::ssize(keys); ++i) {
        std::vector<Shuffle::Bucket> buckets = ShardsOf(HashKeys(AsStrings(keys[i])), kShards);
        for (Shuffle::Bucket& bucket : buckets) bucket += i * kShards;
        const BatchPtr rows = arrow::RecordBatch::Make(schema, keys[i]->length(), {keys[i]});
        PARKA_TRY(side.second->Scatter(0, rows, buckets));
      }
      return Status::OK();
    }));
  }
  for (Shuffle::Bucket bucket = 0; bucket < std::ssize(indexes_) * kShards; ++bucket) {
    PARKA_ASSIGN(const BatchPtr old_part, old_keys.ReadWhole(bucket));
    PARKA_ASSIGN(const BatchPtr new_part, new_keys.ReadWhole(bucket));
    PARKA_TRY(compare(bucket / kShards, old_part->column(0), new_part->column(0)));
  }
  return Status::OK();
}

Result<bool> RowIndexer::Index(const FileSlice* before, const FileSlice* after, int64_t instant_ms,
                               IndexChanges& changes) const {
  const FileSlice& slice = after != nullptr ? *after : *before;
  const std::string location = EncodeRecordLocation(slice.group, instant_ms);
  const auto add = [&](size_t i, const ArrayPtr& keys, bool removes) {
    const RowIndex& index = indexes_[i];
    if (index.field) return changes.Add(index.name, keys, EncodeSecondaryEntry(), removes);
    return changes.Add(index.name, keys, location, removes,
                       partitioned_ ? &slice.group.partition : nullptr);
  };
  if (before == nullptr || after == nullptr) {
    PARKA_TRY(VisitKeys(slice, [&](const arrow::ArrayVector& keys) {
      for (size_t i = 0; i < keys.size(); ++i) PARKA_TRY(add(i, keys[i], after == nullptr));
      return Status::OK();
    }));
    return true;
  }
  bool is_unique = true;
  const auto compare = [&](size_t i, const ArrayPtr& old_keys, const ArrayPtr& new_keys) {
    PARKA_ASSIGN(const KeyDifference difference,
                 DifferenceOf(AsStrings(old_keys), AsStrings(new_keys)));
    is_unique &= !difference.repeats;
    PARKA_TRY(add(i, difference.removed, /*removes=*/true));
    return add(i, difference.added, /*removes=*/false);
  };
  PARKA_ASSIGN(const arrow::ArrayVector old_keys, AllKeys(*before));
  PARKA_ASSIGN(const arrow::ArrayVector new_keys, old_keys.empty() ? old_keys : AllKeys(*after));
  if (new_keys.empty()) PARKA_TRY(CompareInShards(*before, *after, compare));
  for (size_t i = 0; i < new_keys.size(); ++i) PARKA_TRY(compare(i, old_keys[i], new_keys[i]));
  return is_unique;
}

}  // namespace parka
