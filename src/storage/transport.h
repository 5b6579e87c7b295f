// HTTP for the object stores. A stalled request is given up once its caller has asked to stop; the
// SDKs look for that only while bytes move.

#pragma once

#include <arrow/util/cancel.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace parka {

inline constexpr long kConnectTimeoutMs = 5'000;
inline constexpr long kStallTimeoutMs = 30'000;

/// While it lasts, this thread's requests end when nothing moves for a second after a stop.
class RequestWatch {
 public:
  explicit RequestWatch(arrow::StopToken stop);
  ~RequestWatch();
  RequestWatch(const RequestWatch&) = delete;
  RequestWatch& operator=(const RequestWatch&) = delete;

  /// Makes a curl handle heed the watch of the thread that uses it.
  static void Attach(void* curl);
  /// Takes the count of bytes that have moved so far.
  bool ShouldGiveUp(int64_t bytes);

 private:
  const arrow::StopToken stop_;
  int64_t bytes_ = 0;
  int64_t moved_ms_;
};

struct WebRequest {
  std::string method;
  std::string url;
  StringMap headers;
  std::string_view body;
  bool avoids_proxy = false;
};

struct WebReply {
  int status = 0;
  StringMap headers;  ///< Names are in lower case.
  std::string body;
};

/// Sends a request once, on one of the process's connections, and follows no redirect. Fails only
/// where there is no answer, with a Setback and without the URL's path or query.
Result<WebReply> Exchange(const WebRequest& request);

/// For a segment of a path, or a value in a query.
std::string UrlEncoded(std::string_view text);

/// Refuses the value of `variable` unless it is an HTTP or HTTPS address.
Status CheckEndpoint(std::string_view variable, std::string_view url);

}  // namespace parka
