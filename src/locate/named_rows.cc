#include "locate/named_rows.h"

#include <arrow/api.h>

#include <numeric>

namespace parka {
namespace {

const arrow::StringArray& StoredRowNames(const arrow::RecordBatch& rows) {
  return StringsOf(rows, rows.schema()->GetFieldIndex(kStoredRowColumn));
}

}  // namespace

std::vector<int32_t> NamedRows::ScopesOf(const arrow::RecordBatch& rows) {
  const arrow::StringArray& names = StoredRowNames(rows);
  const auto partitions = ValuesOf<int32_t>(rows, PartitionColumnOf(rows));
  std::vector<int32_t> scopes(partitions.begin(), partitions.end());
  for (int64_t row = 0; row < names.length(); ++row) {
    if (names.IsNull(row)) continue;
    std::string name = names.GetString(row);
    if (name.ends_with('/')) name.pop_back();
    const auto next = static_cast<int32_t>(-1 - std::ssize(scope_of_name_));
    scopes[row] = scope_of_name_.emplace(std::move(name), next).first->second;
  }
  return scopes;
}

void NamedRows::MarkDeletes(const arrow::RecordBatch& rows, std::vector<ChangeKind>& kinds) {
  const arrow::StringArray& names = StoredRowNames(rows);
  for (int64_t row = 0; row < names.length(); ++row) {
    if (names.IsValid(row) && names.GetView(row).ends_with('/')) kinds[row] = ChangeKind::kPurge;
  }
}

Result<NamedRows::Matches> NamedRows::Match(const StoredRows& stored, Shuffle::Bucket shard,
                                            const KeyTable& changes,
                                            const std::vector<FileSlice>& slices, bool scoped) {
  PARKA_ASSIGN(const BatchPtr rows, stored.shuffle()->ReadWhole(shard));
  if (rows->num_rows() == 0) return Matches{rows};
  const auto slice_of = stored.Slices(*rows);
  const auto positions = stored.Positions(*rows);
  const KeyTable groups(stored.Keys(*rows), slice_of);
  std::vector<int32_t> order(rows->num_rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t row) { return positions[row]; });

  std::vector<int32_t> sizes(groups.size());
  for (const int32_t group : groups.id_of_row()) ++sizes[group];
  std::vector<int32_t> earlier(groups.size());
  std::vector<int32_t> scopes(order.size(), INT32_MIN);
  for (const int32_t row : order) {
    const int32_t group = groups.id_of_row()[row];
    if (sizes[group] > 1) shared_.emplace(slice_of[row], positions[row]);
    if (stored.States(*rows)[row] == StoredState::kDeleted) continue;
    const auto& file = slices[slice_of[row]].group;
    const auto named = scope_of_name_.find(
        fmt::format("{}/{}/{}", file.partition, file.file_id, earlier[group]++));
    if (named != scope_of_name_.end()) scopes[row] = named->second;
  }

  std::vector<int32_t> found = changes.Find(stored.Keys(*rows), scopes);
  const std::vector<int32_t> zeros(order.size());
  const std::vector<int32_t> by_key =
      changes.Find(stored.Keys(*rows), scoped ? stored.Partitions(*rows) : std::span(zeros));
  for (size_t row = 0; row < found.size(); ++row) {
    if (found[row] < 0) found[row] = by_key[row];
  }
  return Matches{rows, std::move(found)};
}

}  // namespace parka
