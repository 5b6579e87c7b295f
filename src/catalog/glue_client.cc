#include "catalog/glue_client.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/http/HttpClient.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/HttpResponse.h>
#include <aws/core/utils/stream/ResponseStream.h>
#include <unistd.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "storage/back_off.h"
#include "storage/object_store.h"
#include "storage/transport.h"

namespace parka {
namespace {

struct GlueConnection {
  std::shared_ptr<Aws::Http::HttpClient> http;
  std::shared_ptr<Aws::Client::AWSAuthV4Signer> signer;
};

// It lasts as long as the process, with its credentials. A forked child makes its own.
GlueConnection GlueConnectionFor(const S3Settings& aws) {
  static std::mutex mutex;
  static auto* const connections = new std::map<std::string, GlueConnection>;
  const std::scoped_lock guard(mutex);
  GlueConnection& known =
      (*connections)[fmt::format("{} {} {}", getpid(), aws.region, aws.ca_bundle)];
  if (known.http) return known;
  Aws::Client::ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  SetUpAwsHttp(aws, config);
  config.requestTimeoutMs = 60'000;
  return known = {Aws::Http::CreateHttpClient(config),
                  std::make_shared<Aws::Client::AWSAuthV4Signer>(
                      std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>(), "glue",
                      aws.region, Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Always)};
}

struct GlueReply {
  nlohmann::json body;
  /// Both are empty if it succeeded.
  std::string code;
  std::string message;
  /// The failure may be gone by the next attempt.
  bool passes = false;
};

// Glue gives most of these the status 400, or 200 in a batch.
bool IsPassingInGlue(const std::string& code) {
  return std::ranges::count(
             SplitList("ThrottlingException, Throttling, TooManyRequestsException, "
                       "RequestLimitExceeded, InternalServiceException, InternalFailure, "
                       "OperationTimeoutException, ConcurrentModificationException"),
             code) > 0;
}

GlueReply PostToGlue(const S3Settings& aws, const std::string& operation, const std::string& body) {
  const GlueConnection connection = GlueConnectionFor(aws);
  Aws::Http::URI uri(aws.endpoint);
  // As the SDK is set up to keep the slashes of S3's keys, it would sign "/" as "//".
  if (uri.GetPath() == "/") uri.SetPath("");
  const auto request =
      Aws::Http::CreateHttpRequest(uri, Aws::Http::HttpMethod::HTTP_POST,
                                   Aws::Utils::Stream::DefaultResponseStreamFactoryMethod);
  request->SetContentType("application/x-amz-json-1.1");
  request->SetHeaderValue("x-amz-target", "AWSGlue." + operation);
  request->SetContentLength(std::to_string(body.size()));
  request->AddContentBody(std::make_shared<std::stringstream>(body));
  if (!connection.signer->SignRequest(*request) || !request->HasAuthorization()) {
    return {.code = "NoCredentials", .message = "found no AWS credentials to sign with"};
  }
  const auto response = connection.http->MakeRequest(request);
  if (response->HasClientError()) {
    return {.code = aws.endpoint, .message = response->GetClientErrorMessage(), .passes = true};
  }
  const int status = static_cast<int>(response->GetResponseCode());
  GlueReply reply{nlohmann::json::parse(response->GetResponseBody(), nullptr, false)};
  if (status == 200 && reply.body.is_object()) return reply;
  if (!reply.body.is_object()) reply.body = nlohmann::json::object();
  reply.code = response->HasHeader("x-amzn-errortype")
                   ? response->GetHeader("x-amzn-errortype")
                   : reply.body.value("__type", fmt::format("HTTP {}", status));
  // It may come as "namespace#Code:uri".
  reply.code = reply.code.substr(0, reply.code.find(':'));
  reply.code.erase(0, reply.code.find('#') + 1);
  reply.message = reply.body.value("Message", reply.body.value("message", "no reason given"));
  reply.passes =
      SetbackOf(HttpError(status, "", "")) == Setback::kPassing || IsPassingInGlue(reply.code);
  return reply;
}

// A batch answers 200 even so. An error that will last goes before one that may pass.
void TakeItemErrors(GlueReply& reply, std::string_view forgiven) {
  for (const nlohmann::json& item : reply.body.value("Errors", nlohmann::json::array())) {
    const auto detail = item.value("ErrorDetail", nlohmann::json::object());
    const std::string code = detail.value("ErrorCode", "an unnamed error");
    if (code == forgiven || (!reply.code.empty() && !reply.passes)) continue;
    reply.code = code;
    reply.passes = IsPassingInGlue(code);
    reply.message = fmt::format(
        "partition {}: {}",
        item.value("PartitionValues", item.value("PartitionValueList", nlohmann::json())).dump(),
        detail.value("ErrorMessage", ""));
  }
}

}  // namespace

Result<GlueClient> GlueClient::Make(const Settings& settings, RuntimePtr runtime) {
  GlueClient client;
  client.runtime_ = std::move(runtime);
  PARKA_ASSIGN(client.aws_, LoadS3Settings());
  std::string& region = client.aws_.region;
  if (std::string own = settings.Text("hoodie.aws.glue.region"); !own.empty()) region = own;
  if (region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    return Invalid("'{}' is not an AWS region", region);
  }
  std::string& endpoint = client.aws_.endpoint;
  endpoint = settings.Text("hoodie.aws.glue.endpoint");
  for (const char* variable : {"AWS_ENDPOINT_URL_GLUE", "AWS_ENDPOINT_URL"}) {
    if (endpoint.empty()) endpoint = EnvironmentText(variable);
  }
  if (endpoint.empty()) {
    endpoint =
        Aws::Config::EndpointResolver::EndpointSource("glue", Aws::Auth::GetConfigProfileName());
  }
  if (endpoint.empty()) {
    endpoint = fmt::format("https://glue.{}.amazonaws.com{}", region,
                           region.starts_with("cn-") ? ".cn" : "");
  }
  PARKA_TRY(CheckEndpoint("Glue's endpoint", endpoint));
  return client;
}

bool GlueClient::WaitToRetry(int attempts) const {
  if (attempts >= aws_.max_attempts) return false;
  BackOff(attempts, runtime_->stop, /*limit_ms=*/10'000);
  return runtime_->CheckStop().ok();
}

Result<nlohmann::json> GlueClient::Call(const std::string& operation, const nlohmann::json& request,
                                        std::string_view forgiven) const {
  const std::string body = request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  for (int attempts = 1;; ++attempts) {
    const RequestWatch watch(runtime_->stop);
    GlueReply reply = PostToGlue(aws_, operation, body);
    if (reply.code.empty()) TakeItemErrors(reply, forgiven);
    if (reply.code.empty()) return std::move(reply.body);
    const std::string message = fmt::format("{}: {}: {}", operation, reply.code, reply.message);
    if (reply.code == "EntityNotFoundException") return NotFound("{}", message);
    // A version that is stale stays so.
    const bool is_stale =
        request.contains("VersionId") && (reply.code == "ConcurrentModificationException" ||
                                          reply.code == "VersionMismatchException");
    if (is_stale || reply.code == "AlreadyExistsException") return Conflict("{}", message);
    if (!reply.passes || !WaitToRetry(attempts)) return IoError("{}", message);
  }
}

}  // namespace parka
