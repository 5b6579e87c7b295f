// Which time zones Spark may have computed an expression index in, judging by its entries.

#include <arrow/api.h>

#include <ranges>

#include "metadata/zone_set.h"
#include "metadata_write/expression_index.h"

namespace parka {
namespace {

constexpr size_t kSampledFiles = 16;

// Base files in the partitions that were written last, newest first.
Result<std::vector<IndexedFile>> RecentBaseFiles(const Snapshot& snapshot,
                                                 const MetadataTable& stored, size_t most) {
  std::set<std::string> partitions;
  for (const CommitMetadataPtr& commit : std::views::reverse(snapshot.commits())) {
    for (const WriteStat& stat : commit->stats) {
      if (partitions.size() < kSampledFiles) partitions.insert(stat.group.partition);
    }
  }
  PARKA_ASSIGN(const PartitionListing listing, stored.List({partitions.begin(), partitions.end()}));
  std::vector<IndexedFile> recent;
  for (const auto& [partition, files] : listing) {
    for (const FileInfo& file : files) {
      const auto name = ParseDataFileName(file.name);
      if (!name || name->kind != DataFileName::Kind::kBase) continue;
      recent.push_back({{partition, name->file_id}, {file.name, file.size}});
    }
  }
  // A base file's name ends in its instant.
  std::ranges::stable_sort(recent, std::greater(), [](const IndexedFile& own) {
    return std::string_view(own.file.name).substr(own.file.name.rfind('_'));
  });
  recent.resize(std::min(recent.size(), most));
  return recent;
}

}  // namespace

// The least and the greatest value tell most. The footer has them, but may have cut text short.
Result<ArrayPtr> ExpressionIndex::SomeValuesOf(const IndexedFile& file) const {
  PARKA_ASSIGN(const auto builder, arrow::MakeBuilder(field_.type));
  if (field_.type->id() == arrow::Type::STRING) {
    constexpr int64_t kSampledRows = 16;
    const Status status = ReadSource(file, [&](const ArrayPtr& values) {
      PARKA_TRY(
          builder->AppendArraySlice(*values->data(), 0, std::min(values->length(), kSampledRows)));
      return Cancelled("one batch is enough");
    });
    if (builder->length() == 0) PARKA_TRY(status);
    return builder->Finish();
  }
  PARKA_ASSIGN(const ParquetReaderPtr base, context_->OpenBase(file.group.partition, file.file));
  for (int group = 0; group < std::min(base->row_groups(), 4); ++group) {
    const ColumnBounds bounds = base->Bounds(group, field_.dotted, field_.type);
    for (const auto& bound : {bounds.min, bounds.max}) {
      if (bound && bound->type->Equals(*field_.type)) PARKA_TRY(builder->AppendScalar(*bound));
    }
  }
  return builder->Finish();
}

Result<std::vector<ExpressionIndex::Sample>> ExpressionIndex::TakeSamples(
    const Snapshot& snapshot, const MetadataTable& stored) const {
  const size_t looked_up = HoldsBloomFilters(definition_) ? kSampledFiles : 16 * kSampledFiles;
  PARKA_ASSIGN(const std::vector<IndexedFile> files, RecentBaseFiles(snapshot, stored, looked_up));
  const std::vector<std::string> keys = KeysOf(files);
  PARKA_ASSIGN(auto entries, Find(stored, keys));
  std::vector<Sample> samples;
  for (size_t i = 0; i < files.size(); ++i) {
    if (auto found = entries.extract(keys[i]))
      samples.push_back({files[i], std::move(found.mapped())});
  }
  std::ranges::stable_partition(samples, [](const Sample& sample) {
    const std::optional<ColumnStats>& stats = sample.entry.stats;
    return stats && stats->stored_bytes > 0 && stats->range.has_bounds();
  });
  samples.resize(std::min(samples.size(), kSampledFiles));
  PARKA_TRY(context_->runtime()->RunStage("", samples.size(), [&](size_t i) {
    const Status status = SomeValuesOf(samples[i].file).Value(&samples[i].values);
    // A clean or a restore has deleted it.
    return Is(status, ErrorKind::kNotFound) ? Status::OK() : status;
  }));
  std::erase_if(samples, [](const Sample& sample) { return !sample.values; });
  return samples;
}

std::vector<std::string> ExpressionIndex::zones() const {
  return zones_ ? zones_->Names() : std::vector<std::string>();
}

Status ExpressionIndex::TakeZones(const std::vector<std::string>& names) {
  std::vector<spark::Zone> zones;
  for (const std::string& name : names) {
    const auto zone = spark::Zone::Find(name);
    if (!zone) return Unsupported("this worker lacks the driver's time zone {}", name);
    zones.push_back(*zone);
  }
  if (!zones.empty()) zones_ = std::make_shared<ZoneSet>(std::move(zones));
  return Status::OK();
}

Result<bool> ExpressionIndex::FindZones(const Settings& settings, const Snapshot& snapshot,
                                        const MetadataTable* stored) {
  if (!expression_->uses_zone()) return true;
  std::vector<spark::Zone> zones;
  if (const std::string given = settings.Text(kIndexZoneSetting); !given.empty()) {
    std::optional<spark::Zone> zone = spark::Zone::Find(given);
    if (!zone) {
      return Usage("{} must be a time zone such as Asia/Kolkata or +05:30, not '{}'",
                   kIndexZoneSetting, given);
    }
    zones.push_back(*std::move(zone));
  } else {
    zones = ZoneSet::AllZones();
  }
  std::vector<Sample> samples;
  if (stored != nullptr) {
    const Status status = TakeSamples(snapshot, *stored).Value(&samples);
    // Damaged entries rule nothing out.
    if (!IsDamage(status)) PARKA_TRY(status);
  }
  std::vector<spark::Zone> fitting;
  for (const spark::Zone& zone : zones) {
    const ZoneSet only({zone});
    bool fits = true;
    for (size_t i = 0; fits && i < samples.size(); ++i) {
      PARKA_ASSIGN(const auto results,
                   Apply(samples[i].values, &only, IndexExpression::Wanted::kAll));
      PARKA_ASSIGN(fits, Holds(samples[i].entry, results.values));
    }
    if (fits) fitting.push_back(zone);
  }
  const bool agrees = !fitting.empty();
  zones_ = std::make_shared<ZoneSet>(std::move(agrees ? fitting : zones));
  return agrees;
}

}  // namespace parka
