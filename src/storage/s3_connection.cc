#include "storage/s3_connection.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/s3/S3Client.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "base/certificates.h"
#include "base/text.h"
#include "storage/transport.h"

namespace parka {
namespace {

namespace http = Aws::Http;

class WatchedHttpClient final : public http::CurlHttpClient {
 public:
  using CurlHttpClient::CurlHttpClient;

 protected:
  void OverrideOptionsOnConnectionHandle(CURL* curl) const override { RequestWatch::Attach(curl); }
};

class WatchedHttpClients final : public http::HttpClientFactory {
 public:
  std::shared_ptr<http::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& config) const override {
    return std::make_shared<WatchedHttpClient>(config);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(
      const Aws::String& uri, http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(
      const http::URI& uri, http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }

  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }
};

std::string AwsSetting(const char* variable, const char* profile_key) {
  const std::string value = EnvironmentText(variable);
  return value.empty()
             ? Aws::Config::GetCachedConfigValue(Aws::Auth::GetConfigProfileName(), profile_key)
             : value;
}

// The SDK is never shut down: a library cannot know that its last user has gone. Its default
// bootstrap would then make exit wait for threads that never end.
void StartSdk() {
  static auto* const options = new Aws::SDKOptions;
  options->ioOptions.clientBootstrap_create_fn = [] {
    Aws::Crt::Io::EventLoopGroup loops(/*threadCount=*/1);
    Aws::Crt::Io::DefaultHostResolver resolver(loops, /*maxHosts=*/8, /*maxTTL=*/30);
    static auto* const bootstrap = new Aws::Crt::Io::ClientBootstrap(loops, resolver);
    return std::shared_ptr<Aws::Crt::Io::ClientBootstrap>(bootstrap, [](auto*) {});
  };
  options->httpOptions.preservePathSeparators = true;
  options->httpOptions.httpClientFactory_create_fn = [] {
    return std::make_shared<WatchedHttpClients>();
  };
  Aws::InitAPI(*options);
}

std::unique_ptr<Aws::S3::S3Client> NewClient(const S3Settings& settings) {
  // Only credentials may come from instance metadata. Asking it for the region stalls elsewhere.
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  config.region = settings.region;
  config.endpointOverride = settings.endpoint;
  config.useVirtualAddressing = settings.endpoint.empty();
  SetUpAwsHttp(settings, config);
  config.maxConnections = 128;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  // Many S3-compatible stores reject the SDK's trailing checksums.
  config.checksumConfig = {Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED,
                           Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED};
  return std::make_unique<Aws::S3::S3Client>(
      std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>(), nullptr, config);
}

}  // namespace

void SetUpAwsHttp(const S3Settings& settings, Aws::Client::ClientConfiguration& config) {
  const TrustedCertificates system = FindTrustedCertificates();
  config.caFile = settings.ca_bundle.empty() ? system.file : settings.ca_bundle;
  config.caPath = system.folder;
  config.allowSystemProxy = true;
  config.connectTimeoutMs = kConnectTimeoutMs;
  config.requestTimeoutMs = kStallTimeoutMs;
  config.disableExpectHeader = true;
}

Result<S3Settings> LoadS3Settings() {
  static std::once_flag started;
  std::call_once(started, StartSdk);

  S3Settings settings{.endpoint = EnvironmentText("AWS_ENDPOINT_URL_S3"),
                      .region = EnvironmentText("AWS_REGION"),
                      .ca_bundle = AwsSetting("AWS_CA_BUNDLE", "ca_bundle")};
  if (settings.endpoint.empty()) settings.endpoint = EnvironmentText("AWS_ENDPOINT_URL");
  if (settings.endpoint.empty()) {
    settings.endpoint =
        Aws::Config::EndpointResolver::EndpointSource("s3", Aws::Auth::GetConfigProfileName());
  }
  if (!settings.endpoint.empty()) PARKA_TRY(CheckEndpoint("AWS_ENDPOINT_URL", settings.endpoint));
  if (settings.region.empty()) settings.region = AwsSetting("AWS_DEFAULT_REGION", "region");
  if (settings.region.empty()) settings.region = "us-east-1";

  constexpr int64_t kDefaultAttempts = 8;
  constexpr int64_t kMostAttempts = 100;
  const std::string text = AwsSetting("AWS_MAX_ATTEMPTS", "max_attempts");
  const int64_t attempts = text.empty() ? kDefaultAttempts : ParseInt(text).value_or(0);
  if (attempts < 1 || attempts > kMostAttempts) {
    return Invalid("AWS_MAX_ATTEMPTS must be from 1 to {}, not '{}'", kMostAttempts, text);
  }
  settings.max_attempts = static_cast<int>(attempts);
  return settings;
}

const Aws::S3::S3Client& S3ClientFor(const S3Settings& settings) {
  static std::mutex mutex;
  static auto* const clients = new std::map<std::string, std::unique_ptr<Aws::S3::S3Client>>;
  // A forked child must not use its parent's connections.
  const std::string key =
      fmt::format("{} {} {} {}", getpid(), settings.endpoint, settings.region, settings.ca_bundle);
  const std::scoped_lock guard(mutex);
  auto& client = (*clients)[key];
  if (!client) client = NewClient(settings);
  return *client;
}

}  // namespace parka
