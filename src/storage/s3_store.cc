#include <aws/core/http/HttpResponse.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/DeleteObjectsRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <sstream>

#include "base/text.h"
#include "storage/object_store.h"
#include "storage/s3_connection.h"

namespace parka {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;
using Aws::S3::S3Error;

constexpr const char* kS3WriteIdKey = "parka-write";

int HttpCode(const S3Error& error) { return static_cast<int>(error.GetResponseCode()); }

// A bucket with Object Lock takes no object without a checksum.
bool AsksForChecksum(const Status& status) {
  if (status.ok() || !status.message().starts_with("HTTP 400")) return false;
  const std::string text = ToLower(status.message());
  return text.find("md5") != std::string::npos || text.find("checksum") != std::string::npos;
}

// A process finds that out once.
std::atomic<bool>& NeedsChecksums(const std::string& endpoint, const std::string& bucket) {
  static std::mutex mutex;
  static auto* const buckets = new std::map<std::string, std::atomic<bool>>;
  const std::scoped_lock guard(mutex);
  return (*buckets)[endpoint + " " + bucket];
}

// A request body over bytes that outlive it.
class Body final : public Aws::IOStream {
 public:
  explicit Body(std::string_view bytes)
      : Aws::IOStream(nullptr),
        buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {
    rdbuf(&buffer_);
  }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

// An answer that goes straight to where its bytes are wanted. What does not fit is dropped. The SDK
// reads it back if it is an error.
class RangeSink final : public Aws::IOStream {
 public:
  explicit RangeSink(const ObjectRange& range) : Aws::IOStream(nullptr), buffer_(range) {
    rdbuf(&buffer_);
  }

 private:
  class Buffer final : public std::streambuf {
   public:
    explicit Buffer(const ObjectRange& range) {
      char* const begin = reinterpret_cast<char*>(range.out);
      setp(begin, begin + range.length);
      setg(begin, begin, begin);
    }

   protected:
    int_type overflow(int_type byte) override { return traits_type::not_eof(byte); }

    int_type underflow() override {
      setg(pbase(), gptr(), pptr());
      return gptr() < pptr() ? traits_type::to_int_type(*gptr()) : traits_type::eof();
    }

    pos_type seekoff(off_type offset, seekdir from, openmode side) override {
      const off_type size = pptr() - pbase();
      if ((side & out) != 0) return offset == 0 && from != beg ? size : -1;
      if (from != beg) offset += from == end ? size : gptr() - pbase();
      if (offset < 0 || offset > size) return -1;
      setg(pbase(), pbase() + offset, pptr());
      return offset;
    }

    pos_type seekpos(pos_type position, openmode side) override {
      return seekoff(position, beg, side);
    }
  };

  Buffer buffer_;
};

// A key map has megabytes, which a growing stream would copy again and again.
void MakeRoomForBody(const Aws::Http::HttpResponse& answer) {
  constexpr int64_t kMostBytes = 64 << 20;
  auto* const body = dynamic_cast<std::stringstream*>(&answer.GetResponseBody());
  if (body == nullptr || !body->view().empty() || !answer.HasHeader("content-length")) return;
  std::string room;
  room.reserve(
      std::clamp<int64_t>(ParseInt(answer.GetHeader("content-length")).value_or(0), 0, kMostBytes));
  body->str(std::move(room));
}

class S3Store final : public ObjectStore {
  template <typename Answer, typename Request>
  using Call = Aws::Utils::Outcome<Answer, S3Error> (S3Client::*)(const Request&) const;

 public:
  S3Store(std::string name, S3Settings settings)
      : ObjectStore({.uri = "s3://" + name,
                     .traits = &kS3Traits,
                     .max_attempts = settings.max_attempts,
                     .imitation = settings.endpoint,
                     .unused_version = fmt::format("\"{:032}\"", 0),
                     .deletes_in_batches = true}),
        name_(std::move(name)),
        settings_(std::move(settings)),
        needs_checksums_(NeedsChecksums(settings_.endpoint, name_)) {}

  Result<StoredObject> Head(const std::string& key) override {
    PARKA_ASSIGN(const auto head, Send(&S3Client::HeadObject, For<model::HeadObjectRequest>(key)));
    const auto id = head.GetMetadata().find(kS3WriteIdKey);
    return StoredObject{key, head.GetContentLength(), head.GetLastModified().Millis(),
                        head.GetETag(), id == head.GetMetadata().end() ? "" : id->second};
  }

  Result<VersionedFile> Get(const std::string& key) override {
    auto request = For<model::GetObjectRequest>(key);
    request.SetResponseStreamFactory([] { return Aws::New<std::stringstream>(""); });
    request.SetHeadersReceivedEventHandler(
        [](const auto*, Aws::Http::HttpResponse* answer) { MakeRoomForBody(*answer); });
    PARKA_ASSIGN(const auto object, Send(&S3Client::GetObject, request));
    auto& content = dynamic_cast<std::stringstream&>(object.GetBody());
    return VersionedFile{std::move(content).str(), object.GetETag(),
                         object.GetLastModified().Millis()};
  }

  Result<StoredObject> GetRange(const std::string& key, const ObjectRange& range) override {
    auto request = For<model::GetObjectRequest>(key);
    request.SetRange(fmt::format("bytes={}-{}", range.offset, range.offset + range.length - 1));
    // A shorter range might not hold the text of an error.
    const bool is_direct = range.length >= 64 << 10;
    if (is_direct) request.SetResponseStreamFactory([&] { return Aws::New<RangeSink>("", range); });
    PARKA_ASSIGN(const auto object, Send(&S3Client::GetObject, request));
    Aws::IOStream& body = object.GetBody();
    const int64_t count =
        is_direct ? static_cast<int64_t>(body.tellp())
                  : body.read(reinterpret_cast<char*>(range.out), range.length).gcount();
    const int64_t told = object.GetContentLength();
    return StoredObject{.size = told > range.length ? told : count, .version = object.GetETag()};
  }

  Result<ObjectPage> List(const ObjectQuery& query) override {
    model::ListObjectsV2Request request;
    request.WithBucket(name_).WithPrefix(query.prefix).WithMaxKeys(query.limit);
    if (!query.recursive) request.SetDelimiter("/");
    if (!query.after.empty()) request.SetContinuationToken(query.after);
    PARKA_ASSIGN(const auto listing, Send(&S3Client::ListObjectsV2, request));
    ObjectPage page;
    for (const auto& object : listing.GetContents()) {
      page.objects.push_back(
          {object.GetKey(), object.GetSize(), object.GetLastModified().Millis(), object.GetETag()});
    }
    for (const auto& prefix : listing.GetCommonPrefixes()) {
      page.prefixes.push_back(prefix.GetPrefix());
    }
    if (listing.GetIsTruncated()) {
      page.next = listing.GetNextContinuationToken();
      if (page.next.empty()) return IoError("the server cut the listing short");
    }
    return page;
  }

  Result<std::string> Put(const ObjectWrite& write, std::string_view content) override {
    auto request = For<model::PutObjectRequest>(write.key);
    request.AddMetadata(kS3WriteIdKey, write.write_id);
    if (write.if_absent) request.SetIfNoneMatch("*");
    if (write.if_version) request.SetIfMatch(*write.if_version);
    return SendBody(&S3Client::PutObject, request, content);
  }

  Status Delete(const std::string& key, const std::optional<std::string>& if_version) override {
    auto request = For<model::DeleteObjectRequest>(key);
    if (if_version) request.SetIfMatch(*if_version);
    return Send(&S3Client::DeleteObject, request).status();
  }

  Result<std::vector<std::string>> DeleteBatch(const std::vector<std::string>& keys) override {
    model::Delete batch;
    batch.SetQuiet(true);
    for (const std::string& key : keys) batch.AddObjects(model::ObjectIdentifier().WithKey(key));
    model::DeleteObjectsRequest request;
    request.WithBucket(name_).WithDelete(std::move(batch));
    PARKA_ASSIGN(const auto deleted, Send(&S3Client::DeleteObjects, request));
    std::vector<std::string> left;
    for (const auto& failed : deleted.GetErrors()) left.push_back(failed.GetKey());
    return left;
  }

  Result<std::string> StartUpload(const ObjectWrite& write) override {
    auto request = For<model::CreateMultipartUploadRequest>(write.key);
    request.WithContentType("application/octet-stream").AddMetadata(kS3WriteIdKey, write.write_id);
    PARKA_ASSIGN(const auto upload, Send(&S3Client::CreateMultipartUpload, request));
    return upload.GetUploadId();
  }

  Result<std::string> UploadPart(const ObjectWrite& write, std::string_view bytes, bool) override {
    auto request = For<model::UploadPartRequest>(write.key);
    request.WithUploadId(write.upload_id).WithPartNumber(static_cast<int>(write.parts.size()) + 1);
    return SendBody(&S3Client::UploadPart, request, bytes);
  }

  Status CompleteUpload(const ObjectWrite& write) override {
    model::CompletedMultipartUpload parts;
    int number = 0;
    for (const std::string& etag : write.parts) {
      parts.AddParts(model::CompletedPart().WithPartNumber(++number).WithETag(etag));
    }
    auto request = For<model::CompleteMultipartUploadRequest>(write.key);
    request.WithUploadId(write.upload_id).WithMultipartUpload(std::move(parts));
    return Send(&S3Client::CompleteMultipartUpload, request.WithIfNoneMatch("*")).status();
  }

  Status AbortUpload(const ObjectWrite& write) override {
    auto request = For<model::AbortMultipartUploadRequest>(write.key);
    return Send(&S3Client::AbortMultipartUpload, request.WithUploadId(write.upload_id)).status();
  }

 private:
  template <typename Request>
  Request For(const std::string& key) const {
    Request request;
    request.WithBucket(name_).WithKey(key);
    return request;
  }

  template <typename Answer, typename Request>
  Result<Answer> Send(Call<Answer, Request> call, const Request& request) {
    std::unique_lock guard(mutex_);
    const S3Settings settings = settings_;
    guard.unlock();
    auto outcome = (S3ClientFor(settings).*call)(request);
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    return Explain(outcome.GetError(), settings);
  }

  // Returns the ETag. MD5 is slow enough to be sent only to a bucket that has asked for it.
  template <typename Answer, typename Request>
  Result<std::string> SendBody(Call<Answer, Request> call, Request& request,
                               std::string_view bytes) {
    const bool with_checksum = needs_checksums_;
    if (with_checksum) {
      using Aws::Utils::HashingUtils;
      Body body(bytes);
      request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(body)));
    }
    request.SetContentLength(std::ssize(bytes));
    request.SetContentType("application/octet-stream");
    request.SetBody(std::make_shared<Body>(bytes));
    const auto answer = Send(call, request);
    if (answer.ok()) return answer->GetETag();
    if (with_checksum || !AsksForChecksum(answer.status())) return answer.status();
    needs_checksums_ = true;
    return StoreError(Setback::kAgain, answer.status().message());
  }

  Status Explain(const S3Error& error, const S3Settings& tried) {
    const std::string& name = error.GetExceptionName();
    if (name == "NoSuchBucket") return Invalid("the bucket {} does not exist", name_);
    const int code = HttpCode(error);
    if (code <= 0 || error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION) {
      const Status silence =
          NoAnswer(tried.endpoint.empty() ? "S3" : tried.endpoint, error.GetMessage());
      return error.ShouldRetry() || code >= 500 ? silence : IoError("{}", silence.message());
    }
    std::optional<Setback> setback;
    // 409 is two conditional writes meeting; the retry learns which won.
    if (error.ShouldRetry() || code == 409) setback = Setback::kPassing;
    const auto& headers = error.GetResponseHeaders();
    const auto region = headers.find("x-amz-bucket-region");
    if (region != headers.end() && !region->second.empty() && region->second != tried.region) {
      const std::scoped_lock guard(mutex_);
      settings_.region = region->second;
      setback = Setback::kAgain;
    }
    return HttpError(code, name, error.GetMessage(), setback);
  }

  const std::string name_;
  std::mutex mutex_;
  S3Settings settings_;
  std::atomic<bool>& needs_checksums_;
};

}  // namespace

Result<std::unique_ptr<ObjectStore>> OpenS3Store(const std::string& bucket) {
  PARKA_ASSIGN(S3Settings settings, LoadS3Settings());
  return std::make_unique<S3Store>(bucket, std::move(settings));
}

}  // namespace parka
