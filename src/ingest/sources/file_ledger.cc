#include "ingest/sources/file_ledger.h"

#include <arrow/util/base64.h>

namespace parka {
namespace {

constexpr const char* kLedgerState = "read";
constexpr size_t kMaxLedgerChanges = 300;
// A list without this mark, which is no base64, has entries that end before `identity`.
constexpr char kWideEntries = '.';
// With that mark they end before `unpacked`, and with this one they are whole.
constexpr char kWholeEntries = ',';
static_assert(sizeof(FileVersion) == 64 && std::endian::native == std::endian::little);

std::string EncodeVersions(const FileLedger::Entries& entries) {
  std::vector<FileVersion> all;
  all.reserve(entries.size());
  for (const auto& [name, version] : entries) all.push_back(version);
  std::ranges::sort(all, {}, &FileVersion::name);
  const bool is_whole = std::ranges::any_of(all, [](const FileVersion& version) {
    return version.unpacked_size > 0 || version.ending != 0;
  });
  const size_t width = is_whole ? sizeof(FileVersion) : offsetof(FileVersion, unpacked);
  std::string bytes;
  bytes.reserve(all.size() * width);
  for (const FileVersion& version : all)
    bytes.append(reinterpret_cast<const char*>(&version), width);
  return (is_whole ? kWholeEntries : kWideEntries) + arrow::util::base64_encode(bytes);
}

Status DecodeVersions(std::string_view text, FileLedger::Entries& entries) {
  const size_t width = text.starts_with(kWholeEntries)  ? sizeof(FileVersion)
                       : text.starts_with(kWideEntries) ? offsetof(FileVersion, unpacked)
                                                        : offsetof(FileVersion, identity);
  if (width != offsetof(FileVersion, identity)) text.remove_prefix(1);
  PARKA_ASSIGN(const std::string bytes, Result<std::string>(arrow::util::base64_decode(text)));
  if (bytes.size() % width != 0) return Corrupt("the checkpoint's list of files is damaged");
  for (size_t at = 0; at < bytes.size(); at += width) {
    FileVersion version;
    std::memcpy(static_cast<void*>(&version), bytes.data() + at, width);
    entries[version.name] = version;
  }
  return Status::OK();
}

}  // namespace

bool FileLedger::IsIn(const SourcePosition& position) {
  return position.state.contains(kLedgerState);
}

Status FileLedger::Load(const SourcePosition& position, const Round& round) {
  entries_.clear();
  changes_.clear();
  base_instant_ = position.bulk_instant;
  if (!base_instant_.empty() && base_instant_ != cached_instant_) {
    PARKA_ASSIGN(cached_base_, ReadBulk(*round.snapshot, base_instant_));
    cached_instant_ = base_instant_;
  }
  PARKA_TRY(DecodeVersions(base_instant_.empty() ? position.bulk : cached_base_, entries_));
  PARKA_TRY(DecodeVersions(Lookup(position.state, kLedgerState), changes_));
  for (const auto& [name, version] : changes_) entries_[name] = version;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.size < 0; });
  return Status::OK();
}

void FileLedger::Store(SourcePosition& position, const Round& round) const {
  // A list that has been archived is slow to find.
  if (!base_instant_.empty() && changes_.size() <= kMaxLedgerChanges &&
      round.snapshot->timeline().Find(base_instant_) != nullptr) {
    position.bulk_instant = base_instant_;
    position.state[kLedgerState] = EncodeVersions(changes_);
    return;
  }
  position.state[kLedgerState] = "";
  (entries_.size() > kMaxLedgerChanges ? position.bulk : position.state[kLedgerState]) =
      EncodeVersions(entries_);
}

void FileLedger::Put(const FileVersion& version) {
  entries_[version.name] = changes_[version.name] = version;
}

void FileLedger::Erase(uint64_t name) {
  entries_.erase(name);
  changes_[name] = {.name = name, .size = -1};
}

}  // namespace parka
