// Ingestion's metrics, served to Prometheus.

#pragma once

#include "base/error.h"
#include "parka/ingest.h"

namespace parka {

/// If the options name an address, listens there for as long as a copy of the result lives. Its
/// `on_round` feeds the metrics.
Result<IngestOptions> WithMetrics(IngestOptions options);

}  // namespace parka
