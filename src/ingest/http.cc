#include "ingest/http.h"

#include <curl/curl.h>

#include "base/certificates.h"
#include "ingest/round.h"

namespace parka {
namespace {

constexpr size_t kHttpAttempts = 6;
constexpr int64_t kFirstBackoffMs = 500;
constexpr int64_t kLongestBackoffMs = 16'000;

int AbortIfStopped(void* runtime, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const Runtime*>(runtime)->stop.IsStopRequested() ? 1 : 0;
}

// Services quote a wrong key back.
std::string WithoutSecret(std::string text, const std::string& secret) {
  for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != text.npos; at += 3) {
    text.replace(at, secret.size(), "***");
  }
  return text;
}

}  // namespace

struct HttpClient::Reply {
  size_t max_bytes = 0;
  long status = 0;
  std::string body;
  curl_off_t retry_after_seconds = 0;

  static size_t Append(char* bytes, size_t /*size*/, size_t count, void* self) {
    auto& reply = *static_cast<Reply*>(self);
    if (reply.body.size() + count > reply.max_bytes) return 0;
    reply.body.append(bytes, count);
    return count;
  }
};

HttpClient::HttpClient(RuntimePtr runtime, Settings settings)
    : runtime_(std::move(runtime)),
      settings_(std::move(settings)),
      slots_(settings_.max_in_flight) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpClient::~HttpClient() {
  for (void* handle : idle_handles_) curl_easy_cleanup(handle);
}

void HttpClient::Secure(void* curl) const {
  const auto set_bytes = [&](CURLoption option, const std::string& bytes) {
    curl_blob blob{const_cast<char*>(bytes.data()), bytes.size(), CURL_BLOB_COPY};
    if (!bytes.empty()) curl_easy_setopt(curl, option, &blob);
  };
  const auto set_text = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) curl_easy_setopt(curl, option, text.c_str());
  };
  const TrustedCertificates system = FindTrustedCertificates();
  set_text(CURLOPT_CAINFO, system.file);
  set_text(CURLOPT_CAPATH, system.folder);
  set_bytes(CURLOPT_CAINFO_BLOB, settings_.trusted);
  set_bytes(CURLOPT_SSLCERT_BLOB, settings_.certificate);
  if (settings_.certificate.find("-----BEGIN") != std::string::npos) {
    set_bytes(CURLOPT_SSLKEY_BLOB, settings_.key.empty() ? settings_.certificate : settings_.key);
  } else if (!settings_.certificate.empty()) {
    set_text(CURLOPT_SSLCERTTYPE, "P12");
  }
  set_text(CURLOPT_KEYPASSWD, settings_.key_password);
  set_text(CURLOPT_USERPWD, settings_.basic);
  if (!settings_.checks_host_name) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
}

Status HttpClient::Send(const std::string& url, const std::string& body, Reply& reply) {
  std::unique_lock lock(mutex_);
  if (idle_handles_.empty()) idle_handles_.push_back(curl_easy_init());
  CURL* curl = idle_handles_.back();
  idle_handles_.pop_back();
  lock.unlock();

  curl_slist* headers = curl_slist_append(nullptr, "Expect:");
  if (!body.empty()) {
    headers = curl_slist_append(headers, "Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  }
  if (!settings_.secret.empty())
    headers = curl_slist_append(headers, (settings_.secret_header + settings_.secret).c_str());
  Secure(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "parka");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(settings_.timeout_ms));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Reply::Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, AbortIfStopped);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, runtime_.get());
  slots_.acquire();
  const CURLcode code = curl_easy_perform(curl);
  slots_.release();
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &reply.retry_after_seconds);
  curl_easy_reset(curl);
  curl_slist_free_all(headers);
  lock.lock();
  idle_handles_.push_back(curl);

  if (code == CURLE_OK) return Status::OK();
  PARKA_TRY(runtime_->CheckStop());
  if (code == CURLE_WRITE_ERROR)
    return Invalid("the reply is over the limit of {}", FormatBytes(reply.max_bytes));
  if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL) {
    return Usage("it is not an http:// or https:// address");
  }
  if (code == CURLE_PEER_FAILED_VERIFICATION) {
    return Invalid("{}; a private CA's certificate goes in the file that SSL_CERT_FILE names",
                   curl_easy_strerror(code));
  }
  if (code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CERTPROBLEM)
    return Invalid("{}", curl_easy_strerror(code));
  return IoError("{}", curl_easy_strerror(code));
}

Status HttpClient::Refusal(const Reply& reply) const {
  const std::string text = WithoutSecret(reply.body, settings_.secret);
  const std::string what = fmt::format("status {}: {}", reply.status,
                                       Trim(FirstUnits(AsUtf8(text.substr(0, 2000)), 300)));
  // OpenAI also answers 429 to an account without credit.
  const bool is_rate_limit = reply.status == 429 && text.find("insufficient_quota") == text.npos;
  if (is_rate_limit || reply.status == 408 || reply.status >= 500) return IoError("{}", what);
  return reply.status == 404 ? NotFound("{}", what) : Invalid("{}", what);
}

Status HttpClient::Call(const Request& request, const std::function<Status(std::string&)>& take,
                        long* last_status) {
  const size_t count = request.urls.size();
  size_t failures = 0;
  int64_t waited_ms = 0;
  int64_t backoff = kFirstBackoffMs;
  for (size_t attempt = 1;; ++attempt) {
    const std::string& url = request.urls[turn_ % count];
    Reply reply{.max_bytes = request.max_reply_bytes};
    Status status = Send(url, request.body, reply);
    if (status.ok()) status = reply.status == 200 ? take(reply.body) : Refusal(reply);
    if (last_status != nullptr) *last_status = reply.status;
    status = Annotate(status, PublicUrl(url));
    if (!Is(status, ErrorKind::kIo)) return status;
    ++turn_;
    failures += reply.status != 429;
    if (attempt % count != 0) continue;
    const int64_t told = std::min<int64_t>(reply.retry_after_seconds, INT32_MAX) * 1000;
    const int64_t wait = std::max(told, backoff / 2) +
                         static_cast<int64_t>(runtime_->host->Random() % (backoff / 2));
    waited_ms += wait;
    if (failures >= kHttpAttempts * count || waited_ms > settings_.patience_ms)
      return IoError("{}; gave up after {} attempts", status.message(), attempt);
    runtime_->Warn(fmt::format("{}; trying again in {:.1f} s", status.message(), wait / 1000.0));
    PARKA_TRY(Pause(*runtime_, wait));
    backoff = std::min(2 * backoff, kLongestBackoffMs);
  }
}

std::string PublicUrl(std::string_view url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == url.npos ? 0 : scheme + 3;
  const size_t query = std::min(url.find_first_of("?#"), url.size());
  std::string_view rest = url.substr(host, query - host);
  if (const size_t at = rest.rfind('@', rest.find('/')); at != rest.npos)
    rest.remove_prefix(at + 1);
  std::string kept;
  for (const std::string& entry : SplitList(url.substr(std::min(query + 1, url.size())), '&')) {
    if (entry.starts_with("api-version=")) kept = "?" + entry;
  }
  return fmt::format("{}{}{}", url.substr(0, host), rest, kept);
}

}  // namespace parka
