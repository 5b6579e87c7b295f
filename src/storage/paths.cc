#include "storage/paths.h"

#include <algorithm>
#include <cctype>

#include "base/host.h"
#include "base/text.h"

namespace parka {
namespace {

constexpr std::string_view kChecksumSuffix = ".crc";
constexpr std::string_view kStagingSuffix = ".parka-tmp";

bool IsScheme(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-';
  });
}

std::string WithSingleSlashes(std::string_view path) {
  std::string result;
  for (const char c : path) {
    if (c != '/' || !result.ends_with('/')) result += c;
  }
  if (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

std::string_view FolderPrefix(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

Location ParseLocation(std::string_view uri) {
  const size_t colon = uri.find(":/");
  if (colon == std::string_view::npos || !IsScheme(uri.substr(0, colon))) {
    return {.scheme = "file", .path = WithSingleSlashes(uri)};
  }
  Location location{.scheme = ToLower(uri.substr(0, colon))};
  if (location.scheme == "s3a") location.scheme = "s3";
  std::string_view rest = uri.substr(colon + 1);
  if (rest.starts_with("//")) {
    rest.remove_prefix(2);
    if (location.scheme == "file") {
      const std::string_view host = rest.substr(0, rest.find('/'));
      if (host != "localhost") location.host = host;
      rest.remove_prefix(host.size());
      if (rest.empty()) rest = "/";
    }
  }
  location.path = WithSingleSlashes(rest);
  for (const char* azure : {"az", "abfs", "wasb", "wasbs"}) {
    if (location.scheme == azure) location.scheme = "abfss";
  }
  if (const size_t blob = location.bucket().find(".blob.");
      location.scheme == "abfss" && blob != std::string_view::npos) {
    location.path.replace(blob + 1, 4, "dfs");
  }
  return location;
}

std::vector<std::string> BucketSpellings(const Location& location) {
  const std::string bucket(location.bucket());
  if (location.scheme == "s3") return {"s3a://" + bucket, "s3://" + bucket};
  const size_t dfs = bucket.find(".dfs.");
  if (location.scheme != "abfss" || dfs == std::string::npos) {
    return {location.scheme + "://" + bucket};
  }
  const std::string blob = std::string(bucket).replace(dfs + 1, 3, "blob");
  return {"abfss://" + bucket, "abfs://" + bucket, "wasbs://" + blob, "wasb://" + blob};
}

Status CheckBelowRoot(const Storage& storage, std::string_view path) {
  if (path.find('\0') != std::string_view::npos) {
    return Invalid("a path in {} holds a NUL character", storage.root());
  }
  if (fmt::format("/{}/", path).find("/../") != std::string::npos) {
    return Invalid("the path {} leads out of {}", path, storage.root());
  }
  return Status::OK();
}

std::string ChecksumPath(std::string_view path) {
  return fmt::format("{}.{}{}", FolderPrefix(path), BaseName(path), kChecksumSuffix);
}

std::string StagingPath(std::string_view path) {
  return fmt::format("{}.{:016x}{}", FolderPrefix(path), SystemHost()->Random(), kStagingSuffix);
}

std::vector<FileInfo> VisibleEntries(std::vector<FileInfo> entries) {
  std::erase_if(entries, [](const FileInfo& entry) {
    return !entry.is_folder && entry.name.starts_with('.') &&
           (entry.name.ends_with(kChecksumSuffix) || entry.name.ends_with(kStagingSuffix));
  });
  std::ranges::sort(entries, {}, &FileInfo::name);
  return entries;
}

}  // namespace parka
