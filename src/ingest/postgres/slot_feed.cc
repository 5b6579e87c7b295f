#include "ingest/postgres/slot_feed.h"

#include <algorithm>
#include <thread>

#include "ingest/postgres/table_copy.h"

namespace parka::postgres {

SlotFeed::~SlotFeed() {
  Disconnect();
  if (!unused_.slot) return;
  // Left behind, it would hold the server's log back for ever.
  const auto database = Connection::Open(address_, arrow::StopToken::Unstoppable());
  if (database.ok()) std::ignore = DropSlotParts(**database, slot_, unused_);
}

void SlotFeed::ProposeSlot(const std::string& name, bool is_firm) {
  if (is_slot_firm_ || name.empty()) return;
  slot_ = name;
  is_slot_firm_ = is_firm;
}

void SlotFeed::Disconnect() {
  stream_.reset();
  stretch_.reset();
  database_.reset();
}

Result<Connection*> SlotFeed::Database() {
  if (!database_) PARKA_TRY(Connection::Open(address_, stop_).Value(&database_));
  return database_.get();
}

std::vector<TableName> SlotFeed::Names() const {
  std::vector<TableName> names;
  names.reserve(members_.size());
  for (const Member& member : members_) names.push_back(member.name);
  return names;
}

Status SlotFeed::Describe(Member& member) {
  PARKA_ASSIGN(Connection* const database, Database());
  PARKA_TRY(database->Query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"));
  PARKA_ASSIGN(member.table, DescribeTable(*database, member.name, member.choices, slot_));
  PARKA_TRY(database->Query("COMMIT"));
  return member.table.refusal;
}

Result<std::string> SlotFeed::WhatChangedUnlogged(const Member& member, const StringMap& state) {
  PARKA_ASSIGN(Connection* const database, Database());
  return postgres::WhatChangedUnlogged(*database, member.table, state);
}

Result<SlotFeed::Copy> SlotFeed::CopyTable(Member& member, const Runtime& runtime) {
  PARKA_TRY(Describe(member));
  PARKA_ASSIGN(const SlotParts made, PrepareSlot(*database_, slot_, Names()));
  if (made.slot) unused_ = made;
  for (int tries = 0; tries < 5; ++tries) {
    // Only a new slot gives a snapshot that is known by its place in the log.
    PARKA_ASSIGN(ConnectionPtr copier,
                 Connection::Open(address_, stop_, Connection::Kind::kReplication));
    PARKA_TRY(copier->Query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"));
    PARKA_ASSIGN(
        const Answer made,
        copier->Query(fmt::format(
            "CREATE_REPLICATION_SLOT parka_copy_{} TEMPORARY LOGICAL pgoutput USE_SNAPSHOT",
            copier->backend())));
    const std::optional<Lsn> position = made.empty() ? std::nullopt : ParseLsn(made[0][1]);
    if (!position) return Corrupt("PostgreSQL gave no position for its snapshot");
    // To a snapshot, a table that has been rewritten since looks empty.
    PARKA_TRY(copier->Query(
        fmt::format("LOCK TABLE {} IN ACCESS SHARE MODE", member.name.Quoted(*copier))));
    PARKA_ASSIGN(const SourceTable seen,
                 DescribeTable(*copier, member.name, member.choices, slot_));
    PARKA_TRY(Describe(member));
    if (seen.Definition() != member.table.Definition()) continue;
    const auto connect = [this] { return Connection::Open(address_, stop_); };
    PARKA_ASSIGN(RowStream rows, CopyAllRows(std::move(copier), member.table, connect, runtime));
    return Copy{std::move(rows), *position};
  }
  return Conflict("{} was altered or truncated each time that its copy began",
                  member.name.Dotted());
}

Status SlotFeed::Lost(const Member& member, Lsn position, std::string_view what) const {
  return Invalid(
      "the replication slot {} {}, so the changes of {} after {} are lost; to copy the table "
      "again, "
      "pass --ignore-checkpoint with any new text",
      slot_, what, member.name.Dotted(), LsnText(position));
}

Result<Lsn> SlotFeed::CheckSlotHas(const Member& member, Lsn position) {
  PARKA_ASSIGN(Connection* const database, Database());
  PARKA_ASSIGN(const SlotState slot, InspectSlot(*database, slot_, Names()));
  if (!slot.loss.empty()) return Lost(member, position, slot.loss);
  if (slot.confirmed <= position) return slot.confirmed;
  return Lost(member, position, "has been made anew, or has moved on without this table");
}

Status SlotFeed::StartStream(const Member& member, Lsn position) {
  stream_.reset();
  stretch_.reset();
  return OnceSlotIsFree([&] {
    PARKA_ASSIGN(const std::string reader,
                 database_->Value(
                     fmt::format("SELECT active_pid FROM pg_replication_slots WHERE slot_name = {}",
                                 database_->Literal(slot_))));
    const Status in_use = Conflict("another process is reading the replication slot {}", slot_);
    if (!reader.empty()) return in_use;
    PARKA_ASSIGN(const Lsn from, CheckSlotHas(member, position));
    PARKA_ASSIGN(auto stream, LogStream::Start(address_, slot_, from, stop_));
    // If it has moved meanwhile, the server starts there without a word.
    PARKA_ASSIGN(const Lsn held, CheckSlotHas(member, position));
    if (held != from) return in_use;
    stream_ = std::move(stream);
    return Status::OK();
  });
}

Status SlotFeed::FindTarget(bool waits_for_flush) {
  Lsn inserted = 0;
  // A transaction that committed asynchronously is flushed within 600 ms, by default.
  for (int waits = 0;; ++waits) {
    PARKA_ASSIGN(const Answer now,
                 database_->Query("SELECT pg_current_wal_flush_lsn(), pg_current_wal_insert_lsn(), "
                                  "(extract(epoch FROM clock_timestamp()) * 1e6)::int8"));
    target_ = ParseLsn(now[0][0]).value_or(0);
    if (waits == 0) inserted = ParseLsn(now[0][1]).value_or(0);
    server_micros_ = ParseInt(now[0][2]).value_or(0);
    asked_at_ = std::chrono::steady_clock::now();
    // No record is shorter than this, but a page's header may be as long.
    constexpr Lsn kHeaderBytes = 40;
    const bool is_flushed =
        target_ >= inserted || (target_ % 8192 == 0 && target_ + kHeaderBytes >= inserted);
    if (!waits_for_flush || is_flushed || waits == 30) return Status::OK();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Status SlotFeed::FindStrays() {
  const auto find = [&] {
    last_stray_ = 0;
    for (const auto& [relation, activity] : stretch_->by_relation) {
      const auto has_it = [&](const Member& member) {
        return member.table.relations.contains(relation);
      };
      if (std::ranges::none_of(members_, has_it))
        last_stray_ = std::max(last_stray_, activity.last);
    }
  };
  find();
  if (last_stray_ == 0) return Status::OK();
  for (Member& member : members_) PARKA_TRY(Describe(member));
  find();
  return Status::OK();
}

Result<const Stretch*> SlotFeed::StretchFor(const Member& member, Lsn position,
                                            const RuntimePtr& runtime) {
  PARKA_TRY(Database());
  const bool starts = !stretch_ || position < stretch_->begin;
  if (starts) PARKA_TRY(StartStream(member, position));
  if (starts || (&member == &members_.front() && position >= stretch_->end)) {
    stretch_.reset();
    PARKA_TRY(FindTarget(starts));
    PARKA_ASSIGN(stretch_, stream_->Read(target_, stretch_bytes_, runtime));
    PARKA_TRY(FindStrays());
  }
  if (position > std::max(target_, stretch_->end)) {
    PARKA_TRY(FindTarget(false));
    if (position > target_) return Lost(member, position, "is on a server whose log ends earlier");
  }
  return &*stretch_;
}

int64_t SlotFeed::backlog_bytes() const {
  return stretch_ && target_ > stretch_->end ? static_cast<int64_t>(target_ - stretch_->end) : 0;
}

double SlotFeed::SecondsSince(int64_t server_micros) const {
  const std::chrono::duration<double> since_asked = std::chrono::steady_clock::now() - asked_at_;
  return std::max(
      0.0, (static_cast<double>(server_micros_ - server_micros) / 1e6) + since_asked.count());
}

Status SlotFeed::Release(Member& member, Lsn position) {
  member.released = position;
  const Lsn least = std::ranges::min_element(members_, {}, &Member::released)->released;
  if (least == 0) return Status::OK();
  if (stream_) return stream_->Confirm(least);
  PARKA_ASSIGN(Connection* const database, Database());
  return database
      ->Query(fmt::format("SELECT pg_replication_slot_advance(slot_name, '{0}') FROM "
                          "pg_replication_slots WHERE slot_name = {1} AND NOT active AND "
                          "confirmed_flush_lsn < '{0}'",
                          LsnText(least), database->Literal(slot_)))
      .status();
}

}  // namespace parka::postgres
