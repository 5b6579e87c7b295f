// Access tokens from Google's application default credentials.

#pragma once

#include <memory>
#include <string>

#include "base/error.h"

namespace parka {

/// Thread-safe. Errors hold no secret.
class GoogleCredentials {
 public:
  /// Looks at the environment and sends nothing. Tokens are shared within the process.
  static Result<GoogleCredentials> Find();

  /// One that lasts a few minutes more.
  Result<std::string> Token() const;
  /// For a token that was refused.
  void Forget(const std::string& token) const;

 private:
  struct Cached;
  Cached& cached() const;

  /// The first that is not empty holds.
  std::string given_token_;
  std::string file_;
  std::string metadata_host_;
};

}  // namespace parka
