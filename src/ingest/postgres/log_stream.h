// A slot's log, read through the replication protocol and pgoutput in stretches of whole
// transactions.

#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ingest/postgres/columns.h"
#include "ingest/postgres/connection.h"
#include "ingest/rows.h"

namespace parka::postgres {

/// A place in the log. As a position, it follows the transactions that committed before it.
using Lsn = uint64_t;

/// As in "16/B374D848".
std::string LsnText(Lsn lsn);
std::optional<Lsn> ParseLsn(std::string_view text);

/// A relation's columns, as the changes that follow have them.
struct Layout {
  struct Field {
    std::string name;
    uint32_t type_id = 0;
    bool identifies = false;
  };

  uint32_t relation = 0;
  std::vector<Field> fields;
};

/// One change. Its cells go by the fields of its layout.
struct Change {
  enum class Kind : char { kInsert = 'I', kUpdate = 'U', kDelete = 'D', kTruncate = 'T' };

  Kind kind = Kind::kInsert;
  /// Empty, unless it is a delete, the key has changed or the replica identity is FULL.
  std::vector<Cell> before;
  std::vector<Cell> after;
  /// The fields that `after` leaves out, since they are large and have not changed.
  std::vector<int> unsent;

  Status Parse(std::string_view message, size_t fields);
};

/// The transactions that committed from `begin` up to `end`.
struct Stretch {
  struct Activity {
    /// Where its last transaction committed, and when its first did, in the server's microseconds.
    Lsn last = 0;
    int64_t first_time = 0;
  };
  /// The columns of `changes`: where the transaction committed, the layout's number, the message.
  enum ChangeColumn { kCommit, kLayout, kMessage };

  Lsn begin = 0;
  Lsn end = 0;
  std::vector<std::shared_ptr<const Layout>> layouts;
  std::map<uint32_t, Activity> by_relation;
  RowBufferPtr changes;
};

class LogStream {
 public:
  /// `from` is where the slot stands. The publication has the slot's name.
  static Result<std::unique_ptr<LogStream>> Start(const Address& address, const std::string& slot,
                                                  Lsn from, const arrow::StopToken& stop);
  LogStream(ConnectionPtr connection, Lsn from) : connection_(std::move(connection)), at_(from) {}
  ~LogStream() { connection_->EndCopy(); }

  /// Goes on to `target`, or to the end of the transaction that passes `most_bytes`. After an
  /// error the stream is of no use.
  Result<Stretch> Read(Lsn target, int64_t most_bytes, const RuntimePtr& runtime);
  /// Lets the server forget the log before `lsn`.
  Status Confirm(Lsn lsn);

 private:
  class Reading;

  Status SendStatus(bool wants_reply);

  const ConnectionPtr connection_;
  Lsn at_;
  Lsn confirmed_ = 0;
  std::map<uint32_t, std::shared_ptr<const Layout>> layouts_;
};

}  // namespace parka::postgres
