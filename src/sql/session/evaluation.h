// Gives the translator the tables of a statement, pushes filters to their scans, and runs it.

#pragma once

#include "scan/read_set.h"
#include "sql/session/session.h"
#include "sql/translate/translator.h"

namespace parka::sql {

/// Parsing takes about 256 bytes for each token, and planning for each byte of the translation.
inline int64_t SizeLimitOf(const Session& session) {
  return std::max<int64_t>(session.memory_limit(), 128 << 20) / 256;
}

/// A link or another scheme gives a table a second path. A copy of it passes too, so the answer may
/// only cost another attempt or a refusal.
bool MayBeSame(const MetaClient& a, const MetaClient& b);

/// One evaluation of a statement, which sees each table at one snapshot. Calls throw.
class Evaluation final : public Environment {
 public:
  explicit Evaluation(Session& session);

  Translator& translator() { return translator_; }
  Database& database() { return session_.database(); }

  /// Makes the statement see a table at the snapshot that its write builds on. The result
  /// collects what the statement then reads of that table.
  std::shared_ptr<const ReadSet> Pin(const OpenedTable& table, SnapshotPtr snapshot);
  /// Whether the statement so far depends on the table's rows.
  bool Reads(const OpenedTable& table) const;
  const std::vector<MetaClientPtr>& tables_read() const { return tables_read_; }
  /// Whether it may read a row of the table whose commit time `matches`. It scans for one.
  bool MayReadRow(const MetaClient& table,
                  const std::function<bool(std::string_view time)>& matches) const;
  /// The table's own columns, in SQL's order: the partition columns come last.
  Columns ColumnsOf(const OpenedTable& table);

  /// The table that was opened last gives only the rows that this keeps.
  void RestrictLastScan(const Filter& where);

  /// The columns take their Spark names.
  Rows Run(const Selection& selection);
  /// A line for each scan, with the files that it reads and skips.
  Names Explain() const;

  Selection OpenParquetTable(const TableEntry& table, Position at, bool names_files);
  /// The full names of the permanent views that the statement has read so far.
  const std::set<std::string>& views_read() const { return views_read_; }
  bool reads_temporary_view() const { return reads_temporary_view_; }
  bool reads_files() const { return reads_files_; }
  bool reads_clock() const { return reads_clock_; }
  /// For what is translated from here on.
  void SetClock(int64_t ms) { now_ = ms * 1000; }

  const CreateView* FindView(const Name& name) override;
  Selection OpenTable(const Name& name, const std::string& as_of, bool names_files) override;
  Selection OpenPath(const std::string& format, const StringMap& options, Position at,
                     bool names_files) override;
  Selection OpenTexts(const std::vector<std::vector<const std::string*>>& columns) override;
  Selection OpenFunction(const Name& function, const Names& args) override;
  void AddFilter(const ScanFilter& filter) override;
  std::optional<std::string> Evaluate(const std::string& sql) override;
  std::string current_database() const override { return session_.warehouse().DatabaseNamed({}); }
  std::string time_zone() const override {
    return session_.time_zone().empty() ? "UTC" : session_.time_zone();
  }
  int64_t ReadClock() override {
    reads_clock_ = true;
    return now_;
  }
  int64_t size_limit() const override { return SizeLimitOf(session_); }

 private:
  struct TableScan {
    OpenedTable table;
    ReadRange range;
    ReadOptions options;
    SchemaPtr schema;
    size_t filter_cost = 0;
  };

  struct FileColumns {
    bool names_files = false;
    /// The values of folders such as month=01 stay text.
    bool keeps_folder_text = false;
  };

  Selection OpenFiles(const std::string& format, const StringMap& options, Position at,
                      FileColumns wanted);
  Selection OpenStoredView(const TableEntry& view, Position at);
  /// A time without an offset is in the session's zone, if one is SET.
  std::string WithOffset(const std::string& time) const;
  ReadRange RangeOf(const OpenedTable& table, const ReadOptions& options);
  /// Opens a table that is read in a way that no filter describes.
  OpenedTable OpenWhole(const TableEntry& entry);
  Selection Scan(const TableEntry& entry, const ReadOptions& options, Position at);
  Selection ScanChangeData(const TableEntry& entry, const ReadOptions& options);
  Selection ScanBatch(const BatchPtr& batch);
  Selection ScanNearest(const TableEntry& entry, const Names& args, Position at);
  Selection ScanTimeline(const TableEntry& entry, bool with_history);
  Selection ScanFileSlices(const TableEntry& entry, const std::string& folder);

  Session& session_;
  Translator translator_{*this};
  int64_t now_;
  bool reads_clock_ = false;
  bool reads_files_ = false;
  std::map<std::string, SnapshotPtr> snapshots_;
  std::vector<std::shared_ptr<TableScan>> scans_;
  /// Of the tables whose rows are read.
  std::vector<MetaClientPtr> tables_read_;
  /// The pinned table, and what is read of it. Null without a write.
  MetaClientPtr written_;
  std::shared_ptr<ReadSet> read_set_;
  std::set<std::string> views_read_;
  bool reads_temporary_view_ = false;
  /// A permanent one, which sees no temporary names.
  bool is_within_view_ = false;
};

/// How a table is read under these settings: its snapshot, its base files or an earlier state.
ReadOptions ReadOptionsOf(const StringMap& settings);

/// Selects the columns c0, c1 and so on of a FROM item that has this Arrow schema.
Selection SelectFrom(const std::string& item, const arrow::Schema& schema);

/// As in csv.`path`.
bool NamesFiles(const Name& name);

/// A table as a procedure or a table function names it: by name, or by path if it has a slash.
Name TableNamedBy(const std::string& text, Position at);

}  // namespace parka::sql
