// A time cannot tell which files have been read, since files arrive late, share times and are
// touched. So the checkpoint names each file with its content. A time decides only where that is
// all there is: after Hudi Streamer, and after the user has set one.

#include "ingest/sources/file_selection.h"

#include <arrow/io/interfaces.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <unordered_map>
#include <unordered_set>

#include "base/content_hash.h"
#include "ingest/digest.h"
#include "ingest/sources/file_copies.h"
#include "ingest/sources/file_lineage.h"

namespace parka {
namespace {

// Files that have left the folder may come back, and are remembered up to this many.
constexpr size_t kRememberedGoneFiles = 10'000;
// A file that has changed this recently may still be growing.
constexpr int64_t kSettlingMs = 100;
constexpr int64_t kEndingBytes = 1 << 20;
// Instants are larger numbers than any time in milliseconds.
constexpr int64_t kLatestFileTime = 10'000'000'000'000;

// Without its content and identity.
FileVersion VersionOf(const ListedFile& file) {
  std::string values;
  for (const std::string& folder : SplitList(file.folders, '/')) {
    if (folder.find('=') != folder.npos) values += "/" + folder;
  }
  const std::string arrival = std::to_string(file.modified_ms) + values;
  return {.name = Digest::Of(file.path).low,
          .size = file.size,
          .stamp = static_cast<uint32_t>(Digest::Of(file.version).low),
          .arrival = static_cast<uint32_t>(Digest::Of(arrival).low),
          .folders = static_cast<uint32_t>(Digest::Of(values).low)};
}

// The same bytes as `read`, under the file's present name and time.
FileVersion WithContentOf(const FileVersion& read, FileVersion version) {
  version.unpacked = read.unpacked;
  version.unpacked_size = read.unpacked_size;
  version.was_plain = read.was_plain;
  version.ending = read.ending;
  return version;
}

// An object is known by its ETag, unless it is text, which may grow or be rotated like a log.
bool IsKnownByBytes(const ListedFile& file, bool follows_text = true) {
  return file.storage->changes_in_place ||
         (follows_text &&
          !IsAmong(ExtensionOf(file.path), {"parquet", "avro", "arrow", "feather"}));
}

Result<uint64_t> ContentOf(const ListedFile& file, int64_t size, bool by_bytes,
                           const Runtime& runtime) {
  if (!by_bytes) return Digest::Of(file.version).low;
  PARKA_ASSIGN(const auto opened, file.open());
  return HashContent(*opened, size, runtime);
}

// A footer of Parquet or Arrow, or a marker of Avro, changes with nearly any of the rows.
Result<uint32_t> EndingOf(const ListedFile& file) {
  PARKA_ASSIGN(const auto opened, file.open());
  const int64_t size = std::min(file.size, kEndingBytes);
  PARKA_ASSIGN(const BufferPtr bytes, opened->ReadAt(file.size - size, size));
  return static_cast<uint32_t>(Digest::Of(std::string_view(*bytes)).low) | 1U;
}

// Empty if the file has gone.
std::optional<bool> LooksUnchanged(const ListedFile& file) {
  struct stat info{};
  if (stat(file.name.c_str(), &info) != 0) return std::nullopt;
  return info.st_size == file.size &&
         info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000 == file.modified_ms;
}

Result<bool> IsSettled(const ListedFile& file, const Runtime& runtime) {
  const int64_t age = runtime.host->NowMs() - file.modified_ms;
  if (!file.storage->changes_in_place || age < 0) return true;
  PARKA_TRY(Pause(runtime, kSettlingMs - age));
  return LooksUnchanged(file).value_or(false);
}

// Otherwise the rows might be those of another version than the checkpoint names.
Status CheckNotRewritten(const ListedFile& file, uint64_t content, const Runtime& runtime) {
  if (!file.storage->changes_in_place || LooksUnchanged(file).value_or(true)) return Status::OK();
  const Result<uint64_t> now = ContentOf(file, file.size, true, runtime);
  // What took its place is another file, which reading would have noticed.
  if (!now.ok() || *now == content) return runtime.CheckStop();
  return Conflict("{} was changed while it was being read", file.name);
}

}  // namespace

// The files that a checkpoint without a source's name has read.
struct UnnamedFiles {
  /// Every file up to this time counts as read. There were `below` of them.
  int64_t floor = INT64_MIN;
  int64_t below = 0;
  std::unordered_set<std::string> ids;

  static constexpr size_t kIdLength = 16;

  static Result<UnnamedFiles> Parse(const std::string& text) {
    const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object()) return Corrupt("the checkpoint's list of files is damaged");
    UnnamedFiles files{json.value("floor", INT64_MIN), json.value("below", int64_t{0})};
    const std::string ids = json.value("read", "");
    for (size_t at = 0; at < ids.size(); at += kIdLength)
      files.ids.insert(ids.substr(at, kIdLength));
    return files;
  }

  bool Names(const ListedFile& file) const {
    const auto digest = Digest::Of(fmt::format("{} {} {}", file.modified_ms, file.size, file.path));
    return ids.contains(digest.Hex().substr(0, kIdLength));
  }
};

class FileSelector::Pass {
 public:
  Pass(FileSelector& selector, const SourcePosition& from, Round& round)
      : selector_(selector), ledger_(selector.ledger_), from_(from), round_(round) {}

  Result<FileSelection> Run() {
    before_unread_ = round_.runtime->host->NowMs();
    PARKA_TRY(ReadPosition());
    PARKA_ASSIGN(selection_.listed, selector_.List(round_));
    const Rules& rules = selector_.rules_;
    std::vector<const ListedFile*> wanted;
    std::unordered_set<uint64_t> present;
    for (const ListedFile& file : selection_.listed) {
      present.insert(Digest::Of(file.path).low);
      if (rules.is_wanted(file)) wanted.push_back(&file);
    }
    if (!rules.mirrors && !ledger_.entries().empty()) PARKA_TRY(FollowRotation(wanted));
    for (const auto& [name, version] : ledger_.entries()) {
      if (!present.contains(name)) gone_.emplace(std::pair(version.arrival, version.size), version);
    }
    std::ranges::sort(wanted, [&](const ListedFile* a, const ListedFile* b) {
      if (rules.is_read_before) return rules.is_read_before(*a, *b);
      return std::tie(a->modified_ms, a->path) < std::tie(b->modified_ms, b->path);
    });
    PARKA_TRY(CheckNoneBelowFloor(wanted));
    room_ = rules.limit > 0 ? rules.limit : INT64_MAX;
    round_.result.lag_unit = "files";
    for (const ListedFile* file : wanted) PARKA_TRY(Consider(*file));

    selection_.has_lost_files = rules.mirrors && round_.takes_deletes && !gone_.empty();
    selection_.next = from_;
    selection_.next.is_completion_time = false;
    if (!selection_.files.empty() || selection_.has_lost_files || has_copies_) PARKA_TRY(Advance());
    return std::move(selection_);
  }

 private:
  Status ReadPosition() {
    const std::optional<int64_t> time = from_.text.empty() ? INT64_MIN : ParseInt(from_.text);
    if (!time) {
      return Invalid(
          "the checkpoint '{}' is not a time in milliseconds, as that of a folder is; pass "
          "--checkpoint or --ignore-checkpoint",
          from_.text);
    }
    newest_ = time_ = *time;
    if (FileLedger::IsIn(from_))
      told_after_ = ParseInt(Lookup(from_.state, kHandedOverState)).value_or(INT64_MAX);
    if (const std::string files = Lookup(from_.state, kUnnamedFilesState); !files.empty()) {
      PARKA_ASSIGN(unnamed_, UnnamedFiles::Parse(files));
    }
    return ledger_.Load(from_, round_);
  }

  Status CheckNoneBelowFloor(const std::vector<const ListedFile*>& wanted) const {
    if (!unnamed_) return Status::OK();
    const int64_t late =
        std::ranges::count_if(
            wanted, [&](const ListedFile* file) { return file->modified_ms <= unnamed_->floor; }) -
        unnamed_->below;
    if (late <= 0) return Status::OK();
    return Invalid(
        "{} new files in {} are older than those that an earlier release's checkpoint names, and "
        "cannot be told from read ones; touch them, or pass --checkpoint {} to go on without them",
        late, selector_.root_, from_.text);
  }

  // By a position that does not name the file's content.
  bool CountsAsRead(const ListedFile& file) const {
    if (unnamed_) return file.modified_ms <= unnamed_->floor || unnamed_->Names(file);
    return file.modified_ms > told_after_ && file.modified_ms <= time_;
  }

  Result<uint64_t> TouchedContent(const ListedFile& file, int64_t size) {
    const std::string key = fmt::format("{} {} {}", size, file.version, file.path);
    auto known = selector_.touched_.find(key);
    if (known != selector_.touched_.end()) return known->second;
    PARKA_ASSIGN(
        const uint64_t content,
        ContentOf(file, size, IsKnownByBytes(file, !selector_.rules_.mirrors), *round_.runtime));
    return selector_.touched_[key] = content;
  }

  Result<bool> StartsWith(const ListedFile& file, const FileVersion& version) {
    if (version.size > file.size) return false;
    PARKA_ASSIGN(const uint64_t start, TouchedContent(file, version.size));
    return start == version.content;
  }

  // Files what has been read under the names that it has now. Equal bytes alone prove nothing,
  // since a new file may repeat one that has gone.
  Status FollowRotation(const std::vector<const ListedFile*>& wanted) {
    std::vector<const ListedFile*> changed;
    std::vector<uint64_t> unchanged;
    for (const ListedFile* file : wanted) {
      const FileVersion now = VersionOf(*file);
      const auto known = ledger_.entries().find(now.name);
      if (known != ledger_.entries().end() && known->second.stamp == now.stamp) {
        unchanged.push_back(now.name);
      } else {
        changed.push_back(file);
      }
    }
    if (changed.empty()) return Status::OK();
    FileLedger::Entries displaced = ledger_.entries();
    for (const uint64_t name : unchanged) displaced.erase(name);
    std::vector<FileVersion> followed;
    PARKA_TRY(FollowRenames(changed, displaced, followed));
    PARKA_TRY(FollowCopies(changed, displaced, followed));
    for (const FileVersion& version : followed) ledger_.Put(version);
    return Status::OK();
  }

  // Takes the files that it explains out of `changed`, and their versions out of `displaced`.
  Status FollowRenames(std::vector<const ListedFile*>& changed, FileLedger::Entries& displaced,
                       std::vector<FileVersion>& followed) {
    std::unordered_map<uint32_t, uint64_t> names;
    for (const auto& [name, version] : displaced) names[version.identity] = name;
    names.erase(0);
    for (const bool by_identity : {true, false}) {
      for (const ListedFile*& file : changed) {
        if (displaced.empty()) break;
        const FileVersion now = VersionOf(*file);
        const auto old = displaced.find(by_identity ? names[IdentityOf(*file)] : now.name);
        if (old == displaced.end() || old->second.folders != now.folders) continue;
        PARKA_ASSIGN(const bool continues, StartsWith(*file, old->second));
        if (!continues) continue;
        if (old->first != now.name) {
          ledger_.Erase(old->first);
          followed.emplace_back(old->second).name = now.name;
        }
        displaced.erase(old);
        file = nullptr;
      }
      std::erase(changed, nullptr);
    }
    return Status::OK();
  }

  // The longest of the versions that the file repeats at its start.
  Result<std::optional<ReadStart>> StartOf(const ListedFile& file,
                                           std::vector<FileVersion> versions, bool is_compressed) {
    for (const FileVersion& version : versions) {
      if (file.storage->changes_in_place || version.size != file.size) continue;
      PARKA_ASSIGN(const bool is_same, StartsWith(file, version));
      if (is_same) return ReadStart{version, /*is_whole=*/true};
    }
    std::erase_if(versions,
                  [&](const auto& old) { return !is_compressed && old.size > file.size; });
    if (versions.empty() || !IsKnownByBytes(file)) return std::nullopt;
    return FindReadStart(file, std::move(versions), *round_.runtime);
  }

  // A compressed file may hold any that has gone, and a new plain one a log that was then emptied.
  // A store renames an object by copying it, so a new one there may be any that has gone.
  Status FollowCopies(const std::vector<const ListedFile*>& changed, FileLedger::Entries& displaced,
                      std::vector<FileVersion>& followed) {
    const std::string& moved_objects = selector_.rules_.moved_objects;
    std::unordered_set<uint64_t> rewritten;
    for (const ListedFile& file : selection_.listed) {
      const auto old = displaced.find(Digest::Of(file.path).low);
      if (old != displaced.end() && old->second.identity == IdentityOf(file))
        rewritten.insert(old->first);
    }
    for (const ListedFile* file : changed) {
      FileVersion now = VersionOf(*file);
      const auto original =
          ledger_.entries().find(Digest::Of(file->path.substr(0, file->path.rfind('.'))).low);
      const bool has_original = original != ledger_.entries().end();
      if (displaced.empty() && !has_original) continue;
      PARKA_ASSIGN(const auto compression, IsKnownByBytes(*file)
                                               ? InputFileOf(*file).Compression()
                                               : arrow::Compression::UNCOMPRESSED);
      const bool is_compressed = compression != arrow::Compression::UNCOMPRESSED;
      const bool is_object = !file->storage->changes_in_place;
      const bool may_be_any = is_compressed || (is_object && moved_objects != "read");
      if (!may_be_any && (rewritten.empty() || (!is_object && rewritten.contains(now.name))))
        continue;
      std::vector<FileVersion> candidates;
      if (is_compressed && has_original) candidates.push_back(original->second);
      for (const auto& [name, version] : displaced) {
        if (version.folders == now.folders && (may_be_any || rewritten.contains(name)))
          candidates.push_back(version);
      }
      PARKA_ASSIGN(const auto start, StartOf(*file, std::move(candidates), is_compressed));
      if (!start) continue;
      const bool is_in_doubt = is_object && !rewritten.contains(start->version.name) &&
                               (!is_compressed || start->version.size == file->size);
      if (is_in_doubt && moved_objects == "read") continue;
      if (is_in_doubt && moved_objects.empty()) {
        return Invalid(
            "{} starts with all the bytes of an object that was read and has gone; set "
            "parka.source.moved.objects to skip if it was renamed, or to read if its rows are new",
            file->name);
      }
      if (displaced.erase(start->version.name) > 0) ledger_.Erase(start->version.name);
      has_copies_ |= start->version.name != now.name;
      now.identity = IdentityOf(*file);
      // An earlier round may have filed the plain text under the compressed name.
      const uint32_t plain_name =
          start->version.name == now.name ? kAnyPlainName : PlainNameTag(start->version.name);
      if (start->is_whole) {
        PARKA_ASSIGN(now.content, TouchedContent(*file, file->size));
        now = WithContentOf(start->version, now);
        if (is_compressed && now.content != start->version.content) {
          now.unpacked = start->version.content;
          now.unpacked_size = start->version.size;
          now.was_plain = plain_name;
        }
        followed.push_back(now);
        continue;
      }
      followed.emplace_back(start->version).name = now.name;
      if (is_compressed) plain_.emplace(file, plain_name);
    }
    return Status::OK();
  }

  bool TakeOver(auto gone, const FileVersion& version) {
    ledger_.Erase(gone->second.name);
    ledger_.Put(version);
    gone_.erase(gone);
    return true;
  }

  // The same bytes get another ETag if they are uploaded in other parts, or encrypted.
  Result<bool> IsUploadedAgain(const ListedFile& file, const FileVersion& read) const {
    if (read.ending == 0) return false;
    PARKA_ASSIGN(const uint32_t ending, EndingOf(file));
    if (ending != read.ending || file.size <= kEndingBytes) return ending == read.ending;
    if (!selector_.rules_.copies.empty()) return selector_.rules_.copies == "skip";
    return Invalid(
        "{} has a new ETag, but the size and the last {} that it was read with; set "
        "parka.source.copies to skip if it was uploaded again, or to read if its rows are new",
        file.name, FormatBytes(kEndingBytes));
  }

  // Notes a file that has only been touched, copied or renamed.
  Result<bool> IsRead(const ListedFile& file) {
    FileVersion version = VersionOf(file);
    const auto known = ledger_.entries().find(version.name);
    if (known != ledger_.entries().end() && known->second.size == file.size) {
      if (known->second.stamp == version.stamp) return true;
      version.identity = IdentityOf(file);
      PARKA_ASSIGN(version.content, TouchedContent(file, file.size));
      PARKA_ASSIGN(const bool is_same, version.content == known->second.content
                                           ? true
                                           : IsUploadedAgain(file, known->second));
      if (is_same) {
        ledger_.Put(WithContentOf(known->second, version));
        return true;
      }
    }
    // A store gives a renamed object a new time, so an equal one there is chance.
    if (selector_.rules_.mirrors || !file.storage->changes_in_place) return false;
    // Unpacking a file in place keeps its time.
    for (const char* extension : {".gz", ".zst"}) {
      const auto packed = ledger_.entries().find(Digest::Of(file.path + extension).low);
      if (packed == ledger_.entries().end()) continue;
      const auto old = gone_.find({version.arrival, packed->second.size});
      if (old == gone_.end() || old->second.name != packed->first) continue;
      version.identity = IdentityOf(file);
      PARKA_ASSIGN(version.content, TouchedContent(file, file.size));
      has_copies_ = true;
      return TakeOver(old, version);
    }
    for (auto [old, end] = gone_.equal_range({version.arrival, file.size}); old != end; ++old) {
      version.identity = IdentityOf(file);
      PARKA_ASSIGN(version.content, TouchedContent(file, file.size));
      if (version.content == old->second.content)
        return TakeOver(old, WithContentOf(old->second, version));
    }
    return false;
  }

  Result<std::optional<InputFile>> ReadBefore(const ListedFile& file) {
    const auto known = ledger_.entries().find(Digest::Of(file.path).low);
    if (selector_.rules_.mirrors || known == ledger_.entries().end()) return std::nullopt;
    InputFile earlier = InputFileOf(file);
    if (plain_.contains(&file)) {
      earlier.inflated_size = known->second.size;
      return earlier;
    }
    earlier.size = known->second.size;
    PARKA_ASSIGN(const bool has_grown,
                 earlier.size < file.size ? StartsWith(file, known->second) : false);
    return has_grown ? std::optional(earlier) : std::nullopt;
  }

  Status Consider(const ListedFile& file) {
    PARKA_ASSIGN(const bool is_read, IsRead(file));
    if (!is_read && !CountsAsRead(file)) {
      bool takes = selection_.files.empty() || file.size <= room_;
      room_ -= file.size;
      if (takes) PARKA_TRY(IsSettled(file, *round_.runtime).Value(&takes));
      if (!takes) {
        before_unread_ = std::min(before_unread_, file.modified_ms - 1);
        ++round_.result.lag;
        round_.NoteOldestUnread(file.modified_ms);
        return Status::OK();
      }
      PARKA_ASSIGN(auto earlier, ReadBefore(file));
      selection_.files.push_back({file, std::move(earlier)});
      taken_.insert(&file);
    }
    if (!is_read) unlisted_.push_back(&file);
    newest_ = std::max(newest_, file.modified_ms);
    return Status::OK();
  }

  Status Advance() {
    std::vector<FileVersion> versions(unlisted_.size());
    PARKA_TRY(round_.runtime->RunStage("", versions.size(), [&](size_t i) {
      const ListedFile& file = *unlisted_[i];
      versions[i] = VersionOf(file);
      versions[i].identity = IdentityOf(file);
      // Objects that only count as read are not fetched.
      const bool by_bytes =
          IsKnownByBytes(file, !selector_.rules_.mirrors && taken_.contains(&file));
      PARKA_ASSIGN(versions[i].content, ContentOf(file, file.size, by_bytes, *round_.runtime));
      if (selector_.rules_.mirrors || !taken_.contains(&file)) return Status::OK();
      if (!by_bytes) return EndingOf(file).Value(&versions[i].ending);
      if (!HasPackedName(file.path)) return Status::OK();
      PARKA_ASSIGN(const PlainText text, PlainTextOf(file, INT64_MAX, *round_.runtime));
      versions[i].unpacked = text.content;
      versions[i].unpacked_size = text.size;
      versions[i].was_plain = plain_.contains(&file) ? plain_.at(&file) : 0;
      return Status::OK();
    }));
    CopyFinder copies(ledger_, selection_.listed, selector_.rules_.copies, *round_.runtime);
    // The files that were taken are in the same order in both lists.
    auto selected = std::exchange(selection_.files, {});
    for (size_t i = 0, next = 0; i < versions.size(); ++i) {
      if (taken_.contains(unlisted_[i])) {
        SelectedFile& file = selected[next++];
        PARKA_ASSIGN(const bool has_news, selector_.rules_.mirrors || !IsKnownByBytes(file)
                                              ? true
                                              : copies.LeaveOutRead(file, versions[i]));
        if (has_news) selection_.files.push_back(std::move(file));
      }
      ledger_.Put(versions[i]);
      copies.Note(versions[i]);
      if (!taken_.contains(unlisted_[i])) continue;
      round_.before_commit.emplace_back(
          [file = *unlisted_[i], content = versions[i].content, runtime = round_.runtime] {
            return CheckNotRewritten(file, content, *runtime);
          });
    }
    if (selection_.has_lost_files || gone_.size() > kRememberedGoneFiles) {
      for (const auto& [key, version] : gone_) ledger_.Erase(version.name);
    }
    selector_.touched_.clear();
    selection_.next = {std::to_string(std::max<int64_t>(0, std::min(newest_, before_unread_)))};
    ledger_.Store(selection_.next, round_);
    return Status::OK();
  }

  FileSelector& selector_;
  FileLedger& ledger_;
  const SourcePosition& from_;
  Round& round_;
  /// Files with a time in this stretch count as read.
  int64_t told_after_ = INT64_MIN;
  int64_t time_ = 0;
  std::optional<UnnamedFiles> unnamed_;
  /// By arrival and size.
  std::multimap<std::pair<uint32_t, int64_t>, FileVersion> gone_;
  /// The compressed files of which a part was read while they were plain, with `was_plain`.
  std::unordered_map<const ListedFile*, uint32_t> plain_;
  /// The ledger has learnt of copies, which would be slow to recognise in each round.
  bool has_copies_ = false;
  int64_t room_ = 0;
  int64_t newest_ = 0;
  int64_t before_unread_ = 0;
  /// Read by the end of this round, but not in the ledger yet.
  std::vector<const ListedFile*> unlisted_;
  std::unordered_set<const ListedFile*> taken_;
  FileSelection selection_;
};

Result<std::vector<ListedFile>> FileSelector::List(const Round& round) const {
  Result<std::vector<ListedFile>> files = ListFiles(root_, round.runtime->stop);
  // A prefix of a bucket exists only while it has objects.
  const bool is_empty_prefix = Is(files.status(), ErrorKind::kNotFound) &&
                               !root_.starts_with('/') &&
                               files.status().message().starts_with("cannot read " + root_);
  // So a misspelt one cannot be refused.
  if (!std::exchange(has_listed_, true) && is_empty_prefix) {
    round.runtime->Warn(fmt::format("there is no object under {}", root_));
  }
  return is_empty_prefix ? std::vector<ListedFile>() : std::move(files);
}

Result<FileSelection> FileSelector::Select(const SourcePosition& from, Round& round) {
  return Pass(*this, from, round).Run();
}

Result<Recognition> FileSelector::Recognise(const SourcePosition& unnamed,
                                            const Round& round) const {
  if (!unnamed.text.empty() && ParseInt(unnamed.text).value_or(INT64_MAX) > kLatestFileTime)
    return Recognition::kNo;
  const std::string text = Lookup(unnamed.state, kUnnamedFilesState);
  if (text.empty()) return Recognition::kPerhaps;
  PARKA_ASSIGN(const UnnamedFiles read, UnnamedFiles::Parse(text));
  PARKA_ASSIGN(const std::vector<ListedFile> files, List(round));
  const bool has_any =
      std::ranges::any_of(files, [&](const auto& file) { return read.Names(file); });
  return has_any ? Recognition::kYes : Recognition::kNo;
}

Result<bool> HoldsFilesOf(const std::string& root, const SourcePosition& position,
                          const Round& round) {
  FileLedger ledger;
  PARKA_TRY(ledger.Load(position, round));
  if (ledger.entries().empty()) return false;
  const Result<std::vector<ListedFile>> files = ListFiles(root, round.runtime->stop);
  return files.ok() && std::ranges::any_of(*files, [&](const ListedFile& file) {
           const FileVersion version = VersionOf(file);
           const auto read = ledger.entries().find(version.name);
           return read != ledger.entries().end() && file.size > 0 &&
                  read->second.size == file.size &&
                  ContentOf(file, file.size, IsKnownByBytes(file), *round.runtime).ValueOr(0) ==
                      read->second.content;
         });
}

std::string ExtensionOf(std::string_view path) {
  const std::string_view name = BaseName(path);
  const size_t dot = name.rfind('.');
  return dot == name.npos ? "" : ToLower(name.substr(dot + 1));
}

}  // namespace parka
