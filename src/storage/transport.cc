#include "storage/transport.h"

#include <curl/curl.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/certificates.h"
#include "base/host.h"
#include "storage/object_store.h"

namespace parka {
namespace {

thread_local RequestWatch* current_watch = nullptr;

// curl calls this about once a second even while it waits.
int OnTransferProgress(void*, curl_off_t, curl_off_t received, curl_off_t, curl_off_t uploaded) {
  return current_watch != nullptr && current_watch->ShouldGiveUp(received + uploaded) ? 1 : 0;
}

size_t OnBodyBytes(char* bytes, size_t /*size*/, size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, count);
  return count;
}

// A handle keeps its connections. A forked child must not use its parent's.
std::shared_ptr<CURL> BorrowHandle() {
  static std::mutex mutex;
  static auto* const idle = [] {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return new std::map<pid_t, std::vector<CURL*>>;
  }();
  const std::scoped_lock guard(mutex);
  std::vector<CURL*>& own = (*idle)[getpid()];
  if (own.empty()) own.push_back(curl_easy_init());
  CURL* const handle = own.back();
  own.pop_back();
  return {handle, [&own](CURL* used) {
            curl_easy_reset(used);
            const std::scoped_lock returning(mutex);
            own.push_back(used);
          }};
}

// A signature in the query is a secret.
std::string_view ServerOf(std::string_view url) {
  return url.substr(0, url.find_first_of("/?", url.find("//") + 2));
}

}  // namespace

RequestWatch::RequestWatch(arrow::StopToken stop)
    : stop_(std::move(stop)), moved_ms_(SystemHost()->NowMs()) {
  current_watch = this;
}

RequestWatch::~RequestWatch() { current_watch = nullptr; }

void RequestWatch::Attach(void* curl) {
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnTransferProgress);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  // By default curl makes several system calls for each 16 KiB that it receives, or 64 KiB it
  // sends.
  constexpr long kBufferBytes = 256 << 10;
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
}

bool RequestWatch::ShouldGiveUp(int64_t bytes) {
  constexpr int64_t kPatienceMs = 900;
  const int64_t now = SystemHost()->NowMs();
  if (std::exchange(bytes_, bytes) != bytes) moved_ms_ = now;
  return stop_.IsStopRequested() && now - moved_ms_ >= kPatienceMs;
}

Result<WebReply> Exchange(const WebRequest& request) {
  // An empty value keeps curl from adding a header of its own, which no signature would cover.
  StringMap headers = {{"content-type", ""}, {"expect", ""}};
  for (const auto& [name, value] : request.headers) headers[ToLower(name)] = value;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    const std::string line = fmt::format("{}:{}{}", name, value.empty() ? "" : " ", value);
    if (line.find_first_of("\r\n") != std::string::npos) {
      return Invalid("the header {} would hold a line break", name);
    }
    lines.reset(curl_slist_append(lines.release(), line.c_str()));
  }

  WebReply reply;
  const auto handle = BorrowHandle();
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  static const auto* const trusted = new TrustedCertificates(FindTrustedCertificates());
  if (!trusted->file.empty()) set(CURLOPT_CAINFO, trusted->file.c_str());
  if (!trusted->folder.empty()) set(CURLOPT_CAPATH, trusted->folder.c_str());
  if (request.avoids_proxy) set(CURLOPT_PROXY, "");
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_HTTPHEADER, lines.get());
  set(CURLOPT_USERAGENT, "parka");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMs);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallTimeoutMs / 1000);
  set(CURLOPT_WRITEFUNCTION, OnBodyBytes);
  set(CURLOPT_WRITEDATA, &reply.body);
  RequestWatch::Attach(handle.get());
  if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK) {
    const Status silence = NoAnswer(ServerOf(request.url), curl_easy_strerror(code));
    const bool lasts = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT ||
                       code == CURLE_SSL_CACERT_BADFILE || code == CURLE_UNSUPPORTED_PROTOCOL;
    return lasts ? StoreError(Setback::kFinal, silence.message()) : silence;
  }
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(handle.get(), CURLH_HEADER, -1, header)) != nullptr) {
    reply.headers[ToLower(header->name)] = header->value;
  }
  return reply;
}

std::string UrlEncoded(std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, std::string(text).c_str(), 0), curl_free);
  return escaped.get();
}

Status CheckEndpoint(std::string_view variable, std::string_view url) {
  if (url.starts_with("http://") || url.starts_with("https://")) return Status::OK();
  return Invalid("{} must start with http:// or https://", variable);
}

}  // namespace parka
