#include "storage/storage.h"

#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "storage/local_storage.h"
#include "storage/object_storage.h"
#include "storage/paths.h"

namespace parka {

Result<std::optional<VersionedFile>> Storage::ReadIfPresent(const std::string& path) {
  Result<VersionedFile> file = Read(path);
  if (Is(file.status(), ErrorKind::kNotFound)) return std::nullopt;
  return std::move(file).As<std::optional<VersionedFile>>();
}

std::string Storage::PathOf(std::string_view path) const {
  return root() == "/" ? fmt::format("/{}", path) : JoinPath(root(), path);
}

std::string Storage::StoredUri(std::string_view path) const {
  const std::string full = PathOf(path);
  return std::string(traits().stored_prefix) +
         (traits().is_file_system ? full : ParseLocation(full).path);
}

std::optional<std::string> Storage::RelativePath(std::string_view uri) const {
  const Location base = ParseLocation(root());
  const Location target = ParseLocation(uri);
  if (target.scheme != base.scheme) return std::nullopt;
  if (target.path == base.path) return "";
  const std::string prefix = base.path == "/" ? base.path : base.path + "/";
  if (!target.path.starts_with(prefix)) return std::nullopt;
  std::string relative = target.path.substr(prefix.size());
  if (!CheckBelowRoot(*this, relative).ok()) return std::nullopt;
  return relative;
}

Result<StoragePtr> OpenStorage(std::string_view uri) {
  // No shell has expanded a path that comes from Python, SQL or a file of properties.
  const char* home = uri == "~" || uri.starts_with("~/") ? std::getenv("HOME") : nullptr;
  const Location location =
      ParseLocation(home ? fmt::format("{}{}", home, uri.substr(1)) : std::string(uri));
  // Neither error quotes the URI, which may hold a secret.
  if (!location.is_on_disk() && !location.is_in_store()) {
    return Unsupported("{}:// is not supported; use a local path, s3://, gs://, az:// or abfss://",
                       location.scheme);
  }
  if (location.scheme == "abfss" &&
      (uri.find("?sig=") != uri.npos || uri.find("&sig=") != uri.npos)) {
    return Usage("a URI may not hold a SAS token; put it in AZURE_STORAGE_SAS_TOKEN");
  }
  if (location.is_in_store()) return OpenObjectStorage(location);
  if (const size_t colon = uri.find(':');
      colon != uri.npos &&
      ParseLocation(fmt::format("{}://", uri.substr(0, colon))).is_in_store()) {
    return Usage("write {0}://, or for a local path ./{0}:", uri.substr(0, colon));
  }
  if (location.path.empty()) return Usage("the table's path is empty");
  if (!location.host.empty()) {
    return Usage("{} names the host {}; a local path is written file:///path", uri, location.host);
  }
  std::error_code error;
  const auto absolute = std::filesystem::absolute(location.path, error);
  if (error) return IoError("cannot resolve {}: {}", uri, error.message());
  return OpenLocalStorage(ParseLocation(absolute.lexically_normal().string()).path);
}

}  // namespace parka
