#include <azure/core/base64.hpp>
#include <azure/core/http/transport.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs/blob_container_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>
#include <azure/storage/common/storage_exception.hpp>
#include <chrono>
#include <stdexcept>

#include "base/text.h"
#include "storage/azure_connection.h"
#include "storage/object_store.h"
#include "storage/transport.h"

namespace parka {
namespace {

namespace blobs = Azure::Storage::Blobs;
namespace azure_http = Azure::Core::Http;
using Azure::Core::IO::BodyStream;
using Azure::Core::IO::MemoryBodyStream;
using Azure::Storage::Metadata;

constexpr StorageTraits kAzureTraits = {.stored_prefix = "abfss://",
                                        .has_two_schemes = true,
                                        .has_slow_requests = true,
                                        .may_land_late = true};
constexpr const char* kAzureWriteIdKey = "parka_write";
// ADLS shows a directory as an empty blob with this, and Hadoop marks one so in other accounts.
constexpr const char* kFolderKey = "hdi_isfolder";

class ReplyStream final : public BodyStream {
 public:
  explicit ReplyStream(std::string bytes) : bytes_(std::move(bytes)) {}
  int64_t Length() const override { return std::ssize(bytes_); }

 private:
  size_t OnRead(uint8_t* out, size_t count, const Azure::Core::Context&) override {
    count = bytes_.copy(reinterpret_cast<char*>(out), count, position_);
    position_ += count;
    return count;
  }

  const std::string bytes_;
  size_t position_ = 0;
};

std::string WholeBody(BodyStream& stream) {
  std::string bytes(stream.Length(), '\0');
  bytes.resize(stream.ReadToCount(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()));
  return bytes;
}

// The SDK's own transport shares its connections with a forked child, and waits for ever.
class AzureTransport final : public azure_http::HttpTransport {
  std::unique_ptr<azure_http::RawResponse> Send(azure_http::Request& request,
                                                const Azure::Core::Context&) override {
    const std::string body = WholeBody(*request.GetBodyStream());
    const auto headers = request.GetHeaders();
    auto reply = Exchange({request.GetMethod().ToString(), request.GetUrl().GetAbsoluteUrl(),
                           StringMap(headers.begin(), headers.end()), body});
    if (SetbackOf(reply.status()) == Setback::kPassing) {
      throw azure_http::TransportException(reply.status().message());
    }
    if (!reply.ok()) throw std::runtime_error(reply.status().message());
    auto response = std::make_unique<azure_http::RawResponse>(
        1, 1, static_cast<azure_http::HttpStatusCode>(reply->status), "");
    for (const auto& [name, value] : reply->headers) response->SetHeader(name, value);
    response->SetBodyStream(std::make_unique<ReplyStream>(std::move(reply->body)));
    return response;
  }
};

// It keeps its tokens, so the process has one.
const std::shared_ptr<Azure::Identity::DefaultAzureCredential>& DefaultCredential() {
  static const auto* const credential = [] {
    Azure::Core::Credentials::TokenCredentialOptions options;
    options.Transport.Transport = std::make_shared<AzureTransport>();
    return new auto(std::make_shared<Azure::Identity::DefaultAzureCredential>(options));
  }();
  return *credential;
}

blobs::BlobContainerClient ContainerClient(const AzureSettings& settings) {
  blobs::BlobClientOptions options;
  options.Retry.MaxRetries = 0;
  options.Transport.Transport = std::make_shared<AzureTransport>();
  const std::string url = fmt::format("{}/{}", settings.endpoint, settings.container);
  if (!settings.key.empty()) {
    using Azure::Storage::StorageSharedKeyCredential;
    return blobs::BlobContainerClient(
        url, std::make_shared<StorageSharedKeyCredential>(settings.account, settings.key), options);
  }
  if (settings.signature.empty()) {
    return blobs::BlobContainerClient(url, DefaultCredential(), options);
  }
  return blobs::BlobContainerClient(url + "?" + settings.signature, options);
}

int64_t MillisOf(const Azure::DateTime& time) {
  using std::chrono::system_clock;
  const auto since = static_cast<system_clock::time_point>(time).time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since).count();
}

// A listing leaves the quotes out.
std::string VersionOf(const Azure::ETag& etag) {
  const std::string& text = etag.ToString();
  return text.starts_with('"') ? text : fmt::format("\"{}\"", text);
}

template <typename Blob, typename Details>
StoredObject BlobOf(std::string key, const Blob& blob, const Details& details) {
  const auto entry = [&](const char* name) {
    const auto found = details.Metadata.find(name);
    return found == details.Metadata.end() ? "" : found->second;
  };
  // Blobs of the other types change in place, and keep their old MD5.
  const bool has_md5 = blob.BlobType == blobs::Models::BlobType::BlockBlob;
  return {.key = std::move(key),
          .size = blob.BlobSize,
          .modified_ms = MillisOf(details.LastModified),
          .version = VersionOf(details.ETag),
          .write_id = entry(kAzureWriteIdKey),
          .is_folder = blob.BlobSize == 0 && EqualsIgnoreCase(entry(kFolderKey), "true"),
          .md5 = has_md5 ? Azure::Core::Convert::Base64Encode(details.HttpHeaders.ContentHash.Value)
                         : ""};
}

template <typename Options>
Options OptionsFor(const ObjectWrite& write) {
  Options options;
  options.Metadata[kAzureWriteIdKey] = write.write_id;
  if (write.is_folder) options.Metadata[kFolderKey] = "true";
  if (write.if_absent) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
  if (write.if_version) options.AccessConditions.IfMatch = Azure::ETag(*write.if_version);
  return options;
}

MemoryBodyStream StreamOver(std::string_view bytes) {
  return MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

// Azure may store such a name as another, and Hadoop's driver refuses the dot.
Status CheckBlobName(const std::string& key) {
  if ((key + "/").find("./") == std::string::npos && key.find('\\') == std::string::npos) {
    return Status::OK();
  }
  return Invalid("on Azure, no name of a folder or file may end with a dot or hold a backslash");
}

// ADLS accounts serve the Blob API too, so one client does for both kinds.
class AzureStore final : public ObjectStore {
 public:
  explicit AzureStore(const AzureSettings& settings)
      : ObjectStore({.uri = fmt::format("abfss://{}@{}", settings.container, settings.host),
                     .traits = &kAzureTraits,
                     .has_real_folders = true,
                     .stages_blocks = true}),
        name_(settings.container),
        container_(ContainerClient(settings)) {}

  Result<StoredObject> Head(const std::string& key) override {
    return Caught<Result<StoredObject>>([&] {
      const auto properties = Blob(key).GetProperties().Value;
      return BlobOf(key, properties, properties);
    });
  }

  Result<VersionedFile> Get(const std::string& key) override {
    return Caught<Result<VersionedFile>>([&]() -> Result<VersionedFile> {
      const auto answer = Blob(key).Download().Value;
      const StoredObject blob = BlobOf(key, answer, answer.Details);
      if (blob.is_folder) return StoreError(Setback::kMissing, "it is a folder");
      return VersionedFile{WholeBody(*answer.BodyStream), blob.version, blob.modified_ms};
    });
  }

  Result<StoredObject> GetRange(const std::string& key, const ObjectRange& range) override {
    return Caught<Result<StoredObject>>([&] {
      const auto answer =
          Blob(key).Download({.Range = azure_http::HttpRange{range.offset, range.length}}).Value;
      const int64_t length = answer.BodyStream->Length();
      if (length == range.length) answer.BodyStream->ReadToCount(range.out, length);
      return StoredObject{.size = length, .version = VersionOf(answer.Details.ETag)};
    });
  }

  Result<ObjectPage> List(const ObjectQuery& query) override {
    blobs::ListBlobsOptions options{.PageSizeHint = query.limit,
                                    .Include = blobs::Models::ListBlobsIncludeFlags::Metadata};
    if (!query.prefix.empty()) options.Prefix = query.prefix;
    if (!query.after.empty()) options.ContinuationToken = query.after;
    const auto page_of = [](const auto& listing) {
      ObjectPage page{.next = listing.NextPageToken.ValueOr("")};
      for (const blobs::Models::BlobItem& blob : listing.Blobs) {
        page.objects.push_back(BlobOf(blob.Name, blob, blob.Details));
      }
      return page;
    };
    return Caught<Result<ObjectPage>>([&] {
      if (query.recursive) return page_of(container_.ListBlobs(options));
      const auto listing = container_.ListBlobsByHierarchy("/", options);
      ObjectPage page = page_of(listing);
      page.prefixes = listing.BlobPrefixes;
      return page;
    });
  }

  Result<std::string> Put(const ObjectWrite& write, std::string_view content) override {
    PARKA_TRY(CheckBlobName(write.key));
    return Caught<Result<std::string>>([&] {
      auto body = StreamOver(content);
      const auto options = OptionsFor<blobs::UploadBlockBlobOptions>(write);
      return VersionOf(Blob(write.key).Upload(body, options).Value.ETag);
    });
  }

  Status Delete(const std::string& key, const std::optional<std::string>& if_version) override {
    blobs::DeleteBlobOptions options;
    if (if_version) options.AccessConditions.IfMatch = Azure::ETag(*if_version);
    // No such blob was written, and the name may lead to another.
    if (!CheckBlobName(key).ok()) return StoreError(Setback::kMissing, "");
    return Caught<Status>([&] {
      Blob(key).Delete(options);
      return Status::OK();
    });
  }

  Result<std::string> UploadPart(const ObjectWrite& write, std::string_view bytes, bool) override {
    PARKA_TRY(CheckBlobName(write.key));
    return Caught<Result<std::string>>([&] {
      // Two uploads to one name share its blocks, whose ids must be of one length.
      const std::string name = fmt::format("{}{:06}", write.write_id, write.parts.size());
      std::string id = Azure::Core::Convert::Base64Encode({name.begin(), name.end()});
      auto body = StreamOver(bytes);
      Blob(write.key).StageBlock(id, body);
      return id;
    });
  }

  Status CompleteUpload(const ObjectWrite& write) override {
    return Caught<Status>([&] {
      Blob(write.key).CommitBlockList(write.parts,
                                      OptionsFor<blobs::CommitBlockListOptions>(write));
      return Status::OK();
    });
  }

 private:
  blobs::BlockBlobClient Blob(const std::string& key) const {
    return container_.GetBlockBlobClient(key);
  }

  template <typename Answer, typename Call>
  Answer Caught(const Call& call) const {
    try {
      return call();
    } catch (...) {
      return CurrentError();
    }
  }

  Status CurrentError() const {
    try {
      throw;
    } catch (const azure_http::TransportException& error) {
      return StoreError(Setback::kPassing, error.what());
    } catch (const Azure::Storage::StorageException& error) {
      const std::string& name = error.ErrorCode;
      if (name == "ContainerNotFound") return Invalid("the container {} does not exist", name_);
      std::optional<Setback> setback;
      if (name == "BlobAlreadyExists" || name == "PathAlreadyExists") setback = Setback::kCondition;
      // The first upload to complete drops the blocks of the others.
      if (name == "InvalidBlockList") setback = Setback::kMissing;
      // What was written into a directory while it was being emptied stays, as in other stores.
      if (name == "DirectoryIsNotEmpty") setback = Setback::kMissing;
      // The further lines may quote the request.
      return HttpError(static_cast<int>(error.StatusCode), name,
                       error.Message.substr(0, error.Message.find('\n')), setback);
    } catch (const Azure::Core::Credentials::AuthenticationException& error) {
      return IoError(
          "no Azure credentials: set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or sign in with "
          "`az login`: {}",
          SplitList(error.what() + std::string("\n-"), '\n').front());
    } catch (const std::exception& error) {
      return IoError("{}", error.what());
    }
  }

  const std::string name_;
  const blobs::BlobContainerClient container_;
};

}  // namespace

Result<std::unique_ptr<ObjectStore>> OpenAzureStore(const std::string& container) {
  PARKA_ASSIGN(const AzureSettings settings, LoadAzureSettings(container));
  try {
    return std::make_unique<AzureStore>(settings);
  } catch (const std::exception& error) {
    return Invalid("the settings of the Azure account {} are not valid: {}", settings.account,
                   error.what());
  }
}

}  // namespace parka
