#include "storage/file_listing.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <span>

#include "base/text.h"
#include "storage/bucket_client.h"
#include "storage/local_file.h"
#include "storage/object_file.h"
#include "storage/paths.h"
#include "storage/stream_log.h"

namespace parka {
namespace {

using Segments = std::vector<std::string>;
using ListedFiles = std::vector<ListedFile>;
using OpenedFile = Result<std::shared_ptr<arrow::io::RandomAccessFile>>;

constexpr std::string_view kWildcards = "*?[";

Segments SegmentsOf(std::string_view path) {
  Segments segments;
  for (size_t at = 0; at < path.size();) {
    const size_t end = std::min(path.find('/', at), path.size());
    if (end > at) segments.emplace_back(path.substr(at, end - at));
    at = end + 1;
  }
  return segments;
}

// Spark reads partition folders such as _day=5. Word keeps "~$" files beside open documents, and
// Hadoop copies into "._COPYING_" files.
bool IsHiddenName(std::string_view name) {
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with("._COPYING_") ||
         (name.starts_with('_') && name.find('=') == std::string_view::npos);
}

// Decides on paths below a base folder. Without a pattern, it is the folder itself that is wanted.
class PathFilter {
 public:
  PathFilter(std::string base, Segments pattern)
      : base_(std::move(base)), pattern_(std::move(pattern)) {}

  std::string NameOf(std::string_view path) const {
    return base_.ends_with('/') ? fmt::format("{}{}", base_, path) : JoinPath(base_, path);
  }

  /// Whether the file is wanted, or the folder may hold files that are.
  Result<bool> Admits(const Segments& path, bool is_folder) const {
    for (size_t i = 0; i < path.size(); ++i) {
      if (!IsHiddenName(path[i])) continue;
      PARKA_TRY(RefuseTable(std::span(path).first(i), path[i]));
      return false;
    }
    if (!Matched(pattern_, path, is_folder)) return false;
    if (path.size() > 1 && path[path.size() - 2] == "metadata" &&
        path.back().ends_with(".metadata.json")) {
      return IsTable(std::span(path).first(path.size() - 2), "");
    }
    return true;
  }

  /// Lists the log of Spark's streaming that the path is in, if any, as a file without `open`.
  void NoteStreamLog(std::string_view path, ListedFiles& files) const {
    if (path.find(kStreamLogFolder) == path.npos) return;
    for (; !path.empty(); path = ParentPath(path)) {
      if (BaseName(path) == kStreamLogFolder) files.push_back({.name = NameOf(path)});
    }
  }

  /// Of a file that is admitted.
  ListedFile Describe(std::string path) const {
    const Segments segments = SegmentsOf(path);
    const size_t below = std::min(*Matched(pattern_, segments, false), segments.size() - 1);
    return {.path = path,
            .name = NameOf(path),
            .folders = fmt::format("{}", fmt::join(segments.begin() + static_cast<ptrdiff_t>(below),
                                                   segments.end() - 1, "/"))};
  }

 private:
  using Span = std::span<const std::string>;

  // How many leading names the pattern takes. With `may_go_on`, the path may end before it does.
  static std::optional<size_t> Matched(Span pattern, Span path, bool may_go_on) {
    // reached[n]: the names so far match the first n parts of the pattern.
    std::vector<bool> reached(pattern.size() + 1);
    reached[0] = true;
    for (size_t taken = 0;; ++taken) {
      for (size_t n = 0; n < pattern.size(); ++n) {
        if (reached[n] && pattern[n] == "**") reached[n + 1] = true;
      }
      if (reached.back()) return taken;
      if (std::ranges::count(reached, true) == 0) return std::nullopt;
      if (taken == path.size()) return may_go_on ? std::optional(taken) : std::nullopt;
      std::vector<bool> next(reached.size());
      for (size_t n = 0; n < pattern.size(); ++n) {
        if (!reached[n] || fnmatch(pattern[n].c_str(), path[taken].c_str(), 0) != 0) continue;
        next[pattern[n] == "**" ? n : n + 1] = true;
      }
      reached = std::move(next);
    }
  }

  // A table's folder also holds the old versions of its rows.
  Status RefuseTable(Span folder, std::string_view entry) const {
    const bool is_hudi = entry == ".hoodie" || entry.starts_with(".hoodie_partition_metadata");
    if (!is_hudi && entry != "_delta_log") return Status::OK();
    // A pattern may pass a table by, as "*.csv" does.
    const bool is_wanted =
        Matched(pattern_, folder, false) || (entry != ".hoodie" && MatchesDataIn(folder));
    if (!is_wanted) return Status::OK();
    if (!is_hudi) return IsTable(folder, "");
    return IsTable(folder, "; read it with `parka read --format arrow`, or in SQL as hudi.`path`");
  }

  bool MatchesDataIn(Span folder) const {
    Segments path(folder.begin(), folder.end());
    path.emplace_back("part-0.parquet");
    return Matched(pattern_, path, false).has_value();
  }

  Status IsTable(Span folder, std::string_view advice) const {
    return Invalid("{} is a table or a part of one, not a folder of input files{}",
                   folder.empty() ? base_ : NameOf(fmt::format("{}", fmt::join(folder, "/"))),
                   advice);
  }

  const std::string base_;
  const Segments pattern_;
};

// The folder before the first wildcard, and the rest.
std::pair<std::string, Segments> SplitPattern(const std::string& source) {
  const size_t slash = source.rfind('/', source.find_first_of(kWildcards));
  if (slash == std::string::npos) return {"", SegmentsOf(source)};
  return {source.substr(0, std::max<size_t>(slash, 1)), SegmentsOf(source.substr(slash))};
}

bool HasWildcard(std::string_view text) {
  return text.find_first_of(kWildcards) != std::string_view::npos;
}

ListedFile OnDisk(ListedFile file, const struct stat& info) {
  file.size = info.st_size;
  file.modified_ms = info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000;
  file.version = fmt::format("{}-{}-{}.{}-{}.{}", info.st_ino, info.st_size, info.st_mtim.tv_sec,
                             info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
  file.open = [name = file.name, size = file.size, inode = info.st_ino]() -> OpenedFile {
    PARKA_ASSIGN(LocalFile opened, LocalFile::Open(name, O_RDONLY));
    PARKA_ASSIGN(const struct stat now, opened.Stat());
    if (now.st_ino != inode || now.st_size < size) {
      return Conflict("{} was replaced while it was being read", name);
    }
    return LocalInput(std::move(opened), size);
  };
  return file;
}

// Links are followed last, so that what has a name of its own is listed under that name.
class DiskWalk {
 public:
  DiskWalk(const PathFilter& filter, const arrow::StopToken& stop) : filter_(filter), stop_(stop) {}

  Result<ListedFiles> Run() {
    // A link to a folder above would lead back here.
    std::error_code error;
    for (auto above = std::filesystem::canonical(FolderName(""), error); !error;
         above = above.parent_path()) {
      if (struct stat info{}; stat(above.c_str(), &info) == 0) IsNew(info);
      if (!above.has_relative_path()) break;
    }
    PARKA_TRY(Walk(""));
    for (; !links_.empty(); links_.pop_front()) PARKA_TRY(Visit(links_.front(), true));
    return std::move(files_);
  }

 private:
  std::string FolderName(const std::string& path) const {
    const std::string name = filter_.NameOf(path);
    return name.empty() ? "." : name;
  }

  bool IsNew(const struct stat& info) { return seen_.emplace(info.st_dev, info.st_ino).second; }

  Status Walk(const std::string& folder) {
    if (stop_.IsStopRequested()) return Cancelled("interrupted");
    std::error_code error;
    std::vector<std::string> names;
    for (std::filesystem::directory_iterator entry(FolderName(folder), error), end;
         !error && entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error.value() != ENOENT && error.value() != ENOTDIR) {
      return DiskError("list", FolderName(folder), error.value());
    }
    std::ranges::sort(names);
    for (const std::string& name : names) PARKA_TRY(Visit(JoinPath(folder, name), false));
    return Status::OK();
  }

  Status Visit(const std::string& path, bool through_link) {
    const Segments segments = SegmentsOf(path);
    filter_.NoteStreamLog(path, files_);
    PARKA_ASSIGN(bool wanted, filter_.Admits(segments, /*is_folder=*/true));
    if (!wanted) return Status::OK();
    const std::string name = filter_.NameOf(path);
    struct stat info{};
    if ((through_link ? stat(name.c_str(), &info) : lstat(name.c_str(), &info)) != 0) {
      return errno == ENOENT || errno == ELOOP ? Status::OK() : DiskError("read", name, errno);
    }
    if (S_ISLNK(info.st_mode)) links_.push_back(path);
    if (S_ISDIR(info.st_mode)) return IsNew(info) ? Walk(path) : Status::OK();
    if (!S_ISREG(info.st_mode)) return Status::OK();
    PARKA_ASSIGN(wanted, filter_.Admits(segments, /*is_folder=*/false));
    if (wanted && (IsNew(info) || !through_link)) {
      files_.push_back(OnDisk(filter_.Describe(path), info));
    }
    return Status::OK();
  }

  const PathFilter& filter_;
  const arrow::StopToken& stop_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  std::deque<std::string> links_;
  ListedFiles files_;
};

Status NamesNothing(std::string_view source) {
  return NotFound(
      "cannot read {}: {}", source,
      HasWildcard(source) ? "no file has this name or matches it" : "it does not exist");
}

Result<ListedFiles> ListOnDisk(const std::string& source, const arrow::StopToken& stop) {
  struct stat info{};
  if (stat(source.c_str(), &info) == 0) {
    if (S_ISDIR(info.st_mode)) return DiskWalk(PathFilter(source, {}), stop).Run();
    if (!S_ISREG(info.st_mode)) return Invalid("{} is neither a file nor a folder", source);
    return ListedFiles{OnDisk({.path = std::string(BaseName(source)), .name = source}, info)};
  }
  if (errno != ENOENT && errno != ENOTDIR) return DiskError("read", source, errno);
  if (!HasWildcard(source)) return NamesNothing(source);
  auto [base, pattern] = SplitPattern(source);
  PARKA_ASSIGN(ListedFiles files, DiskWalk(PathFilter(base, std::move(pattern)), stop).Run());
  if (files.empty()) return NamesNothing(source);
  return files;
}

// Keys are taken as they are, since "a//b" and "a/b" are two objects.
class BucketWalk {
 public:
  BucketWalk(std::shared_ptr<BucketClient> bucket, arrow::StopToken stop)
      : bucket_(std::move(bucket)), stop_(std::move(stop)) {}

  Result<ListedFiles> List(const std::string& key) const {
    ListedFiles files;
    bool is_marked = key.empty();
    if (!key.empty()) {
      PARKA_ASSIGN(const auto object, bucket_->Head(key));
      is_marked = object && object->is_folder;
      if (object && !is_marked) {
        files.push_back(Stored({.path = std::string(BaseName(key))}, *object));
        // Some tools mark a folder with an empty object of its name.
        if (object->size > 0) return files;
      }
    }
    ListedFiles below;
    PARKA_ASSIGN(const bool is_folder, ListBelow(key, {}, below));
    if (is_folder || is_marked) return below;
    if (files.empty() && HasWildcard(key)) {
      auto [base, pattern] = SplitPattern(key);
      PARKA_TRY(ListBelow(base, std::move(pattern), files));
    }
    if (files.empty()) return NamesNothing(bucket_->UriOf(key));
    return files;
  }

 private:
  // Returns whether there is any object, wanted or not.
  Result<bool> ListBelow(const std::string& folder, Segments pattern, ListedFiles& files) const {
    const PathFilter filter(bucket_->UriOf(folder), std::move(pattern));
    const std::string prefix = AsPrefix(folder);
    bool found = false;
    const auto take = [&](const ObjectPage& page) -> Result<bool> {
      if (stop_.IsStopRequested()) return Cancelled("interrupted");
      for (const StoredObject& object : page.objects) {
        found = true;
        filter.NoteStreamLog(object.key.substr(prefix.size()), files);
        if (object.is_folder || object.key.ends_with('/') || object.key.ends_with("_$folder$")) {
          continue;
        }
        const std::string path = object.key.substr(prefix.size());
        PARKA_ASSIGN(const bool wanted, filter.Admits(SegmentsOf(path), /*is_folder=*/false));
        if (wanted) files.push_back(Stored(filter.Describe(path), object));
      }
      return true;
    };
    PARKA_TRY(bucket_->List({.prefix = prefix, .recursive = true}, take));
    return found;
  }

  ListedFile Stored(ListedFile file, const StoredObject& object) const {
    file.name = bucket_->UriOf(object.key);
    file.storage = &bucket_->traits();
    file.size = object.size;
    file.modified_ms = object.modified_ms;
    file.version =
        object.md5.empty() ? object.version : fmt::format("{} {}", object.md5, object.size);
    file.open = [bucket = bucket_, object]() -> OpenedFile {
      return OpenObject(bucket, object.key, object.size, object.version);
    };
    return file;
  }

  const std::shared_ptr<BucketClient> bucket_;
  const arrow::StopToken stop_;
};

Result<ListedFiles> ListInStore(const std::string& source, const arrow::StopToken& stop) {
  const Location location = ParseLocation(source);
  PARKA_ASSIGN(auto bucket, BucketClient::Open(location));
  bucket->WatchStop(stop);
  const BucketWalk walk(std::move(bucket), stop);
  const std::string tidy_key(location.key());
  const size_t name = source.find_first_not_of('/', source.find(':') + 1);
  std::string key = source.substr(std::min(source.find('/', name), source.size()));
  while (key.ends_with('/')) key.pop_back();
  if (key.size() > tidy_key.size() + 1) {
    // A doubled slash is part of the key, or else a slip. Some stores refuse such keys outright.
    Result<ListedFiles> exact = walk.List(key.substr(1));
    const bool is_refused = exact.status().message().find("HTTP 400") != std::string::npos;
    if (!Is(exact.status(), ErrorKind::kNotFound) && !is_refused) return exact;
  }
  return walk.List(tidy_key);
}

// Orders paths as a walk does, which takes all of "a/" before "a.csv".
bool IsWalkedBefore(const ListedFile& a, const ListedFile& b) {
  const auto rank = [](unsigned char c) { return c == '/' ? 0 : c + 1; };
  return std::ranges::lexicographical_compare(a.path, b.path, {}, rank, rank);
}

Result<ListedFiles> ListWithLogs(const std::string& source, const arrow::StopToken& stop) {
  // Checks the scheme, the host and the bucket's name.
  PARKA_ASSIGN(const StoragePtr storage, OpenStorage(source));
  std::string path = source;
  if (source.starts_with("file:") || source.starts_with('~')) path = storage->root();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  PARKA_ASSIGN(ListedFiles files, storage->traits().is_file_system ? ListOnDisk(path, stop)
                                                                   : ListInStore(source, stop));
  std::ranges::sort(files, IsWalkedBefore);
  return files;
}

// Those among the files, and the one that there may be above a partition's folder.
std::set<std::string> StreamLogsOf(const ListedFiles& files) {
  std::set<std::string> logs;
  for (const ListedFile& file : files) {
    if (!file.open) logs.insert(file.name);
    if (!BaseName(file.path).starts_with("part-")) continue;
    const std::string_view base =
        std::string_view(file.name).substr(0, file.name.size() - file.path.size());
    std::string_view above = ParentPath(base);
    if (BaseName(above).find('=') == above.npos) continue;
    while (BaseName(above).find('=') != above.npos) above = ParentPath(above);
    logs.insert(JoinPath(above, kStreamLogFolder));
  }
  return logs;
}

}  // namespace

Result<ListedFiles> ListFiles(const std::string& source, const arrow::StopToken& stop) {
  PARKA_ASSIGN(ListedFiles files, ListWithLogs(source, stop));
  PARKA_ASSIGN(const StoragePtr named, OpenStorage(source));
  // A file that is named, in any spelling, is read as it is.
  if (files.size() == 1 && (files[0].name == source || files[0].name == named->root()))
    return files;
  std::map<std::string, std::unordered_set<std::string>> committed;
  for (const std::string& log : StreamLogsOf(files)) {
    const Result<ListedFiles> batches = ListWithLogs(log, stop);
    if (Is(batches.status(), ErrorKind::kNotFound)) continue;
    PARKA_TRY(batches.status());
    PARKA_ASSIGN(committed[log.substr(0, log.size() - kStreamLogFolder.size())],
                 CommittedByStream(*batches));
  }
  // A batch may have been committed after its files were listed, half written.
  if (!committed.empty()) PARKA_TRY(ListWithLogs(source, stop).Value(&files));
  std::erase_if(files, [&](const ListedFile& file) {
    const auto log = std::find_if(committed.rbegin(), committed.rend(), [&](const auto& entry) {
      return file.name.starts_with(entry.first);
    });
    return !file.open ||
           (log != committed.rend() && !log->second.contains(std::string(BaseName(file.name))));
  });
  return files;
}

}  // namespace parka
