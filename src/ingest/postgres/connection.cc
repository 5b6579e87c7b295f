#include "ingest/postgres/connection.h"

#include <fmt/ranges.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "ingest/shared_library.h"

namespace parka::postgres {
namespace {

constexpr int kStopPollMs = 50;

// Values must be spelt in one way, whatever the role's settings. A policy that would hide rows
// becomes an error, and the server notices a client that has vanished.
constexpr const char* kSessionSettings =
    "SELECT pg_catalog.set_config(name, wanted, false) FROM pg_catalog.pg_settings JOIN (VALUES "
    "('DateStyle', 'ISO'), ('IntervalStyle', 'iso_8601'), ('TimeZone', 'UTC'), "
    "('extra_float_digits', '3'), ('bytea_output', 'hex'), ('array_nulls', 'on'), "
    "('row_security', 'off'), ('statement_timeout', '0'), ('lock_timeout', '0'), "
    "('transaction_timeout', '0'), ('idle_session_timeout', '0'), ('jit', 'off'), "
    "('idle_in_transaction_session_timeout', '0'), ('wal_sender_timeout', '0'), "
    "('default_transaction_isolation', 'read committed'), ('tcp_keepalives_idle', '30'), "
    "('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')) own (name, wanted) "
    "USING (name) WHERE context = 'user'";

SharedLibrary& Libpq() {
  static SharedLibrary library("libpq.so.5", "reading from PostgreSQL");
  return library;
}

// The function PQNAME, which is looked up once. Every libpq.so.5 has those used here.
#define PQ(name)                                                                \
  ([] {                                                                         \
    static auto* const function = Libpq().Find<decltype(PQ##name)>("PQ" #name); \
    return function;                                                            \
  }())

std::string OneLine(const char* text) {
  return fmt::format("{}", fmt::join(SplitList(text == nullptr ? "" : text, '\n'), " "));
}

Status FailureOf(const PGresult* result) {
  const std::string state = OneLine(PQ(resultErrorField)(result, PG_DIAG_SQLSTATE));
  if (state.empty()) return IoError("PostgreSQL: {}", OneLine(PQ(resultErrorMessage)(result)));
  std::string message = "PostgreSQL:";
  for (const char field : {PG_DIAG_MESSAGE_PRIMARY, PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    const std::string part = OneLine(PQ(resultErrorField)(result, field));
    if (!part.empty()) message += (field == PG_DIAG_MESSAGE_PRIMARY ? " " : "; ") + part;
  }
  if (state == "55006") return Conflict("{}", message);
  // A broken connection, a deadlock, or a server that is going down.
  const bool passes = state.starts_with("08") || state.starts_with("40") || state.starts_with("57");
  return passes ? IoError("{}", message) : Invalid("{}", message);
}

std::string TakeText(char* text) {
  std::string own = text == nullptr ? "" : text;
  PQ(freemem)(text);
  return own;
}

}  // namespace

Result<Address> ParseAddress(const std::string& uri) {
  PARKA_TRY(Libpq().status());
  // libpq's own message would quote the password.
  const Status malformed = Usage(
      "the source is not of the form postgresql://USER@HOST:PORT/DATABASE?KEYWORD=VALUE; "
      "percent-encode any other @, / or % in it");
  PQconninfoOption* options = PQ(conninfoParse)(uri.c_str(), nullptr);
  if (options == nullptr) return malformed;
  Address address;
  for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) address[option->keyword] = option->val;
  }
  PQ(conninfoFree)(options);
  // A password with @ or / ends up in these, which errors show.
  if (Lookup(address, "host").find('@') != std::string::npos ||
      Lookup(address, "dbname").find('@') != std::string::npos ||
      Lookup(address, "port").find_first_not_of("0123456789,") != std::string::npos) {
    return malformed;
  }
  return address;
}

Result<ConnectionPtr> Connection::Open(const Address& address, arrow::StopToken stop, Kind kind) {
  PARKA_TRY(Libpq().status());
  Address all = address;
  all["client_encoding"] = "UTF8";
  all["replication"] = kind == Kind::kReplication ? "database" : "false";
  all.insert({{"fallback_application_name", "parka"},
              {"keepalives_idle", "30"},
              {"keepalives_interval", "10"},
              {"keepalives_count", "3"},
              {"tcp_user_timeout", "60000"}});
  if (EnvironmentText("PGCONNECT_TIMEOUT").empty()) all.emplace("connect_timeout", "10");
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : all) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  PGconn* handle = PQ(connectdbParams)(keywords.data(), values.data(), 0);
  auto connection = std::make_unique<Connection>(handle, std::move(stop));
  if (PQ(status)(handle) != CONNECTION_OK) return connection->Failure();
  PQ(setNoticeProcessor)(handle, [](void*, const char*) {}, nullptr);
  PARKA_TRY(connection->Query(kSessionSettings));
  return connection;
}

Connection::~Connection() {
  PQ(freemem)(message_);
  PQ(finish)(handle_);
}

std::string Connection::PublicName() const {
  std::string host = OneLine(PQ(host)(handle_));
  if (host.starts_with('/')) host = "localhost";
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  return fmt::format("postgresql://{}:{}/{}", host, OneLine(PQ(port)(handle_)),
                     OneLine(PQ(db)(handle_)));
}

int Connection::server_version() const { return PQ(serverVersion)(handle_); }
int Connection::backend() const { return PQ(backendPID)(handle_); }

std::string Connection::Literal(std::string_view text) const {
  return TakeText(PQ(escapeLiteral)(handle_, text.data(), text.size()));
}

std::string Connection::Identifier(std::string_view name) const {
  return TakeText(PQ(escapeIdentifier)(handle_, name.data(), name.size()));
}

Status Connection::Failure() const {
  return IoError("PostgreSQL: {}", OneLine(PQ(errorMessage)(handle_)));
}

Result<bool> Connection::AwaitInput(int wait_ms) {
  if (stop_.IsStopRequested()) return Cancelled("interrupted");
  pollfd socket{.fd = PQ(socket)(handle_), .events = POLLIN};
  if (socket.fd < 0) return Failure();
  const bool has_input = poll(&socket, 1, wait_ms) > 0;
  // The rest of a large TLS record may wait in OpenSSL, where poll does not see it.
  if (PQ(consumeInput)(handle_) == 0) return Failure();
  return has_input;
}

Result<Answer> Connection::TakeResults() {
  Answer answer;
  Status status;
  while (true) {
    while (PQ(isBusy)(handle_) != 0) {
      // The server's last words say more than that it has gone.
      if (const Status waited = AwaitInput(kStopPollMs).status(); !waited.ok())
        return status & waited;
    }
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQ(getResult)(handle_), PQ(clear));
    if (!result) break;
    const ExecStatusType kind = PQ(resultStatus)(result.get());
    is_copying_ = kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH || kind == PGRES_COPY_IN;
    if (is_copying_) break;
    if (kind == PGRES_FATAL_ERROR || kind == PGRES_BAD_RESPONSE) status &= FailureOf(result.get());
    if (kind != PGRES_TUPLES_OK) continue;
    answer.assign(PQ(ntuples)(result.get()), {});
    for (int row = 0; row < std::ssize(answer); ++row) {
      for (int column = 0; column < PQ(nfields)(result.get()); ++column)
        answer[row].emplace_back(PQ(getvalue)(result.get(), row, column));
    }
  }
  PARKA_TRY(status);
  return answer;
}

Result<Answer> Connection::Query(const std::string& sql) {
  if (PQ(sendQuery)(handle_, sql.c_str()) == 0) return Failure();
  return TakeResults();
}

Result<std::string> Connection::Value(const std::string& sql) {
  PARKA_ASSIGN(const Answer answer, Query(sql));
  return answer.empty() ? "" : answer[0][0];
}

Result<std::string_view> Connection::Receive(int wait_ms) {
  PQ(freemem)(std::exchange(message_, nullptr));
  while (true) {
    const int size = PQ(getCopyData)(handle_, &message_, 1);
    if (size > 0) return std::string_view(message_, size);
    if (size < -1) return Failure();
    if (size == -1) {
      PARKA_TRY(TakeResults());
      is_copying_ = false;
      return std::string_view();
    }
    PARKA_ASSIGN(const bool has_input, AwaitInput(wait_ms));
    if (!has_input) return std::string_view();
  }
}

Status Connection::Send(std::string_view message) {
  const bool is_sent =
      PQ(putCopyData)(handle_, message.data(), static_cast<int>(message.size())) == 1 &&
      PQ(flush)(handle_) == 0;
  return is_sent ? Status::OK() : Failure();
}

void Connection::EndCopy() {
  if (!is_copying_ || PQ(putCopyEnd)(handle_, nullptr) != 1) return;
  stop_ = arrow::StopToken::Unstoppable();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (std::chrono::steady_clock::now() < deadline) {
    PQ(freemem)(std::exchange(message_, nullptr));
    const int size = PQ(getCopyData)(handle_, &message_, 1);
    if (size == -1 && PQ(isBusy)(handle_) == 0) return;
    if (size < -1 || (size <= 0 && !AwaitInput(kStopPollMs).ok())) return;
  }
}

#undef PQ

}  // namespace parka::postgres
