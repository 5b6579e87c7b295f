#include "ingest/sources/file_copies.h"

#include <algorithm>

#include "ingest/digest.h"

namespace parka {
namespace {

bool IsPacked(const FileVersion& version) { return version.unpacked_size > 0; }

PlainText PlainTextIn(const FileVersion& version) {
  return IsPacked(version) ? PlainText{version.unpacked, version.unpacked_size}
                           : PlainText{version.content, version.size};
}

std::string_view PlainNameOf(std::string_view path) {
  return HasPackedName(path) ? path.substr(0, path.rfind('.')) : path;
}

// Only under the name that the rotated log had can a new log appear.
bool WasLogNamed(const FileVersion& version, std::string_view path) {
  return version.was_plain == kAnyPlainName ||
         version.was_plain == PlainNameTag(Digest::Of(PlainNameOf(path)).low);
}

}  // namespace

bool HasPackedName(std::string_view path) {
  return IsAmong(ExtensionOf(path), {"gz", "zst", "gzip", "zstd"});
}

CopyFinder::CopyFinder(const FileLedger& ledger, const std::vector<ListedFile>& listed,
                       std::string answer, const Runtime& runtime)
    : ledger_(ledger), listed_(listed), answer_(std::move(answer)), runtime_(runtime) {}

const ListedFile* CopyFinder::Listed(uint64_t name) const {
  const auto found = std::ranges::find(
      listed_, name, [](const ListedFile& file) { return Digest::Of(file.path).low; });
  return found == listed_.end() ? nullptr : &*found;
}

void CopyFinder::Note(const FileVersion& version) {
  const size_t kind = IsPacked(version) ? 1 : 0;
  if (is_filled_[kind]) by_text_[kind].emplace(PlainTextIn(version), version);
}

// `path` is the file's own, or differs only in the extension of a compression.
Result<CopyFinder::Repeat> CopyFinder::RepeatOfNamesake(const SelectedFile& file,
                                                        const FileVersion& version,
                                                        const std::string& path) const {
  const auto entry = ledger_.entries().find(Digest::Of(path).low);
  const bool is_itself = path == file.path;
  if (entry == ledger_.entries().end() || (is_itself && !IsPacked(entry->second))) return Repeat();
  const FileVersion& other = entry->second;
  const PlainText own = PlainTextIn(version);
  PlainText read = PlainTextIn(other);
  bool may_be_rotated = !is_itself && WasLogNamed(other, path);
  if (HasPackedName(path) && !IsPacked(other)) {
    // It only counted as read, by its time.
    const ListedFile* packed = Listed(other.name);
    if (packed == nullptr || packed->size != other.size) return Repeat();
    PARKA_ASSIGN(read, PlainTextOf(*packed, INT64_MAX, runtime_));
    may_be_rotated = true;
  }
  // A log that follows a rotated one may repeat it, but not with its time.
  if (own == read)
    return Repeat{own.size, !may_be_rotated || version.arrival == other.arrival, other.name};
  // One that has grown past the other's end may have been copied in between.
  if (file.earlier && file.earlier->size < read.size && read.size < own.size)
    may_be_rotated = false;
  if (may_be_rotated || read.size == 0 || own.size == read.size) return Repeat();
  const ListedFile* longer = own.size > read.size ? &file : Listed(other.name);
  if (longer == nullptr || (is_itself && own.size < read.size)) return Repeat();
  const PlainText shorter = own.size > read.size ? read : own;
  PARKA_ASSIGN(const PlainText start, PlainTextOf(*longer, shorter.size, runtime_));
  return start == shorter ? Repeat{shorter.size, is_itself, other.name} : Repeat();
}

// Equal files that are packed alike are two deliveries, as a feed may send the same rows twice.
CopyFinder::Repeat CopyFinder::RepeatOfAny(const FileVersion& version) {
  const size_t kind = IsPacked(version) ? 0 : 1;
  if (!std::exchange(is_filled_[kind], true)) {
    for (const auto& [name, other] : ledger_.entries()) {
      if (IsPacked(other) != IsPacked(version)) Note(other);
    }
  }
  const PlainText own = PlainTextIn(version);
  for (auto [other, end] = by_text_[kind].equal_range(own); other != end; ++other) {
    if (other->second.folders == version.folders) return {own.size, false, other->second.name};
  }
  return {};
}

Result<bool> CopyFinder::LeaveOutRead(SelectedFile& file, const FileVersion& version) {
  const bool is_packed = HasPackedName(file.path);
  if (is_packed && (!IsPacked(version) || (file.earlier && version.was_plain == 0))) return true;
  int64_t read = 0;
  if (file.earlier) read = is_packed ? file.earlier->inflated_size : file.earlier->size;
  const std::string stem(PlainNameOf(file.path));
  Repeat repeat;
  for (const char* extension : {"", ".gz", ".zst", ".gzip", ".zstd"}) {
    PARKA_ASSIGN(const Repeat found, RepeatOfNamesake(file, version, stem + extension));
    if (std::tie(found.size, found.is_certain) > std::tie(repeat.size, repeat.is_certain))
      repeat = found;
  }
  if (repeat.size == 0 && !file.earlier) repeat = RepeatOfAny(version);
  if (repeat.size <= read) return true;
  if (!repeat.is_certain && answer_ == "read") return true;
  if (!repeat.is_certain && answer_.empty()) {
    const ListedFile* original = Listed(repeat.original);
    return Invalid(
        "{} repeats {}, but for compression; set parka.source.copies to skip if it is a copy, or "
        "to read if its rows are new",
        file.name, original == nullptr ? "a file that was read and has gone" : original->name);
  }
  if (repeat.size == PlainTextIn(version).size) return false;
  file.earlier = InputFileOf(file);
  (is_packed ? file.earlier->inflated_size : file.earlier->size) = repeat.size;
  return true;
}

}  // namespace parka
