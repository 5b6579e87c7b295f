#include "storage/stream_log.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace parka {
namespace {

Status ReadStreamBatch(const ListedFile& batch, std::unordered_set<std::string>& names) {
  PARKA_ASSIGN(const auto file, batch.open());
  PARKA_ASSIGN(const auto bytes, file->ReadAt(0, batch.size));
  const std::vector<std::string> lines = SplitList(std::string_view(*bytes), '\n');
  if (lines.empty() || lines[0] != "v1")
    return Corrupt("{} is not a version 1 log of Spark's streaming", batch.name);
  for (size_t i = 1; i < lines.size(); ++i) {
    auto entry = nlohmann::json::parse(lines[i], nullptr, /*allow_exceptions=*/false);
    if (!entry.is_object() || !entry["path"].is_string())
      return Corrupt("{}, row {}: the entry names no file", batch.name, i + 1);
    const std::string name(BaseName(entry["path"].get<std::string>()));
    names.insert(name);
    if (entry["action"] == "delete") names.erase(name);
  }
  return Status::OK();
}

}  // namespace

Result<std::unordered_set<std::string>> CommittedByStream(const std::vector<ListedFile>& log) {
  std::map<int64_t, const ListedFile*> batches;
  // A compact batch repeats all before it, which Spark then deletes.
  int64_t next = 0;
  for (const ListedFile& file : log) {
    const bool is_compact = file.path.ends_with(".compact");
    const auto number =
        ParseInt(is_compact ? file.path.substr(0, file.path.rfind('.')) : file.path);
    if (number) batches[*number] = &file;
    if (number && is_compact) next = std::max(next, *number);
  }
  std::unordered_set<std::string> names;
  for (auto batch = batches.lower_bound(next); batch != batches.end(); ++batch, ++next) {
    if (batch->first != next) {
      return Corrupt("{} lacks batch {}, so the committed files cannot be told from the others",
                     ParentPath(batch->second->name), next);
    }
    PARKA_TRY(ReadStreamBatch(*batch->second, names));
  }
  return names;
}

}  // namespace parka
