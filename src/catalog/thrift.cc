#include "catalog/thrift.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace parka {
namespace {

constexpr int64_t kThriftCall = 0x80010001;
constexpr int64_t kThriftReply = 0x80010002;
constexpr int64_t kThriftException = 0x80010003;
constexpr const char* kPlainThriftOnly =
    "Kerberos (SASL), TLS and the framed, compact and HTTP transports are not supported";

// 0 for the types of no fixed width.
size_t WidthOf(int64_t type) {
  constexpr std::array<size_t, 11> kWidths = {0, 0, 1, 1, 8, 0, 2, 0, 4, 0, 8};
  return type >= 0 && type < std::ssize(kWidths) ? kWidths[type] : 0;
}

void PutNumber(uint64_t number, size_t width, std::string& out) {
  while (width-- > 0) out += static_cast<char>(number >> (8 * width));
}

void PutThrift(const Thrift& value, std::string& out) {
  if (const size_t width = WidthOf(value.type)) return PutNumber(value.number, width, out);
  if (value.type == Thrift::kString) {
    PutNumber(value.text.size(), 4, out);
    out += value.text;
    return;
  }
  const bool is_struct = value.type == Thrift::kStruct;
  if (value.type == Thrift::kMap) PutNumber(value.key_type, 1, out);
  if (!is_struct) {
    PutNumber(value.item_type, 1, out);
    PutNumber(value.items.size() / (value.type == Thrift::kMap ? 2 : 1), 4, out);
  }
  for (const Thrift& item : value.items) {
    if (is_struct) PutNumber(item.type << 16 | (item.id & 0xffff), 3, out);
    PutThrift(item, out);
  }
  if (is_struct) PutNumber(Thrift::kStop, 1, out);
}

Status SocketError(int number) { return IoError("{}", std::generic_category().message(number)); }

}  // namespace

Thrift Thrift::Texts(std::span<const std::string> texts) {
  Thrift list{kList};
  for (const std::string& text : texts) list.items.push_back(Text(text));
  return list;
}

Thrift Thrift::Map(const StringMap& entries) {
  Thrift map{kMap};
  for (const auto& [key, value] : entries) {
    map.items.insert(map.items.end(), {Text(key), Text(value)});
  }
  return map;
}

Thrift Thrift::Struct(std::vector<Thrift> fields) {
  for (int id = 0; Thrift& field : fields) field.id = ++id;
  return {.items = std::move(fields)};
}

const Thrift& Thrift::operator[](int field) const {
  static const Thrift absent;
  const auto found = std::ranges::find(items, field, &Thrift::id);
  return type != kStruct || found == items.end() ? absent : *found;
}

Thrift& Thrift::Set(int field, Thrift value) {
  std::erase_if(items, [&](const Thrift& item) { return item.id == field; });
  items.emplace_back(std::move(value)).id = field;
  return *this;
}

std::vector<std::string> Thrift::AsTexts() const {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Thrift& item : items) texts.push_back(item.text);
  return texts;
}

StringMap Thrift::AsMap() const {
  StringMap entries;
  for (size_t i = 0; i + 1 < items.size(); i += 2) entries[items[i].text] = items[i + 1].text;
  return entries;
}

Result<std::vector<ThriftAddress>> ParseThriftUris(std::string_view uris) {
  constexpr std::string_view kScheme = "thrift://";
  std::vector<ThriftAddress> servers;
  for (std::string uri : SplitList(uris)) {
    if (uri.ends_with('/')) uri.pop_back();
    const size_t colon = uri.rfind(':');
    const int64_t port = ParseInt(uri.substr(colon + 1)).value_or(0);
    if (!uri.starts_with(kScheme) || colon <= kScheme.size() || port < 1 || port > 65535 ||
        uri.find('@') != uri.npos) {
      servers.clear();
      break;
    }
    std::string host = uri.substr(kScheme.size(), colon - kScheme.size());
    std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
    servers.push_back({std::move(host), std::to_string(port)});
  }
  // The text is not repeated, as a JDBC URL in its place may hold a password.
  if (servers.empty()) return Usage("a metastore's URI is written thrift://HOST:PORT");
  return servers;
}

void ThriftClient::Close() {
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  received_.clear();
  taken_ = 0;
}

// A server that answers is heard even after a stop, so that the last commit still gets synced.
Status ThriftClient::Await(int events, int64_t patience_ms) {
  constexpr int kStepMs = 1000;
  for (int64_t waited = 0; waited < patience_ms; waited += kStepMs) {
    pollfd wanted{socket_, static_cast<int16_t>(events)};
    const int ready = poll(&wanted, 1, kStepMs);
    if (ready > 0) return Status::OK();
    if (ready == 0) PARKA_TRY(runtime_->CheckStop());
  }
  return IoError("no answer within {} s", patience_ms / 1000);
}

Status ThriftClient::Connect(const ThriftAddress& server) {
  constexpr int64_t kPatienceMs = 5'000;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(server.host.c_str(), server.port.c_str(), &hints, &found)) {
    return IoError("{}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  Status status;
  for (const addrinfo* to = found; to != nullptr; to = to->ai_next) {
    socket_ = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error = socket_ < 0 || connect(socket_, to->ai_addr, to->ai_addrlen) != 0 ? errno : 0;
    status = error == EINPROGRESS ? Await(POLLOUT, kPatienceMs) : Status::OK();
    socklen_t size = sizeof error;
    if (error == EINPROGRESS) getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) status = SocketError(error);
    if (status.ok()) break;
    Close();
  }
  return status;
}

Result<std::string> ThriftClient::Take(size_t size) {
  constexpr size_t kChunk = 64 << 10;
  while (received_.size() - taken_ < size) {
    received_.erase(0, std::exchange(taken_, 0));
    PARKA_TRY(Await(POLLIN, patience_ms_));
    const size_t held = received_.size();
    received_.resize(held + kChunk);
    const ssize_t count = recv(socket_, received_.data() + held, kChunk, 0);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
      return IoError("the server closed the connection; {}", kPlainThriftOnly);
    }
    received_.resize(held + std::max<ssize_t>(count, 0));
  }
  return received_.substr(std::exchange(taken_, taken_ + size), size);
}

// Without a sign, which matters to no number that parka reads.
Result<int64_t> ThriftClient::TakeNumber(size_t width) {
  PARKA_ASSIGN(const std::string bytes, Take(width));
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return static_cast<int64_t>(number);
}

Result<Thrift> ThriftClient::Decode(int64_t type, int depth) {
  constexpr int kDeepest = 64;
  const size_t width = WidthOf(type);
  if (depth > kDeepest || (width == 0 && (type < Thrift::kString || type > Thrift::kList))) {
    return IoError("the answer is malformed");
  }
  Thrift value{static_cast<Thrift::Type>(type)};
  if (width > 0) {
    PARKA_ASSIGN(value.number, TakeNumber(width));
  } else if (type == Thrift::kString) {
    PARKA_ASSIGN(const int64_t size, TakeNumber(4));
    PARKA_ASSIGN(value.text, Take(size));
  } else if (type == Thrift::kStruct) {
    for (;;) {
      PARKA_ASSIGN(const int64_t field_type, TakeNumber(1));
      if (field_type == Thrift::kStop) break;
      PARKA_ASSIGN(const int64_t id, TakeNumber(2));
      PARKA_ASSIGN(value.items.emplace_back(), Decode(field_type, depth + 1));
      value.items.back().id = static_cast<int>(id);
    }
  } else {
    const bool is_map = type == Thrift::kMap;
    PARKA_ASSIGN(const std::string types, Take(is_map ? 2 : 1));
    value.key_type = static_cast<Thrift::Type>(types.front());
    value.item_type = static_cast<Thrift::Type>(types.back());
    PARKA_ASSIGN(const int64_t count, TakeNumber(4));
    for (int64_t i = 0; i < count * std::ssize(types); ++i) {
      PARKA_ASSIGN(value.items.emplace_back(),
                   Decode(i % 2 == 0 ? value.key_type : value.item_type, depth + 1));
    }
  }
  return value;
}

Result<Thrift> ThriftClient::Exchange(std::string_view request) {
  while (!request.empty()) {
    PARKA_TRY(Await(POLLOUT, patience_ms_));
    const ssize_t count = send(socket_, request.data(), request.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) return SocketError(errno);
    request.remove_prefix(std::max<ssize_t>(count, 0));
  }
  PARKA_ASSIGN(const int64_t head, TakeNumber(4));
  if (head != kThriftReply && head != kThriftException) {
    return IoError("the server does not answer in plain Thrift; {}", kPlainThriftOnly);
  }
  PARKA_TRY(Decode(Thrift::kString, 0));
  PARKA_TRY(TakeNumber(4));
  PARKA_ASSIGN(Thrift reply, Decode(Thrift::kStruct, 0));
  if (head == kThriftException) return IoError("{}", reply[1].text);
  return reply;
}

Result<Thrift> ThriftClient::Call(const std::string& method, const Thrift& arguments,
                                  int64_t patience_ms) {
  // Servers close connections that have been idle.
  if (pollfd idle{socket_, POLLIN}; socket_ >= 0 && poll(&idle, 1, 0) != 0) Close();
  Status connected;
  for (const ThriftAddress& server : servers_) {
    if (socket_ < 0) connected = Connect(server);
  }
  PARKA_TRY(Annotate(connected, "cannot connect"));
  std::string request;
  PutNumber(kThriftCall, 4, request);
  PutThrift(Thrift::Text(method), request);
  PutNumber(0, 4, request);
  PutThrift(arguments, request);
  patience_ms_ = patience_ms;
  Result<Thrift> reply = Exchange(request);
  if (!reply.ok()) Close();
  PARKA_TRY(Annotate(reply.status(), method));
  return reply;
}

}  // namespace parka
