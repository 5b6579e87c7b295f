#include "storage/google_credentials.h"

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/host.h"
#include "base/text.h"
#include "storage/object_store.h"
#include "storage/transport.h"

namespace parka {
namespace {

using nlohmann::json;

constexpr const char* kGoogleScope = "https://www.googleapis.com/auth/cloud-platform";
constexpr int64_t kTokenSeconds = 3600;

struct AccessToken {
  std::string text;
  int64_t seconds = 0;
};

const json& Member(const json& object, const char* name) {
  static const json kAbsent;
  return object.contains(name) ? object[name] : kAbsent;
}

std::string TextMember(const json& object, const char* name, const char* fallback = "") {
  const json& value = Member(object, name);
  return value.is_string() ? value.get<std::string>() : fallback;
}

// Never throws, as the parser's errors quote the text.
json ParsedOrNull(std::string_view text) {
  json parsed = json::parse(text, nullptr, /*allow_exceptions=*/false);
  return parsed.is_discarded() ? json() : parsed;
}

Result<std::string> SecretFile(const std::string& path) {
  std::ostringstream content;
  const std::ifstream file(path);
  if (!file) return Invalid("the file cannot be read");
  content << file.rdbuf();
  return std::move(content).str();
}

Result<std::string> Granted(const WebRequest& request) {
  PARKA_ASSIGN(WebReply reply, Exchange(request));
  if (reply.status == 200) return std::move(reply.body);
  const json body = ParsedOrNull(reply.body);
  const Status error = HttpError(
      reply.status, TextMember(body, "error"),
      TextMember(body, "error_description") + TextMember(Member(body, "error"), "message"));
  // A 404 of this server does not mean that an object is missing.
  return SetbackOf(error) == Setback::kPassing ? error : IoError("{}", error.message());
}

Result<AccessToken> FetchToken(const WebRequest& request) {
  PARKA_ASSIGN(const std::string text, Granted(request));
  const json body = ParsedOrNull(text);
  const json& seconds = Member(body, "expires_in");
  AccessToken token{TextMember(body, "access_token") + TextMember(body, "accessToken"),
                    seconds.is_number() ? seconds.get<int64_t>() : kTokenSeconds};
  if (token.text.empty()) return IoError("the answer holds no token");
  return token;
}

Result<AccessToken> PostForm(const std::string& url, const StringMap& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, UrlEncoded(value));
  }
  return FetchToken({"POST", url, {{"content-type", "application/x-www-form-urlencoded"}}, form});
}

std::string Base64Url(std::string_view bytes) {
  std::string text = arrow::util::base64_encode(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

Result<std::string> SignedClaims(const json& account, const std::string& audience) {
  const int64_t now = SystemHost()->NowMs() / 1000;
  const json head = {{"alg", "RS256"}, {"typ", "JWT"}, {"kid", Member(account, "private_key_id")}};
  const json claims = {{"iss", Member(account, "client_email")},
                       {"scope", kGoogleScope},
                       {"aud", audience},
                       {"iat", now},
                       {"exp", now + kTokenSeconds}};
  const std::string text = Base64Url(head.dump()) + "." + Base64Url(claims.dump());
  const std::string pem = TextMember(account, "private_key");
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  char no_password[] = "";  // Or OpenSSL would ask for one.
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  const std::shared_ptr<EVP_MD_CTX> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(key ? EVP_PKEY_get_size(key.get()) : 0, '\0');
  size_t size = signature.size();
  if (!key || EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), reinterpret_cast<uint8_t*>(signature.data()), &size,
                     reinterpret_cast<const uint8_t*>(text.data()), text.size()) != 1) {
    return Invalid("private_key is not an RSA key");
  }
  return text + "." + Base64Url(signature.substr(0, size));
}

// The token of another provider of identities, for workload identity federation.
Result<std::string> SubjectToken(const json& source) {
  std::string text;
  if (source.contains("file")) {
    PARKA_TRY(Annotate(SecretFile(TextMember(source, "file")).Value(&text), "credential_source"));
  } else if (source.contains("url") && !source.contains("environment_id")) {
    WebRequest request{"GET", TextMember(source, "url")};
    const json& headers = Member(source, "headers");
    for (const auto& header : headers.items()) {
      request.headers[header.key()] = TextMember(headers, header.key().c_str());
    }
    PARKA_ASSIGN(text, Granted(request));
  } else {
    return Unsupported("a credential_source must be a file or a URL, not AWS or a program");
  }
  const json& format = Member(source, "format");
  if (TextMember(format, "type") != "json") return std::string(Trim(text));
  return TextMember(ParsedOrNull(text), TextMember(format, "subject_token_field_name").c_str());
}

Result<AccessToken> TokenFor(const json& account);

Result<AccessToken> OwnToken(const json& account) {
  const std::string type = TextMember(account, "type");
  const std::string url = TextMember(account, "token_uri", "https://oauth2.googleapis.com/token");
  if (type == "impersonated_service_account") {
    return TokenFor(Member(account, "source_credentials"));
  }
  if (type == "service_account") {
    PARKA_ASSIGN(const std::string claims, SignedClaims(account, url));
    return PostForm(url, {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                          {"assertion", claims}});
  }
  if (type == "authorized_user") {
    StringMap form = {{"grant_type", "refresh_token"}};
    for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
      form[name] = TextMember(account, name);
    }
    return PostForm(url, form);
  }
  if (type.empty()) return Invalid("the file is not JSON with a type");
  if (type != "external_account") return Unsupported("the type {} is not supported", type);
  PARKA_ASSIGN(const std::string subject, SubjectToken(Member(account, "credential_source")));
  return PostForm(TextMember(account, "token_url"),
                  {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                   {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                   {"audience", TextMember(account, "audience")},
                   {"scope", kGoogleScope},
                   {"subject_token_type", TextMember(account, "subject_token_type")},
                   {"subject_token", subject}});
}

Result<AccessToken> TokenFor(const json& account) {
  PARKA_ASSIGN(AccessToken token, OwnToken(account));
  const std::string url = TextMember(account, "service_account_impersonation_url");
  if (url.empty()) return token;
  json body = {{"scope", json::array({kGoogleScope})}};
  if (account.contains("delegates")) body["delegates"] = account["delegates"];
  return FetchToken(
      {"POST",
       url,
       {{"authorization", "Bearer " + token.text}, {"content-type", "application/json"}},
       body.dump()});
}

Result<AccessToken> TokenFromFile(const std::string& path) {
  PARKA_ASSIGN(const std::string text, SecretFile(path));
  return TokenFor(ParsedOrNull(text));
}

}  // namespace

struct GoogleCredentials::Cached {
  std::mutex mutex;
  std::string token;
  int64_t renew_at_ms = 0;
};

Result<GoogleCredentials> GoogleCredentials::Find() {
  GoogleCredentials found;
  found.given_token_ = Trim(EnvironmentText("CLOUDSDK_AUTH_ACCESS_TOKEN"));
  found.file_ = EnvironmentText("GOOGLE_APPLICATION_CREDENTIALS");
  if (Trim(found.file_).starts_with('{')) {
    return Invalid("GOOGLE_APPLICATION_CREDENTIALS takes the path of a file, not its content");
  }
  if (found.file_.empty()) {
    std::string path = EnvironmentText("CLOUDSDK_CONFIG");
    if (path.empty()) path = EnvironmentText("HOME") + "/.config/gcloud";
    path += "/application_default_credentials.json";
    if (access(path.c_str(), F_OK) == 0) found.file_ = path;
  }
  found.metadata_host_ = EnvironmentText("GCE_METADATA_HOST");
  if (found.metadata_host_.empty()) found.metadata_host_ = "metadata.google.internal";
  return found;
}

GoogleCredentials::Cached& GoogleCredentials::cached() const {
  static std::mutex mutex;
  static auto* const tokens = new std::map<std::string, Cached>;
  const std::scoped_lock guard(mutex);
  // A forked child may find its parent's entry locked.
  return (*tokens)[fmt::format("{} {} {}", getpid(), file_, metadata_host_)];
}

Result<std::string> GoogleCredentials::Token() const {
  if (!given_token_.empty()) return given_token_;
  Cached& entry = cached();
  const std::scoped_lock guard(entry.mutex);
  const int64_t now_ms = SystemHost()->NowMs();
  if (now_ms < entry.renew_at_ms) return entry.token;
  const std::string url = fmt::format(
      "http://{}/computeMetadata/v1/instance/service-accounts/default/token", metadata_host_);
  const auto token = file_.empty() ? FetchToken({.method = "GET",
                                                 .url = url,
                                                 .headers = {{"metadata-flavor", "Google"}},
                                                 .avoids_proxy = true})
                                   : TokenFromFile(file_);
  if (token.ok()) {
    constexpr int64_t kMarginSeconds = 180;
    entry.renew_at_ms = now_ms + (token->seconds - kMarginSeconds) * 1000;
    return entry.token = token->text;
  }
  const Status& error = token.status();
  // Most machines have no metadata server, so it gets further attempts only once it has answered.
  if (file_.empty() && entry.token.empty() && error.message().starts_with("no answer")) {
    return IoError(
        "no Google credentials: set GOOGLE_APPLICATION_CREDENTIALS, or sign in with `gcloud auth "
        "application-default login`: {}",
        error.message());
  }
  return error.WithMessage("no token from ", file_.empty() ? metadata_host_ : file_, ": ",
                           error.message());
}

void GoogleCredentials::Forget(const std::string& token) const {
  Cached& entry = cached();
  const std::scoped_lock guard(entry.mutex);
  if (entry.token == token) entry.renew_at_ms = 0;
}

}  // namespace parka
