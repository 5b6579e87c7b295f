#include "ingest/sources/schema_registry.h"

#include <nlohmann/json.hpp>

#include <fmt/ranges.h>
#include "base/big_endian.h"
#include "ingest/trust_store.h"
#include "storage/transport.h"

namespace parka {
namespace {

constexpr size_t kMaxSchemaReplyBytes = 8 << 20;
constexpr size_t kMaxSchemaReferences = 500;

// Under the Java client's names, or those of the clients built on librdkafka.
Status ReadRegistryTls(const StringMap& ssl, HttpClient::Settings& settings) {
  const auto either = [&](const char* java, const char* other) {
    return Lookup(ssl, ssl.contains(java) ? java : other);
  };
  settings.trusted = Lookup(ssl, "truststore.certificates");
  if (const std::string path = either("truststore.location", "ca.location"); !path.empty()) {
    PARKA_ASSIGN(settings.trusted, ReadTrustStore(path, Lookup(ssl, "truststore.password")));
  }
  settings.certificate = Lookup(ssl, "keystore.certificate.chain");
  settings.key = Lookup(ssl, "keystore.key");
  if (const auto path = either("keystore.location", "certificate.location"); !path.empty()) {
    PARKA_ASSIGN(settings.certificate, ReadWholeFile(path));
    if (settings.certificate.starts_with("\xFE\xED\xFE\xED"))
      return Unsupported("{} is a JKS key store; export it as PKCS12 or PEM", path);
  }
  if (const std::string path = Lookup(ssl, "key.location"); !path.empty()) {
    PARKA_ASSIGN(settings.key, ReadWholeFile(path));
  }
  settings.key_password = either("key.password", "keystore.password");
  const auto check = ssl.find("endpoint.identification.algorithm");
  settings.checks_host_name = check == ssl.end() || EqualsIgnoreCase(check->second, "https");
  return Status::OK();
}

std::string PathOfTag(std::string_view tag) {
  if (tag[0] == 0) return fmt::format("/schemas/ids/{}", LoadBigEndian<uint32_t>(tag.data() + 1));
  std::string path = "/schemas/guids/";
  for (size_t i = 1; i < tag.size(); ++i) {
    const bool starts_group = i == 5 || i == 7 || i == 9 || i == 11;
    path += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<uint8_t>(tag[i]));
  }
  return path;
}

}  // namespace

std::string_view SchemaTagOf(std::string_view message) {
  const size_t size = message.starts_with('\0') ? 5 : message.starts_with('\1') ? 17 : 0;
  return message.substr(0, message.size() >= size ? size : 0);
}

Result<std::shared_ptr<SchemaRegistry>> SchemaRegistry::Open(const Properties& properties,
                                                             const RuntimePtr& runtime) {
  const auto setting = [&](const std::string& key) {
    return properties.Text(key, properties.Text("schema.registry." + key));
  };
  HttpClient::Settings settings{.secret = setting("bearer.auth.token"),
                                .basic = setting("basic.auth.user.info")};
  if (settings.secret.find_first_of("\r\n") != std::string::npos)
    return Usage("bearer.auth.token has several lines");
  PARKA_TRY(ReadRegistryTls(properties.Under("schema.registry.ssl."), settings));
  std::vector<std::string> urls = SplitList(properties.Text("schema.registry.url"));
  for (std::string& url : urls) url.erase(url.find_last_not_of('/') + 1);
  return std::make_shared<SchemaRegistry>(std::move(urls), runtime, std::move(settings));
}

Status SchemaRegistry::Gather(const std::vector<std::string>& roots, const std::string& path,
                              Gathered& all) {
  if (!all.paths.insert(path).second) return Status::OK();
  if (all.paths.size() > kMaxSchemaReferences)
    return Unsupported("a schema has over {} references", kMaxSchemaReferences);
  HttpClient::Request request{.max_reply_bytes = kMaxSchemaReplyBytes};
  for (const std::string& root : roots) request.urls.push_back(root + path);
  nlohmann::json json;
  PARKA_TRY(http_.Call(request, [&](const std::string& reply) {
    json = nlohmann::json::parse(reply, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object() || !json["schema"].is_string())
      return Invalid("the reply holds no schema");
    const nlohmann::json& type = json["schemaType"];
    if (!type.is_string() || type == "AVRO") return Status::OK();
    return Unsupported("{} schemas are not supported, only Avro", type.get<std::string>());
  }));
  for (nlohmann::json& reference : json["references"]) {
    if (!reference.is_object() || !reference["subject"].is_string() ||
        !reference["version"].is_number_integer()) {
      return Invalid("{}: a reference lacks its subject or version", PublicUrl(request.urls[0]));
    }
    const auto version = reference["version"].get<int64_t>();
    PARKA_TRY(Gather(
        roots,
        fmt::format("/subjects/{}/versions/{}", UrlEncoded(reference["subject"].get<std::string>()),
                    version < 0 ? "latest" : std::to_string(version)),
        all));
  }
  all.schemas.push_back(json["schema"].get<std::string>());
  return Status::OK();
}

Result<AvroSchemaPtr> SchemaRegistry::Fetch(const std::vector<std::string>& roots,
                                            const std::string& path) {
  Gathered all;
  PARKA_TRY(Gather(roots, path, all));
  // As the fields of one record, each schema can name the types of those before it.
  std::vector<std::string> fields;
  fields.reserve(all.schemas.size());
  for (const std::string& schema : all.schemas)
    fields.push_back(fmt::format(R"({{"name":"f{}","type":{}}})", fields.size(), schema));
  const Result<AvroSchemaPtr> record = ParseAvroSchema(
      fmt::format(R"({{"type":"record","name":"_all","fields":[{}]}})", fmt::join(fields, ",")));
  PARKA_TRY(Annotate(record.status(), PublicUrl(roots[0] + path)));
  return (*record)->fields.back().type;
}

Result<AvroSchemaPtr> SchemaRegistry::SchemaAt(const std::string& urls) {
  std::vector<std::string> roots = SplitList(urls);
  std::string path;
  for (std::string& root : roots) {
    const size_t at = std::min({root.rfind("/subjects/"), root.rfind("/schemas/"), root.size()});
    if (at < root.size()) path = root.substr(at);
    root.erase(at);
  }
  if (roots.empty()) return Usage("the schema registry's address is blank");
  return Fetch(roots, path);
}

Result<AvroSchemaPtr> SchemaRegistry::SchemaOf(std::string_view tag) {
  if (tag.empty()) return Invalid("the message does not start with a schema's id");
  if (const auto found = known_.find(tag); found != known_.end()) return found->second;
  const Result<AvroSchemaPtr> fetched = Fetch(urls_, PathOfTag(tag));
  if (Is(fetched.status(), ErrorKind::kNotFound)) return Invalid("{}", fetched.status().message());
  // A refused login, say, is no fault of the message.
  if (Is(fetched.status(), ErrorKind::kInvalid)) return IoError("{}", fetched.status().message());
  if (fetched.ok()) known_.emplace(tag, *fetched);
  return fetched;
}

}  // namespace parka
