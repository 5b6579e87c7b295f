// One slot's log, shared by the tables that follow it.
//
// The tables take their rounds in turn, and each gets the same stretch. The first table
// starts the next. The slot advances only as far as every table has released it.

#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "ingest/postgres/slot.h"

namespace parka::postgres {

/// Not thread-safe. After any error, call Disconnect.
class SlotFeed {
 public:
  struct Member {
    TableName name;
    ColumnChoices choices;
    SourceTable table;
    /// The table can do without the log before this, even after a crash.
    Lsn released = 0;
  };
  struct Copy {
    RowStream rows;
    /// The rows show the transactions that committed before it.
    Lsn position = 0;
  };

  SlotFeed(Address address, ConnectionPtr database, arrow::StopToken stop, int64_t stretch_bytes)
      : address_(std::move(address)),
        stop_(std::move(stop)),
        stretch_bytes_(stretch_bytes),
        database_(std::move(database)) {}
  /// Drops a slot that it made, unless a commit may depend on it.
  ~SlotFeed();

  /// These precede all other calls. A name that is firm stands, and others only until then.
  Member& Add(TableName name) { return members_.emplace_back(std::move(name)); }
  void ProposeSlot(const std::string& name, bool is_firm);
  const std::string& slot() const { return slot_; }
  size_t size() const { return members_.size(); }

  Result<Connection*> Database();
  /// Brings `member.table` up to date, or refuses it.
  Status Describe(Member& member);
  Result<std::string> WhatChangedUnlogged(const Member& member, const StringMap& state);

  /// All of a table's rows. It also describes the table as they have it.
  Result<Copy> CopyTable(Member& member, const Runtime& runtime);
  /// A stretch that begins at `position` or before.
  Result<const Stretch*> StretchFor(const Member& member, Lsn position, const RuntimePtr& runtime);
  /// Where the stretch last changed a relation that none of the tables has now. Otherwise 0.
  Lsn last_stray() const { return last_stray_; }
  /// How much log lay beyond the stretch when it was read.
  int64_t backlog_bytes() const;
  /// How long ago a time of the server's clock is.
  double SecondsSince(int64_t server_micros) const;

  void KeepSlot() { unused_ = {}; }
  Status Release(Member& member, Lsn position);
  void Disconnect();

  Status Lost(const Member& member, Lsn position, std::string_view what) const;

 private:
  std::vector<TableName> Names() const;
  Result<Lsn> CheckSlotHas(const Member& member, Lsn position);
  Status StartStream(const Member& member, Lsn position);
  Status FindTarget(bool waits_for_flush);
  Status FindStrays();

  const Address address_;
  const arrow::StopToken stop_;
  const int64_t stretch_bytes_;
  std::string slot_;
  bool is_slot_firm_ = false;
  SlotParts unused_;
  std::deque<Member> members_;
  ConnectionPtr database_;
  std::unique_ptr<LogStream> stream_;
  std::optional<Stretch> stretch_;
  Lsn last_stray_ = 0;
  /// The end of the server's log, and both clocks when it was there.
  Lsn target_ = 0;
  int64_t server_micros_ = 0;
  std::chrono::steady_clock::time_point asked_at_;
};

}  // namespace parka::postgres
