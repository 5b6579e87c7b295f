// Signed JSON calls to AWS Glue, through the core library of the AWS SDK.

#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/runtime.h"
#include "base/settings.h"
#include "storage/s3_connection.h"

namespace parka {

class GlueClient {
 public:
  static Result<GlueClient> Make(const Settings& settings, RuntimePtr runtime);

  const std::string& region() const { return aws_.region; }

  /// Tries again after throttling and passing failures, also those of a batch's items, so the
  /// request must be safe to repeat. An item's error of the code `forgiven` is none.
  Result<nlohmann::json> Call(const std::string& operation, const nlohmann::json& request,
                              std::string_view forgiven = "") const;
  /// False if there have been enough attempts, or the caller has asked to stop.
  bool WaitToRetry(int attempts) const;

 private:
  /// With Glue's endpoint and region in place of those of S3.
  S3Settings aws_;
  RuntimePtr runtime_;
};

}  // namespace parka
