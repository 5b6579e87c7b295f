// The HTTP client for embedding services and schema registries.

#pragma once

#include <mutex>
#include <semaphore>
#include <string>
#include <vector>

#include "base/runtime.h"

namespace parka {

/// Calls one service, keeping connections open. Thread-safe.
class HttpClient {
 public:
  struct Settings {
    /// A key or token, and the start of the header that carries it.
    std::string secret;
    std::string secret_header = "Authorization: Bearer ";
    /// "user:password".
    std::string basic;
    /// PEM. Empty: the system's.
    std::string trusted;
    /// The client's own: PEM, or without a key, also PKCS #12.
    std::string certificate;
    std::string key;
    std::string key_password;
    bool checks_host_name = true;
    int64_t timeout_ms = 30'000;
    /// How long one call waits for a rate limit to pass.
    int64_t patience_ms = 900'000;
    int max_in_flight = 1;
  };

  struct Request {
    /// Of the same service. The next is tried when one is down.
    std::vector<std::string> urls;
    /// JSON to POST, or empty to GET.
    std::string body;
    /// Once it is decompressed.
    size_t max_reply_bytes = 0;
  };

  HttpClient(RuntimePtr runtime, Settings settings);
  ~HttpClient();

  /// Hands a reply of status 200 to `take`. Tries again, with backoff, after 408, 429, 5xx, a
  /// broken connection, or kIo from `take`. 404 is kNotFound. No error holds a credential.
  /// `status` gets that of the last reply.
  Status Call(const Request& request, const std::function<Status(std::string& reply)>& take,
              long* status = nullptr);

 private:
  struct Reply;
  void Secure(void* curl) const;
  Status Send(const std::string& url, const std::string& body, Reply& reply);
  Status Refusal(const Reply& reply) const;

  const RuntimePtr runtime_;
  const Settings settings_;
  std::counting_semaphore<> slots_;
  /// Counts on whenever an address fails.
  std::atomic<size_t> turn_ = 0;
  std::mutex mutex_;
  std::vector<void*> idle_handles_;
};

/// Without the user, password and query, which may be secret. Azure's `api-version` stays.
std::string PublicUrl(std::string_view url);

}  // namespace parka
