#include "ingest/postgres/log_stream.h"

#include <algorithm>
#include <charconv>

#include "base/big_endian.h"
#include "ingest/postgres/table_copy.h"

namespace parka::postgres {
namespace {

// Takes a message's fields in turn. Past its end, they are empty and `status` says so.
class MessageFields {
 public:
  explicit MessageFields(std::string_view message) : rest_(message) {}

  std::string_view Bytes(size_t size) {
    is_short_ |= size > rest_.size();
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  template <typename T>
  T Number() {
    const std::string_view bytes = Bytes(sizeof(T));
    return is_short_ ? T() : LoadBigEndian<T>(bytes.data());
  }
  char Letter() { return static_cast<char>(Number<uint8_t>()); }
  std::string_view Name() {
    const std::string_view name = Bytes(rest_.find('\0'));
    Letter();
    return name;
  }
  std::string_view rest() const { return rest_; }
  Status status() const {
    return is_short_ ? Corrupt("PostgreSQL sent a message that is cut short") : Status::OK();
  }

 private:
  std::string_view rest_;
  bool is_short_ = false;
};

Status ParseTuple(MessageFields& message, size_t fields, std::vector<Cell>& cells,
                  std::vector<int>& unsent) {
  if (message.Number<uint16_t>() != fields)
    return Corrupt("PostgreSQL sent a row that lacks its relation's columns");
  cells.resize(fields);
  unsent.clear();
  for (int field = 0; field < std::ssize(cells); ++field) {
    const char kind = message.Letter();
    if (kind == 't') cells[field] = message.Bytes(message.Number<uint32_t>());
    if (kind == 'u') unsent.push_back(field);
  }
  return message.status();
}

}  // namespace

std::string LsnText(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32, lsn & UINT32_MAX); }

std::optional<Lsn> ParseLsn(std::string_view text) {
  uint32_t high = 0;
  uint32_t low = 0;
  const auto first = std::from_chars(text.begin(), text.end(), high, 16);
  if (first.ec != std::errc() || first.ptr == text.end() || *first.ptr != '/') return std::nullopt;
  const auto second = std::from_chars(first.ptr + 1, text.end(), low, 16);
  if (second.ec != std::errc() || second.ptr != text.end()) return std::nullopt;
  return Lsn{high} << 32 | low;
}

Status Change::Parse(std::string_view message, size_t fields) {
  MessageFields parts(message);
  kind = static_cast<Kind>(parts.Letter());
  before.clear();
  after.clear();
  if (kind == Kind::kTruncate) return Status::OK();
  parts.Number<uint32_t>();
  if (parts.Letter() != 'N') {
    PARKA_TRY(ParseTuple(parts, fields, before, unsent));
    if (kind == Kind::kDelete) return Status::OK();
    parts.Letter();
  }
  return ParseTuple(parts, fields, after, unsent);
}

class LogStream::Reading {
 public:
  Reading(LogStream& stream, const RuntimePtr& runtime)
      : stream_(stream), runtime_(*runtime), stretch_{.begin = stream.at_} {
    stretch_.changes =
        std::make_shared<RowBuffer>(runtime, arrow::schema({{"commit", arrow::uint64()},
                                                            {"layout", arrow::int32()},
                                                            {"message", arrow::binary()}}));
  }

  Result<Stretch> Run(Lsn target, int64_t most_bytes) {
    constexpr int kWaitMs = 20;
    constexpr int kPageBytes = 8192;
    Connection& connection = *stream_.connection_;
    while (is_in_transaction_ || (stream_.at_ < target && bytes_ < most_bytes)) {
      PARKA_ASSIGN(const std::string_view message, connection.Receive(kWaitMs));
      if (!connection.is_copying()) return IoError("PostgreSQL has ended the replication");
      if (!message.empty()) {
        PARKA_TRY(Take(MessageFields(message)));
        continue;
      }
      // A log that is flushed to the end of a page may end within a record, which is no commit.
      if (!is_in_transaction_ && target % kPageBytes == 0 && replies_in_place_ > 25) break;
      if (!std::exchange(awaits_reply_, true)) PARKA_TRY(stream_.SendStatus(true));
    }
    PARKA_TRY(stretch_.changes->Seal());
    stretch_.end = stream_.at_;
    return std::move(stretch_);
  }

 private:
  Status Take(MessageFields message) {
    const char kind = message.Letter();
    const auto lsn = message.Number<Lsn>();
    if (kind == 'k') {
      awaits_reply_ = false;
      replies_in_place_ = std::exchange(last_reply_, lsn) == lsn ? replies_in_place_ + 1 : 0;
      if (!is_in_transaction_) stream_.at_ = std::max(stream_.at_, lsn);
      message.Number<int64_t>();
      return message.Letter() != 0 ? stream_.SendStatus(false) : message.status();
    }
    message.Bytes(16);
    PARKA_TRY(TakeOutput(message));
    return message.status();
  }

  Status TakeOutput(MessageFields& message) {
    const std::string_view whole = message.rest();
    switch (message.Letter()) {
      case 'B':
        is_in_transaction_ = true;
        commit_ = message.Number<Lsn>();
        commit_time_ = message.Number<int64_t>() + kEpochMicros;
        return Status::OK();
      case 'C':
        is_in_transaction_ = false;
        message.Bytes(9);
        stream_.at_ = std::max(stream_.at_, message.Number<Lsn>());
        return Status::OK();
      case 'R':
        TakeLayout(message);
        return Status::OK();
      case 'I':
      case 'U':
      case 'D':
        return Keep(message.Number<uint32_t>(), whole);
      case 'T': {
        const auto relations = message.Number<uint32_t>();
        message.Letter();
        for (uint32_t i = 0; i < relations; ++i) PARKA_TRY(Keep(message.Number<uint32_t>(), "T"));
        return Status::OK();
      }
      case 'O':
      case 'Y':
        return Status::OK();
      default:
        return Corrupt("PostgreSQL sent a message of an unknown kind");
    }
  }

  void TakeLayout(MessageFields& message) {
    Layout layout{.relation = message.Number<uint32_t>()};
    message.Name();
    message.Name();
    message.Letter();
    layout.fields.resize(message.Number<uint16_t>());
    for (Layout::Field& field : layout.fields) {
      field.identifies = (message.Letter() & 1) != 0;
      field.name = message.Name();
      field.type_id = message.Number<uint32_t>();
      message.Number<int32_t>();
    }
    layout_numbers_.erase(layout.relation);
    stream_.layouts_[layout.relation] = std::make_shared<Layout>(layout);
  }

  Status Keep(uint32_t relation, std::string_view message) {
    const auto [number, is_new] = layout_numbers_.try_emplace(relation, stretch_.layouts.size());
    if (is_new) stretch_.layouts.push_back(stream_.layouts_[relation]);
    if (!stretch_.layouts[number->second])
      return Corrupt("PostgreSQL sent a change before its relation");
    stretch_.by_relation.try_emplace(relation, commit_, commit_time_).first->second.last = commit_;
    PARKA_TRY(AppendRecord(stretch_.changes->open_rows(), commit_, number->second, message));
    bytes_ += std::ssize(message) + 16;
    if (bytes_ - sealed_bytes_ < batch_bytes_) return Status::OK();
    sealed_bytes_ = bytes_;
    return stretch_.changes->Seal();
  }

  LogStream& stream_;
  const Runtime& runtime_;
  const int64_t batch_bytes_ = BatchBytes(runtime_);
  Stretch stretch_;
  std::map<uint32_t, int32_t> layout_numbers_;
  bool is_in_transaction_ = false;
  Lsn commit_ = 0;
  int64_t commit_time_ = 0;
  int64_t bytes_ = 0;
  int64_t sealed_bytes_ = 0;
  bool awaits_reply_ = false;
  Lsn last_reply_ = 0;
  int replies_in_place_ = 0;
};

Result<std::unique_ptr<LogStream>> LogStream::Start(const Address& address, const std::string& slot,
                                                    Lsn from, const arrow::StopToken& stop) {
  PARKA_ASSIGN(ConnectionPtr connection,
               Connection::Open(address, stop, Connection::Kind::kReplication));
  const std::string name = connection->Identifier(slot);
  PARKA_TRY(connection->Query(
      fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                  name, LsnText(from), connection->Literal(name))));
  return std::make_unique<LogStream>(std::move(connection), from);
}

Result<Stretch> LogStream::Read(Lsn target, int64_t most_bytes, const RuntimePtr& runtime) {
  return Reading(*this, runtime).Run(target, most_bytes);
}

Status LogStream::Confirm(Lsn lsn) {
  lsn = std::min(lsn, at_);
  if (lsn <= confirmed_) return Status::OK();
  confirmed_ = lsn;
  return SendStatus(false);
}

Status LogStream::SendStatus(bool wants_reply) {
  // What has been received, flushed and applied, and a clock that may be left out.
  std::string status = "r";
  for (const Lsn field : {at_, confirmed_, confirmed_, Lsn{0}}) AppendBigEndian<Lsn>(field, status);
  status += static_cast<char>(wants_reply);
  return connection_->Send(status);
}

}  // namespace parka::postgres
