#include <curl/curl.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "storage/google_credentials.h"
#include "storage/object_store.h"
#include "storage/transport.h"

namespace parka {
namespace {

using nlohmann::json;

constexpr StorageTraits kGcsTraits = {
    .stored_prefix = "gs://", .has_slow_requests = true, .may_land_late = true};
constexpr const char* kGcsWriteIdKey = "parka-write";

int64_t MillisOfRfc3339(const std::string& text) {
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) return 0;
  std::string fraction;
  if (*rest == '.') {
    for (++rest; IsAsciiDigit(*rest); ++rest) fraction += *rest;
  }
  fraction.resize(3, '0');
  strptime(rest, "%z", &time);
  const int64_t offset = time.tm_gmtoff;
  return (timegm(&time) - offset) * 1000 + ParseInt(fraction).value_or(0);
}

StoredObject GcsObjectOf(const json& item) {
  return {.key = item.at("name"),
          .size = std::stoll(item.value("size", "0")),
          .modified_ms = MillisOfRfc3339(item.at("updated")),
          .version = item.at("generation"),
          .write_id = item.value("metadata", json::object()).value(kGcsWriteIdKey, ""),
          .md5 = item.value("md5Hash", "")};
}

ObjectPage GcsPageOf(const json& listing) {
  ObjectPage page{.prefixes = listing.value("prefixes", std::vector<std::string>()),
                  .next = listing.value("nextPageToken", "")};
  for (const json& item : listing.value("items", json::array())) {
    page.objects.push_back(GcsObjectOf(item));
  }
  return page;
}

std::string GcsMessageOf(const json& answer) { return answer.at("error").at("message"); }

template <typename T>
Result<T> Decoded(const WebReply& reply, T (*decode)(const json&)) {
  try {
    return decode(json::parse(reply.body));
  } catch (const std::exception&) {
    return IoError("the answer is not that of Cloud Storage's JSON API");
  }
}

// Speaks the JSON API. conda-forge has no headers for the build of Google's SDK that Arrow needs.
class GcsStore final : public ObjectStore {
 public:
  GcsStore(const std::string& name, const std::string& endpoint,
           std::optional<GoogleCredentials> credentials)
      : ObjectStore({.uri = "gs://" + name,
                     .traits = &kGcsTraits,
                     .imitation = credentials ? "" : endpoint,
                     .unused_version = "1",
                     .last_part_completes = true}),
        name_(name),
        objects_(fmt::format("{}/storage/v1/b/{}/o", endpoint, name)),
        downloads_(fmt::format("{}/download/storage/v1/b/{}/o", endpoint, name)),
        uploads_(fmt::format("{}/upload/storage/v1/b/{}/o", endpoint, name)),
        credentials_(std::move(credentials)) {}

  Result<StoredObject> Head(const std::string& key) override {
    PARKA_ASSIGN(const WebReply reply, Send({"GET", objects_ + "/" + UrlEncoded(key)}));
    return Decoded(reply, GcsObjectOf);
  }

  Result<VersionedFile> Get(const std::string& key) override {
    PARKA_ASSIGN(WebReply reply, Download(key, {}));
    VersionedFile file{std::move(reply.body), reply.headers["x-goog-generation"],
                       curl_getdate(reply.headers["last-modified"].c_str(), nullptr) * 1000};
    if (file.modified_ms > 0) return file;
    // The API does not promise that header.
    PARKA_ASSIGN(const StoredObject object, Head(key));
    file.modified_ms = object.modified_ms;
    return file;
  }

  Result<StoredObject> GetRange(const std::string& key, const ObjectRange& range) override {
    const int64_t last = range.offset + range.length - 1;
    PARKA_ASSIGN(WebReply reply,
                 Download(key, {{"range", fmt::format("bytes={}-{}", range.offset, last)}}));
    reply.body.copy(reinterpret_cast<char*>(range.out), range.length);
    return StoredObject{.size = std::ssize(reply.body),
                        .version = reply.headers["x-goog-generation"]};
  }

  Result<ObjectPage> List(const ObjectQuery& query) override {
    std::string url = fmt::format(
        "{}?prefix={}&maxResults={}&prettyPrint=false&fields={}", objects_,
        UrlEncoded(query.prefix), query.limit,
        UrlEncoded("items(name,size,updated,generation,md5Hash),prefixes,nextPageToken"));
    if (!query.recursive) url += "&delimiter=%2F";
    if (!query.after.empty()) url += "&pageToken=" + UrlEncoded(query.after);
    const auto reply = Send({"GET", url});
    if (SetbackOf(reply.status()) == Setback::kMissing) return NoBucket();
    PARKA_TRY(reply.status());
    return Decoded(*reply, GcsPageOf);
  }

  Result<std::string> Put(const ObjectWrite& write, std::string_view content) override {
    const std::string body = fmt::format(
        "--{0}\r\nContent-Type: application/json\r\n\r\n{1}\r\n"
        "--{0}\r\nContent-Type: application/octet-stream\r\n\r\n{2}\r\n--{0}--\r\n",
        write.write_id, Resource(write), content);
    const auto reply = Send({"POST",
                             UploadUrl(write, "multipart"),
                             {{"content-type", "multipart/related; boundary=" + write.write_id}},
                             body});
    // While others keep the object busy, every attempt could come too soon to learn that it lost.
    if (SetbackOf(reply.status()) == Setback::kTooSoon && (write.if_absent || write.if_version)) {
      const auto now = Head(write.key);
      if (now.ok() && now->version != write.if_version) return StoreError(Setback::kCondition, "");
    }
    PARKA_TRY(reply.status());
    PARKA_ASSIGN(const StoredObject object, Decoded(*reply, GcsObjectOf));
    return object.version;
  }

  Status Delete(const std::string& key, const std::optional<std::string>& if_version) override {
    std::string url = objects_ + "/" + UrlEncoded(key);
    if (if_version) url += "?ifGenerationMatch=" + UrlEncoded(*if_version);
    return Send({"DELETE", url}).status();
  }

  Result<std::string> StartUpload(const ObjectWrite& write) override {
    PARKA_ASSIGN(WebReply reply, Send({"POST",
                                       UploadUrl(write, "resumable"),
                                       {{"content-type", "application/json"}},
                                       Resource(write)}));
    if (reply.headers["location"].empty()) return IoError("the server started no upload");
    return reply.headers["location"];
  }

  // A part can be sent again, as the service skips the bytes that it has.
  Result<std::string> UploadPart(const ObjectWrite& write, std::string_view bytes,
                                 bool is_last) override {
    const int64_t end = write.uploaded_bytes + std::ssize(bytes);
    const std::string range = fmt::format("bytes {}-{}/{}", write.uploaded_bytes, end - 1,
                                          is_last ? std::to_string(end) : "*");
    PARKA_ASSIGN(WebReply reply, Send({"PUT", write.upload_id, {{"content-range", range}}, bytes},
                                      kResumeIncomplete));
    if (reply.status == kResumeIncomplete) {
      if (!is_last && reply.headers["range"] == fmt::format("bytes=0-{}", end - 1)) return "";
      return StoreError(Setback::kPassing, "the server kept only some of a part");
    }
    PARKA_ASSIGN(const StoredObject object, Decoded(reply, GcsObjectOf));
    if (is_last && object.size == end) return "";
    std::ignore = Delete(write.key, object.version);
    return IoError("the server stored {} bytes for {}", object.size, end);
  }

  Status AbortUpload(const ObjectWrite& write) override {
    return Send({"DELETE", write.upload_id}, kUploadCancelled).status();
  }

 private:
  static constexpr int kResumeIncomplete = 308;
  static constexpr int kUploadCancelled = 499;

  static std::string Resource(const ObjectWrite& write) {
    return fmt::format(R"({{"contentType":"application/octet-stream","metadata":{{"{}":"{}"}}}})",
                       kGcsWriteIdKey, write.write_id);
  }

  std::string UploadUrl(const ObjectWrite& write, std::string_view type) const {
    const std::string url =
        fmt::format("{}?uploadType={}&name={}", uploads_, type, UrlEncoded(write.key));
    if (!write.if_absent && !write.if_version) return url;
    return url + "&ifGenerationMatch=" + UrlEncoded(write.if_version.value_or("0"));
  }

  Result<WebReply> Download(const std::string& key, StringMap headers) {
    // Or an object that is stored with that encoding would come unpacked, and not by ranges.
    headers["accept-encoding"] = "gzip";
    PARKA_ASSIGN(WebReply reply,
                 Send({"GET", downloads_ + "/" + UrlEncoded(key) + "?alt=media", headers}));
    const bool was_packed = reply.headers["content-encoding"] == "gzip" &&
                            reply.headers["x-goog-stored-content-encoding"] == "identity";
    if (was_packed || reply.headers["x-goog-generation"].empty()) {
      return IoError("the answer is not the object as it is stored");
    }
    return reply;
  }

  Result<WebReply> Send(WebRequest request, int also_fine = 200) {
    std::string token;
    if (credentials_) {
      PARKA_ASSIGN(token, credentials_->Token());
      request.headers["authorization"] = "Bearer " + token;
    }
    PARKA_ASSIGN(WebReply reply, Exchange(request));
    if (reply.status / 100 == 2 || reply.status == also_fine) return reply;
    // A download fails with plain text.
    const std::string message = Decoded(reply, GcsMessageOf).ValueOr(reply.body.substr(0, 300));
    if (reply.status == 404 && message.starts_with("The specified bucket does not exist")) {
      return NoBucket();
    }
    std::optional<Setback> setback;
    if (reply.status == 429 && request.method != "GET") setback = Setback::kTooSoon;
    if (reply.status == 401 && credentials_) {
      credentials_->Forget(token);
      setback = Setback::kAgain;
    }
    return HttpError(reply.status, "", Trim(message), setback);
  }

  Status NoBucket() const { return Invalid("the bucket {} does not exist", name_); }

  const std::string name_;
  const std::string objects_;
  const std::string downloads_;
  const std::string uploads_;
  const std::optional<GoogleCredentials> credentials_;
};

}  // namespace

Result<std::unique_ptr<ObjectStore>> OpenGcsStore(const std::string& bucket) {
  std::string endpoint = EnvironmentText("STORAGE_EMULATOR_HOST");
  std::optional<GoogleCredentials> credentials;
  if (endpoint.empty()) {
    constexpr const char* kVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE";
    endpoint = EnvironmentText(kVariable);
    if (endpoint.empty()) endpoint = "https://storage.googleapis.com";
    PARKA_TRY(CheckEndpoint(kVariable, endpoint));
    PARKA_ASSIGN(credentials, GoogleCredentials::Find());
  } else if (endpoint.find("://") == std::string::npos) {
    endpoint = "http://" + endpoint;
  }
  endpoint = endpoint.substr(0, endpoint.find("/storage/v1"));
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return std::make_unique<GcsStore>(bucket, endpoint, std::move(credentials));
}

}  // namespace parka
