// A connection to PostgreSQL through libpq, which its first use loads.

#pragma once

#include <arrow/util/cancel.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

struct pg_conn;

namespace parka::postgres {

/// libpq's keywords with their values. It may hold a password, so it is never shown or stored.
using Address = StringMap;

inline bool IsPostgresUri(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

Result<Address> ParseAddress(const std::string& uri);

/// A result's rows. Null is the empty text.
using Answer = std::vector<std::vector<std::string>>;

/// Every wait ends when the token is stopped. An error that another try may cure is kIo, and an
/// object in use is kConflict. Not thread-safe.
class Connection {
 public:
  enum class Kind { kQueries, kReplication };

  static Result<std::unique_ptr<Connection>> Open(const Address& address, arrow::StopToken stop,
                                                  Kind kind = Kind::kQueries);
  Connection(pg_conn* handle, arrow::StopToken stop) : handle_(handle), stop_(std::move(stop)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// As in "postgresql://host:5432/shop", without the user.
  std::string PublicName() const;
  /// As in 180001.
  int server_version() const;
  int backend() const;

  std::string Literal(std::string_view text) const;
  std::string Identifier(std::string_view name) const;

  /// The rows of the last statement that has any. After a statement that starts a copy, Receive
  /// follows.
  Result<Answer> Query(const std::string& sql);
  /// The first value, or the empty text.
  Result<std::string> Value(const std::string& sql);

  /// The copy's next message, valid until the next call. Empty if none came in time, or the copy
  /// has ended.
  Result<std::string_view> Receive(int wait_ms);
  bool is_copying() const { return is_copying_; }
  Status Send(std::string_view message);
  /// Ends a copy in both directions. Once the server has answered, it has read all that was sent.
  void EndCopy();

 private:
  Status Failure() const;
  /// False if nothing came in time.
  Result<bool> AwaitInput(int wait_ms);
  Result<Answer> TakeResults();

  pg_conn* const handle_;
  arrow::StopToken stop_;
  bool is_copying_ = false;
  char* message_ = nullptr;
};
using ConnectionPtr = std::unique_ptr<Connection>;

}  // namespace parka::postgres
