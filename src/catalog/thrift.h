// Calls in Thrift's binary protocol. Values are trees without a schema, so that the fields which
// parka does not know survive a round trip. libthrift's headers would need Boost.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/runtime.h"
#include "base/text.h"

namespace parka {

struct Thrift {
  enum Type : uint8_t {
    kStop = 0,
    kBool = 2,
    kByte = 3,
    kDouble = 4,
    kI16 = 6,
    kI32 = 8,
    kI64 = 10,
    kString = 11,
    kStruct = 12,
    kMap = 13,
    kSet = 14,
    kList = 15,
  };

  Type type = kStruct;
  /// Of any fixed width. A double keeps its bits.
  int64_t number = 0;
  std::string text;
  /// A struct's fields, a list's items, or a map's keys and values in turn.
  std::vector<Thrift> items;
  Type key_type = kString;
  Type item_type = kString;
  /// Its number as a field.
  int id = 0;

  static Thrift Bool(bool value) { return {kBool, value ? 1 : 0}; }
  static Thrift Text(std::string text) { return {kString, 0, std::move(text)}; }
  static Thrift Texts(std::span<const std::string> texts);
  static Thrift Map(const StringMap& entries);
  static Thrift Structs(std::vector<Thrift> items) {
    return {.type = kList, .items = std::move(items), .item_type = kStruct};
  }
  /// With fields numbered from 1.
  static Thrift Struct(std::vector<Thrift> fields);

  /// A field that is absent reads as empty.
  const Thrift& operator[](int field) const;
  Thrift& Set(int field, Thrift value);
  std::vector<std::string> AsTexts() const;
  StringMap AsMap() const;
};

struct ThriftAddress {
  std::string host;
  std::string port;
};

/// "thrift://HOST:PORT", or several with commas between them.
Result<std::vector<ThriftAddress>> ParseThriftUris(std::string_view uris);

/// One connection, to the first of the servers that accepts it.
class ThriftClient {
 public:
  ThriftClient(std::vector<ThriftAddress> servers, RuntimePtr runtime)
      : servers_(std::move(servers)), runtime_(std::move(runtime)) {}
  ~ThriftClient() { Close(); }
  ThriftClient(const ThriftClient&) = delete;
  ThriftClient& operator=(const ThriftClient&) = delete;

  /// The reply has the result as field 0, or a declared exception as a later one.
  Result<Thrift> Call(const std::string& method, const Thrift& arguments, int64_t patience_ms);

 private:
  Status Connect(const ThriftAddress& server);
  void Close();
  Status Await(int events, int64_t patience_ms);
  Result<Thrift> Exchange(std::string_view request);
  Result<std::string> Take(size_t size);
  Result<int64_t> TakeNumber(size_t width);
  Result<Thrift> Decode(int64_t type, int depth);

  const std::vector<ThriftAddress> servers_;
  const RuntimePtr runtime_;
  int socket_ = -1;
  int64_t patience_ms_ = 0;
  std::string received_;
  size_t taken_ = 0;
};

}  // namespace parka
