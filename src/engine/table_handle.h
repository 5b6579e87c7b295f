// A table under one caller's settings: loading it, creating it and writing to it.

#pragma once

#include <atomic>

#include "engine/due_syncs.h"
#include "engine/table_loading.h"
#include "parka/table.h"
#include "scan/ordered_stream.h"
#include "write/input_buffer.h"

namespace parka {

/// What the copies of a Table share. Thread-safe.
class TableHandle : public std::enable_shared_from_this<TableHandle> {
 public:
  /// Engine::Open does this with its own storage and runtime.
  static Result<std::shared_ptr<TableHandle>> Make(StoragePtr storage, RuntimePtr runtime,
                                                   const Options& options, bool creates);

  Table AsTable() const { return Table(shared_from_this()); }

  const StoragePtr& storage() const { return storage_; }
  const RuntimePtr& runtime() const { return runtime_; }
  const Settings& settings() const { return request_.given; }
  /// Settings that were kept elsewhere, and move to the table with its next commit. Precedes every
  /// other call.
  void Inherit(StringMap settings) { request_.inherited = std::move(settings); }
  /// Leaves the syncs after its commits to a caller who has more to do first. Precedes every
  /// commit.
  void LeaveSyncsTo(const std::shared_ptr<DueSyncs>& due) { due_ = due; }
  /// The same table and caller's settings, with a change to the table's own for the next commit.
  std::shared_ptr<TableHandle> Changing(SettingsRequest change) const;

  /// The table as it is now, under the caller's settings. kNotFound if there is none.
  Result<TableDraft> Load() const;
  /// Also finds out all that a write depends on, or refuses.
  Result<TableDraft> LoadForWriting() const;
  /// Gives `run` the table as it is now, and turns its exceptions into errors.
  template <typename T, typename State, typename... Parameters, typename... Given>
  Result<T> Run(Result<T> (*run)(const State&, Parameters...), const Given&... given) const {
    return GuardedResult([&]() -> Result<T> {
      const auto job = runtime_->memory->CountJob();
      PARKA_ASSIGN(const TableDraft target, Load());
      return run(target, given...);
    });
  }
  Result<OrderedStreamPtr> Read(const ReadOptions& options) const;
  /// Fixes the commits that a read sees. The result takes the same times, with any columns, filter
  /// and limit.
  using PinnedRead = std::function<Result<OrderedStreamPtr>(const ReadOptions& options)>;
  Result<PinnedRead> Pin(const ReadOptions& times) const;
  std::string name() const;
  /// kAlreadyExists if there is a table.
  /// `is_declared` says that the user stated the types, which were not inferred from values.
  Status Create(const TableSchema& schema, bool is_declared = true) const;
  Result<WriteResult> Write(const WriteRequest& request, const RowSource& rows) const;
  /// For a request that computes its rows.
  Result<WriteResult> Write(const WriteRequest& request) const;
  /// Follows a change to the table, which stands even if this fails. It costs nothing unless this
  /// handle has seen the table with sync on.
  Status Sync(const SyncRequest& request = {}) const;
  /// The same at once, whoever the syncs are left to.
  Status SyncNow(const SyncRequest& request) const;

 private:
  Result<WriteResult> Commit(TableDraft target, const WriteRequest& request,
                             std::unique_ptr<InputBuffer> input) const;
  Result<TableDraft> TargetFor(TableConfig config, TableSettings stored) const;
  Result<SnapshotPtr> Prepare(TableDraft& target) const;
  Result<TableDraft> Draft(const TableSchema& schema, bool keeps_all_settings) const;
  Status Save(const TableDraft& draft, bool write_follows = false) const;

  StoragePtr storage_;
  RuntimePtr runtime_;
  SettingsRequest request_;
  bool creates_ = false;
  std::weak_ptr<DueSyncs> due_;
  mutable std::atomic<bool> may_sync_ = false;
};

}  // namespace parka
