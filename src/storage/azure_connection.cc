#include "storage/azure_connection.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "storage/transport.h"

namespace parka {
namespace {

// A URI decides where a token goes, so it may name no other domain.
constexpr auto kAzureDomains = std::to_array<std::string_view>(
    {"core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn", "storage.azure.net",
     "fabric.microsoft.com"});

bool IsAzureName(std::string_view name, std::string_view marks) {
  return !name.empty() && std::ranges::all_of(name, [&](unsigned char c) {
    return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

std::string FirstVariable(const char* name, const char* other) {
  const std::string value = EnvironmentText(name);
  return value.empty() ? EnvironmentText(other) : value;
}

// All but the container. The host is empty unless the settings name an account.
Result<AzureSettings> AzureEnvironment() {
  StringMap entries;
  for (const std::string& entry :
       SplitList(EnvironmentText("AZURE_STORAGE_CONNECTION_STRING"), ';')) {
    const size_t at = std::min(entry.find('='), entry.size() - 1);
    entries[ToLower(entry.substr(0, at))] = entry.substr(at + 1);
  }
  AzureSettings found{.account = Lookup(entries, "accountname"),
                      .endpoint = Lookup(entries, "blobendpoint"),
                      .key = Lookup(entries, "accountkey"),
                      .signature = Lookup(entries, "sharedaccesssignature")};
  if (entries.empty()) {
    found = {.account = FirstVariable("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"),
             .endpoint = EnvironmentText("AZURE_STORAGE_SERVICE_ENDPOINT"),
             .key = FirstVariable("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"),
             .signature = EnvironmentText("AZURE_STORAGE_SAS_TOKEN")};
  } else if (found.account.empty() && found.endpoint.empty()) {
    return Invalid("AZURE_STORAGE_CONNECTION_STRING has neither AccountName nor BlobEndpoint");
  }
  if (const size_t query = found.endpoint.find('?'); query != std::string::npos) {
    found.signature = found.endpoint.substr(query);
    found.endpoint.resize(query);
  }
  const auto is_base64 = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '/' || c == '=';
  };
  if (found.key.size() % 4 != 0 || !std::ranges::all_of(found.key, is_base64)) {
    return Invalid("{} is not Base64", entries.empty() ? "AZURE_STORAGE_KEY" : "AccountKey");
  }
  if (found.signature.starts_with('?')) found.signature.erase(0, 1);
  while (found.endpoint.ends_with('/')) found.endpoint.pop_back();
  if (!found.endpoint.empty()) {
    PARKA_TRY(CheckEndpoint(entries.empty() ? "AZURE_STORAGE_SERVICE_ENDPOINT" : "BlobEndpoint",
                            found.endpoint));
    const size_t start = found.endpoint.find("//") + 2;
    const size_t blob = found.endpoint.find(".blob.");
    if (found.account.empty() && blob != std::string::npos) {
      found.account = found.endpoint.substr(start, found.endpoint.find('.') - start);
    }
  }
  if (found.account.empty()) return found;
  if (!IsAzureName(found.account, "-")) return Invalid("the Azure account's name is not valid");
  entries.emplace("endpointsuffix", kAzureDomains[0]);
  found.host = fmt::format("{}.dfs.{}", found.account, entries["endpointsuffix"]);
  return found;
}

}  // namespace

Result<AzureSettings> LoadAzureSettings(std::string_view authority) {
  const size_t at = authority.find('@');
  const std::string_view container = authority.substr(0, at);
  std::string host = at == std::string_view::npos ? "" : ToLower(authority.substr(at + 1));
  // Not echoed, as it may hold a secret.
  if (!IsAzureName(container, "-_$") || (container != authority && !IsAzureName(host, "-."))) {
    return Usage(
        "write az://container/prefix or abfss://container@account.dfs.core.windows.net/prefix");
  }
  PARKA_ASSIGN(AzureSettings settings, AzureEnvironment());
  if (host.empty() || host == settings.account) host = settings.host;
  if (host.empty()) {
    return Usage(
        "the container {0} has no account: set AZURE_STORAGE_ACCOUNT, or write "
        "abfss://{0}@ACCOUNT.dfs.core.windows.net",
        container);
  }
  const std::string account = host.substr(0, host.find('.'));
  if (host == account) host = fmt::format("{}.dfs.{}", account, kAzureDomains[0]);
  if (!settings.account.empty() && settings.account != account) settings = {};
  if (settings.endpoint.empty()) {
    const size_t dfs = host.find(".dfs.");
    const bool is_azure =
        dfs != std::string::npos && std::ranges::count(kAzureDomains, host.substr(dfs + 5)) > 0;
    if (!is_azure && host != settings.host) {
      return Usage("{} is not one of Azure's hosts; set AZURE_STORAGE_SERVICE_ENDPOINT", host);
    }
    settings.endpoint =
        fmt::format("https://{}.blob.{}", host.substr(0, dfs), host.substr(dfs + 5));
  }
  settings.container = container;
  settings.account = account;
  settings.host = std::move(host);
  return settings;
}

}  // namespace parka
