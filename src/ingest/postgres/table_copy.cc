#include "ingest/postgres/table_copy.h"

#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/big_endian.h"

namespace parka::postgres {
namespace {

constexpr int kMaxCopiers = 4;

// The clauses of the query for each part of the rows.
using PartClauses = std::function<std::string(int64_t part)>;

// Each connection takes the next part when it has sent its last. The server's processes do most of
// the work, so one thread reads them all.
class CopyReader {
 public:
  CopyReader(std::vector<ConnectionPtr> connections, const SourceTable& table, int64_t parts,
             PartClauses clauses, const Runtime& runtime)
      : name_(table.name.Dotted()),
        schema_(table.Schema()),
        query_(QueryFor(table, *connections[0])),
        parts_(parts),
        clauses_(std::move(clauses)),
        batch_bytes_(BatchBytes(runtime)),
        builder_(table.columns, table.key, RowBuilder::Form::kBinary),
        cells_(table.columns.size()) {
    copiers_.reserve(connections.size());
    for (ConnectionPtr& connection : connections) copiers_.push_back({std::move(connection)});
  }

  Result<BatchPtr> Next() {
    for (int wait_ms = 0; !copiers_.empty() && builder_.bytes() < batch_bytes_;) {
      const int64_t before = builder_.rows();
      std::ranges::rotate(copiers_, copiers_.begin() + 1);
      for (Copier& copier : copiers_) PARKA_TRY(TakeWhatHasCome(copier, std::exchange(wait_ms, 0)));
      if (builder_.rows() == before) wait_ms = 2;
      // The first connection's lock and snapshot must last until the others have done.
      if (next_part_ == parts_ && std::ranges::all_of(copiers_, &Copier::has_ended))
        copiers_.clear();
    }
    const int64_t rows = builder_.rows();
    if (rows == 0) return nullptr;
    PARKA_ASSIGN(arrow::ArrayVector columns, builder_.Finish());
    return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  }

 private:
  struct Copier {
    ConnectionPtr connection;
    bool has_ended = true;
    bool has_header = false;
    bool has_trailer = false;
  };

  static std::string QueryFor(const SourceTable& table, const Connection& database) {
    std::vector<std::string> values;
    values.reserve(table.columns.size());
    for (const Column& column : table.columns) {
      const std::string name = "source." + database.Identifier(column.name);
      // The log spells a value as concat does. A cast to text may differ.
      values.push_back(HasBinaryForm(column)
                           ? name
                           : fmt::format("CASE num_nulls({0}) WHEN 0 THEN concat({0}) END", name));
    }
    return fmt::format("SELECT {} FROM {} source", fmt::join(values, ", "),
                       table.name.Quoted(database));
  }

  Status TakeWhatHasCome(Copier& copier, int wait_ms) {
    Connection& connection = *copier.connection;
    while (builder_.bytes() < batch_bytes_) {
      if (copier.has_ended) {
        if (next_part_ == parts_) break;
        PARKA_TRY(connection.Query(
            fmt::format("COPY ({} {}) TO STDOUT (FORMAT binary)", query_, clauses_(next_part_++))));
        copier.has_ended = copier.has_header = copier.has_trailer = false;
      }
      PARKA_ASSIGN(const std::string_view message, connection.Receive(std::exchange(wait_ms, 0)));
      if (!message.empty()) {
        PARKA_TRY(AddRow(message, copier));
        continue;
      }
      if (connection.is_copying()) break;
      if (!copier.has_trailer) return IoError("PostgreSQL ended the copy of {} early", name_);
      copier.has_ended = true;
    }
    return Status::OK();
  }

  // The server sends each row as one message, and the file's header with the first.
  Status AddRow(std::string_view row, Copier& copier) {
    constexpr size_t kHeaderBytes = 19;
    if (!std::exchange(copier.has_header, true))
      row.remove_prefix(std::min(kHeaderBytes, row.size()));
    copier.has_trailer = row == "\xff\xff";
    if (copier.has_trailer) return Status::OK();
    ++seen_;
    if (row.size() < 2 || LoadBigEndian<int16_t>(row.data()) != std::ssize(cells_))
      return Damaged();
    row.remove_prefix(2);
    for (Cell& cell : cells_) {
      if (row.size() < 4) return Damaged();
      const auto size = LoadBigEndian<int32_t>(row.data());
      row.remove_prefix(4);
      if (size > std::ssize(row)) return Damaged();
      cell = size < 0 ? Cell() : row.substr(0, size);
      row.remove_prefix(std::max(size, 0));
    }
    const Status status = builder_.Add(cells_);
    return status.ok() ? status : Annotate(status, fmt::format("{}, row {}", name_, seen_));
  }

  Status Damaged() const {
    return Corrupt("{}, row {}: PostgreSQL sent no row of the table's columns", name_, seen_);
  }

  const std::string name_;
  const SchemaPtr schema_;
  const std::string query_;
  const int64_t parts_;
  const PartClauses clauses_;
  const int64_t batch_bytes_;
  RowBuilder builder_;
  std::vector<Cell> cells_;
  std::vector<Copier> copiers_;
  int64_t next_part_ = 0;
  int64_t seen_ = 0;
};

RowStream CopyParts(std::vector<ConnectionPtr> connections, const SourceTable& table, int64_t parts,
                    PartClauses clauses, const Runtime& runtime) {
  const auto reader = std::make_shared<CopyReader>(std::move(connections), table, parts,
                                                   std::move(clauses), runtime);
  return MakeRows(table.Schema(), [reader] { return reader->Next(); });
}

}  // namespace

int64_t BatchBytes(const Runtime& runtime) {
  return std::min<int64_t>(runtime.memory->task_bytes(), 2 << 20);
}

RowStream CopyRows(ConnectionPtr database, const SourceTable& table, const std::string& clauses,
                   const Runtime& runtime) {
  std::vector<ConnectionPtr> connections;
  connections.push_back(std::move(database));
  return CopyParts(
      std::move(connections), table, 1, [clauses](int64_t) { return clauses; }, runtime);
}

Result<RowStream> CopyAllRows(ConnectionPtr database, const SourceTable& table,
                              const std::function<Result<ConnectionPtr>()>& connect,
                              const Runtime& runtime) {
  constexpr const char* kByPages =
      "SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0";
  PARKA_ASSIGN(const std::string largest,
               database->Value(fmt::format(
                   "SELECT max(pg_relation_size(id)) / current_setting('block_size')::int "
                   "FROM unnest(ARRAY[{}]::oid[]) id",
                   fmt::join(table.relations, ","))));
  const int64_t step = std::max<int64_t>(8, BatchBytes(runtime) / 2048);
  const int64_t parts = ParseInt(largest).value_or(0) / step;
  const auto wanted = std::min<int64_t>({parts, runtime.executor->threads(), kMaxCopiers});
  if (wanted < 2) return CopyRows(std::move(database), table, "", runtime);

  PARKA_ASSIGN(const std::string snapshot,
               database->Value(fmt::format("{}; SELECT pg_export_snapshot()", kByPages)));
  // An ALTER TABLE that waits for the first connection would keep the others waiting for ever.
  const std::string join = fmt::format(
      "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {}; "
      "LOCK TABLE {} IN ACCESS SHARE MODE NOWAIT; {}",
      database->Literal(snapshot), table.name.Quoted(*database), kByPages);
  std::vector<ConnectionPtr> connections;
  connections.push_back(std::move(database));
  while (std::ssize(connections) < wanted) {
    Result<ConnectionPtr> next = connect();
    if (!next.ok() || !(*next)->Query(join).ok()) break;
    connections.push_back(*std::move(next));
  }
  const auto pages = [=](int64_t part) {
    const std::string from = fmt::format("WHERE source.ctid >= '({},0)'", part * step);
    return part + 1 == parts
               ? from
               : fmt::format("{} AND source.ctid < '({},0)'", from, (part + 1) * step);
  };
  return CopyParts(std::move(connections), table, parts, pages, runtime);
}

}  // namespace parka::postgres
