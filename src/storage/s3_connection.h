// Setting up the AWS SDK and its clients.

#pragma once

#include <memory>
#include <string>

#include "base/error.h"

namespace Aws::Client {
struct ClientConfiguration;
}
namespace Aws::S3 {
class S3Client;
}

namespace parka {

/// How to reach S3, from the environment and the AWS profile.
struct S3Settings {
  std::string endpoint;  ///< Empty for AWS itself.
  std::string region;
  std::string ca_bundle;
  int max_attempts = 0;
};

/// Starts the AWS SDK on first use.
Result<S3Settings> LoadS3Settings();

/// Certificates, proxy and timeouts, for any of AWS's services.
void SetUpAwsHttp(const S3Settings& settings, Aws::Client::ClientConfiguration& config);

/// A client that does not retry. It is shared, and lasts as long as the process.
const Aws::S3::S3Client& S3ClientFor(const S3Settings& settings);

}  // namespace parka
