// Parsing locations, and the hidden files that lie beside a table's own.

#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace parka {

/// A path or URI with one spelling for each scheme.
struct Location {
  std::string scheme;  ///< "file" for a bare path, "s3" for s3a, and "abfss" for all of Azure's.
  std::string host;    ///< Of a file: URI that names another machine.
  std::string path;    ///< In a store, "bucket/key". No doubled or trailing slashes.

  bool is_on_disk() const { return scheme == "file"; }
  bool is_in_store() const { return scheme == "s3" || scheme == "gs" || scheme == "abfss"; }
  /// On Azure, "container" or "container@account.dfs.core.windows.net".
  std::string_view bucket() const { return std::string_view(path).substr(0, path.find('/')); }
  std::string_view key() const {
    return std::string_view(path).substr(std::min(bucket().size() + 1, path.size()));
  }
};

/// Like Hadoop, takes the text literally: partition folders hold '%' of their own.
Location ParseLocation(std::string_view uri);

/// The URIs by which Hadoop's drivers know the bucket of `location`, the usual one first.
std::vector<std::string> BucketSpellings(const Location& location);

/// Refuses a path that leaves the root. Paths come from rows and from stored plans.
Status CheckBelowRoot(const Storage& storage, std::string_view path);

/// Where Hadoop's local file system keeps the checksums of `path`.
std::string ChecksumPath(std::string_view path);

/// A fresh name beside `path` for a file that is not yet complete.
std::string StagingPath(std::string_view path);

/// Drops checksum and staging files, and sorts by name.
std::vector<FileInfo> VisibleEntries(std::vector<FileInfo> entries);

}  // namespace parka
