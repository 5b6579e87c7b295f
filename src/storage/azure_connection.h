// Which Azure account a URI means, and how to reach it.

#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace parka {

struct AzureSettings {
  std::string container;
  std::string account;
  std::string host;      ///< As in Hadoop's URIs: "account.dfs.core.windows.net".
  std::string endpoint;  ///< Of the Blob service, without a trailing slash.
  /// Secrets. Without either, the SDK's default chain of credentials signs in.
  std::string key;
  std::string signature;
};

/// From "container" or "container@host", and the environment. What that says of one account is
/// never used for another.
Result<AzureSettings> LoadAzureSettings(std::string_view authority);

}  // namespace parka
