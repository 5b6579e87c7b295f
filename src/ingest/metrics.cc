#include "ingest/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "engine/engine.h"
#include "ingest/round.h"

namespace parka {
namespace {

double EpochSeconds() { return static_cast<double>(Engine::OfProcess().host().NowMs()) / 1000; }

class RoundMetrics final : public prometheus::Collectable {
 public:
  RoundMetrics(std::string table, std::optional<double> last_commit) : table_(std::move(table)) {
    tables_[table_] = {.behind_since = started_, .last_commit = last_commit};
  }

  void Add(const RoundResult& round) {
    const double now = EpochSeconds();
    const std::lock_guard lock(mutex_);
    // A source of several tables names each, and the first entry stands for none of them.
    if (!tables_.contains(round.table)) {
      tables_.erase(table_);
      tables_[round.table] = {.behind_since = started_};
    }
    Figures& figures = tables_[round.table];
    figures.rows += static_cast<double>(round.rows);
    figures.bad_records += static_cast<double>(round.errors);
    ++figures.rounds;
    if (!round.write.instant.empty()) {
      ++figures.commits;
      figures.last_commit = now;
    }
    figures.backlog = static_cast<double>(round.lag);
    figures.unit = round.lag_unit;
    // A source that cannot tell its backlog's age has been behind since it last had none.
    if (round.lag == 0 || round.lag_seconds > 0) figures.behind_since = now - round.lag_seconds;
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    const auto add = [&](std::string_view name, const char* help, const auto& value_of) {
      const bool counts = name.ends_with("_total");
      families.push_back(
          {fmt::format("parka_ingest_{}", name), help,
           counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge});
      for (const auto& [table, figures] : tables_) {
        const std::optional<double> value = std::invoke(value_of, figures);
        if (!value) continue;
        prometheus::ClientMetric& sample = families.back().metric.emplace_back();
        sample.label = {{"table", AsUtf8(table)}};
        if (name == "backlog") sample.label.push_back({"unit", figures.unit});
        sample.counter.value = sample.gauge.value = *value;
      }
    };
    const std::lock_guard lock(mutex_);
    add("rows_total", "Rows that the source has given.", &Figures::rows);
    add("bad_records_total", "Records that went to the error table.", &Figures::bad_records);
    add("rounds_total", "Rounds that have ended, idle ones too.", &Figures::rounds);
    add("commits_total", "Rounds that have committed.", &Figures::commits);
    add("last_commit_timestamp_seconds", "When the last commit was made.", &Figures::last_commit);
    add("backlog", "What the source held beyond the last round.", &Figures::backlog);
    add("lag_seconds", "How far the table is behind its source. It grows until a round ends.",
        [now = EpochSeconds()](const Figures& one) {
          return std::max(0.0, now - one.behind_since);
        });
    return families;
  }

 private:
  struct Figures {
    double rows = 0;
    double bad_records = 0;
    double rounds = 0;
    double commits = 0;
    double behind_since = 0;
    std::optional<double> last_commit;
    std::optional<double> backlog;
    std::string unit;
  };

  const std::string table_;
  const double started_ = EpochSeconds();
  mutable std::mutex mutex_;
  std::map<std::string, Figures> tables_;
};

Result<std::shared_ptr<prometheus::Exposer>> ListenForScrapes(const std::string& address) {
  try {
    return std::make_shared<prometheus::Exposer>(address);
  } catch (const std::runtime_error&) {
    return Invalid(
        "cannot serve metrics at {}: the port is taken, or the address is not this machine's",
        address);
  }
}

// The server takes a bare port for every interface, and gives commas and letters other meanings.
Status CheckMetricsAddress(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon == address.npos ? 0 : colon);
  const int64_t port = ParseInt(address.substr(colon + 1)).value_or(0);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  const auto is_allowed = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view(is_bracketed ? "[].:" : ".-").find(c) != std::string_view::npos;
  };
  if (!host.empty() && std::ranges::all_of(host, is_allowed) && port > 0 && port < 65536)
    return Status::OK();
  return Usage("--metrics-address is HOST:PORT, such as 127.0.0.1:9464, not '{}'", address);
}

// So that a job which starts again, and finds nothing new, still tells it.
Result<std::optional<double>> TimeOfLastCommit(const IngestOptions& options) {
  PARKA_ASSIGN(const auto table, Engine::OfProcess().Open(
                                     options.table, {.threads = 1, .stop = options.options.stop}));
  PARKA_ASSIGN(const TableState target, table->Load());
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  for (size_t i = snapshot->writes().size(); i-- > 0;) {
    const auto time = ParseInstantTime(snapshot->writes()[i].completed, target.config().zone);
    if (time && snapshot->commits()[i]->changes_rows()) return static_cast<double>(*time) / 1000;
  }
  return std::nullopt;
}

}  // namespace

Result<IngestOptions> WithMetrics(IngestOptions options) {
  if (options.metrics_address.empty()) return options;
  PARKA_TRY(CheckMetricsAddress(options.metrics_address));
  // The first round reports whatever keeps the table from loading.
  const auto metrics = std::make_shared<RoundMetrics>(
      options.table, TimeOfLastCommit(options).ValueOr(std::nullopt));
  PARKA_ASSIGN(const auto server, ListenForScrapes(std::exchange(options.metrics_address, "")));
  server->RegisterCollectable(metrics);
  options.on_round = [server, metrics, next = options.on_round](const RoundResult& round) {
    metrics->Add(round);
    if (next) next(round);
  };
  return options;
}

}  // namespace parka
