#include "ingest/round.h"

#include <arrow/util/utf8.h>

#include "expr/predicate.h"
#include "scan/table_scan.h"

namespace parka {
namespace {

// Empty unless the texts are the column's own strings, or whole numbers that it can be compared
// with.
Filter MembershipTest(const arrow::Schema& schema, const std::string& column,
                      const std::set<std::string>& values) {
  const FieldPtr field = schema.GetFieldByName(column);
  if (!field || values.empty() || values.size() > kMaxSoughtValues) return {};
  const bool is_text = field->type()->id() == arrow::Type::STRING;
  std::vector<Operand> members;
  for (const std::string& value : values) {
    if (!is_text && !ParseInt(value)) return {};
    members.push_back(is_text ? Operand(value) : Operand::Number{value});
  }
  const Filter test = Col(column).In(std::move(members));
  return Predicate::Bind(test, schema).ok() ? test : Filter();
}

}  // namespace

Status Round::Reject(const arrow::RecordBatch& rows, int64_t row, const std::string& origin,
                     const std::string& reason) const {
  ++*rejected_rows;
  return input.Reject(origin, JsonOfRow(rows, row), Invalid("{}, {}", origin, reason));
}

void Round::NoteOldestUnread(int64_t epoch_ms) {
  const double age = static_cast<double>(runtime->host->NowMs() - epoch_ms) / 1000;
  result.lag_seconds = std::max(result.lag_seconds, age);
}

std::vector<std::string> Round::RowKey() const {
  std::vector<std::string> fields = key;
  if (is_chunked) std::erase(fields, kChunkIdColumn);
  return fields;
}

std::vector<std::string> Round::KeyAndPartitions() const {
  std::vector<std::string> columns = key;
  columns.insert(columns.end(), partitions.begin(), partitions.end());
  return columns;
}

Result<bool> Round::TakesDeletes() const {
  if (!takes_deletes || !key.empty()) return takes_deletes;
  return Invalid(
      "the source has deleted rows, and a table without a key cannot follow that; give a new table "
      "a --key, or pass --op insert to keep them");
}

Result<RowStream> Round::ReadStored(const std::vector<std::string>& columns,
                                    const std::string& column,
                                    const std::set<std::string>& values) const {
  return ScanTable(target, {snapshot},
                   {.columns = columns, .where = MembershipTest(*table_schema, column, values)});
}

RowSieve::RowSieve(Round& round) : round_(&round), describe_input_(round.describe_row) {
  round.describe_row = [places = places_, describe = describe_input_](int64_t row) {
    return describe(places->At(row).second);
  };
}

Status RowSieve::Reject(const arrow::RecordBatch& batch, int64_t row,
                        const std::string& reason) const {
  return round_->Reject(batch, row, Describe(row), reason);
}

Result<BatchPtr> RowSieve::Keep(const BatchPtr& batch, const std::vector<int32_t>& rows) {
  places_->Add("", rows | std::views::transform([&](int32_t row) { return seen_ + row; }));
  seen_ += batch->num_rows();
  const bool is_all =
      std::ranges::equal(rows, std::views::iota(0, static_cast<int32_t>(batch->num_rows())));
  return is_all ? batch : TakeRows(*batch, rows);
}

Result<BatchPtr> RowSieve::Sift(const BatchPtr& batch, const Fault& fault_of) {
  std::vector<int32_t> sound;
  for (int32_t row = 0; row < batch->num_rows(); ++row) {
    const std::optional<std::string> fault = fault_of(row);
    if (fault) PARKA_TRY(Reject(*batch, row, *fault));
    if (!fault) sound.push_back(row);
  }
  return Keep(batch, sound);
}

Status Pause(const Runtime& runtime, int64_t ms) {
  // A stop token can only be polled.
  for (; ms > 0 && runtime.CheckStop().ok(); ms -= 20)
    runtime.host->SleepMs(std::min<int64_t>(ms, 20));
  return runtime.CheckStop();
}

std::string AsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  if (arrow::util::ValidateUTF8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) {
    size_t length = 1;
    while (length <= 4 && !arrow::util::ValidateUTF8(text.substr(0, length))) ++length;
    valid += length <= 4 ? text.substr(0, length) : "\uFFFD";
    text.remove_prefix(length <= 4 ? length : 1);
  }
  return valid;
}

std::string_view FirstUnits(std::string_view text, int64_t units) {
  if (std::ssize(text) <= units) return text;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if ((byte & 0xC0) != 0x80) units -= byte >= 0xF0 ? 2 : 1;
    if (units < 0) return text.substr(0, at);
  }
  return text;
}

}  // namespace parka
