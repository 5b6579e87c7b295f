#include "job/job.h"

#include "job/context.h"
#include "job/parcels.h"
#include "types/schema_history.h"

namespace parka {

std::string PackMessage(const Json& message) {
  std::string bytes;
  Json::to_msgpack(message, bytes);
  return bytes;
}

Json UnpackMessage(std::string_view bytes) { return Json::from_msgpack(bytes); }

std::map<std::string_view, StageBinder>& StageBinders() {
  static std::map<std::string_view, StageBinder> binders;
  return binders;
}

std::vector<size_t> EvenShares(std::span<const int64_t> weights, int64_t shares) {
  int64_t left = 0;
  for (const int64_t weight : weights) left += weight;
  std::vector<size_t> ends;
  int64_t taken = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    taken += weights[i];
    if (taken * shares < left && i + 1 < weights.size()) continue;
    ends.push_back(i + 1);
    left -= std::exchange(taken, 0);
    shares = std::max<int64_t>(1, shares - 1);
  }
  return ends;
}

void Job::Shipment::Add(Json tasks, const std::vector<ShuffleRead>& reads) {
  std::vector<Parcels> parcels(shuffles.size());
  for (const auto& [shuffle, range] : reads) {
    const size_t number = std::ranges::find(shuffles, shuffle) - shuffles.begin();
    std::optional<Parcels> found = shuffle->ParcelsOf(range);
    if (!found) throw std::logic_error("a task needs rows that only the driver has");
    parcels.at(number) = *std::move(found);
  }
  packed.tasks.push_back(PackMessage(Json::array({std::move(tasks), ToMessage(parcels)})));
}

Result<std::string> Job::PackContext(const JobTable& table, const Shipment& shipment,
                                     const std::string& fence) const {
  const TableConfig& config = table.state.config();
  StageContext context{.kind = std::string(shipment.kind),
                       .uri = table.state.storage().root(),
                       .memory = cluster_->task_memory,
                       .folder = folder_ ? folder_->path() : "",
                       .fence = fence,
                       .instant = shipment.instant,
                       .properties = config.properties,
                       .settings = table.state.settings.given(),
                       .keys = config.keys,
                       .zone = config.zone,
                       .schema = table.schema ? table.schema->json : "",
                       .visibility = table.snapshot.visibility()};
  context.stage = shipment.fields;
  if (table.schema && table.schema->history) context.history = table.schema->history->Serialize();
  for (const ShufflePtr& shuffle : shipment.shuffles) {
    PARKA_ASSIGN(context.shuffles.emplace_back(),
                 shuffle ? PackSchema(*shuffle->schema()) : std::string());
  }
  return PackMessage(ToMessage(context));
}

Status Job::Ship(const JobTable& table, Shipment shipment,
                 const std::function<void(const Json& report)>& take) {
  const MetaClient& meta = *table.state.meta;
  const auto open_folder = [&] {
    return JobFolder::Open(meta.shared_storage(), meta.shared_runtime(), table.state.settings);
  };
  if (!folder_ && !shipment.shuffles.empty()) PARKA_TRY(open_folder().Value(&folder_));
  // It ends with the stage, before the commit names the files or a failure deletes them.
  std::unique_ptr<JobFolder> fence;
  if (!shipment.instant.empty()) PARKA_TRY(open_folder().Value(&fence));
  PARKA_ASSIGN(shipment.packed.context, PackContext(table, shipment, fence ? fence->path() : ""));
  PARKA_ASSIGN(const std::vector<std::string> results, cluster_->Run(shipment.packed));
  if (results.size() != shipment.packed.tasks.size()) {
    return IoError("the executor gave {} results for {} tasks", results.size(),
                   shipment.packed.tasks.size());
  }
  for (const std::string& packed : results) {
    const Json result = UnpackMessage(packed);
    take(result.at(0));
    if (!folder_) continue;
    ReceiveParcels(meta.shared_storage(), folder_->path(),
                   FromMessage<std::vector<Parcels>>(result.at(1)), shipment.shuffles);
  }
  return Status::OK();
}

}  // namespace parka
