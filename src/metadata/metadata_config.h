// The form that a table's metadata table takes on that table's version.

#pragma once

#include "metadata/records.h"
#include "timeline/table_config.h"

namespace parka {

RecordLayout RecordLayoutOf(TableVersion version);

/// The metadata table's own hoodie.properties.
TableConfig MetadataConfigFor(const TableConfig& data);
/// kCorrupt unless the stored one is whole. parka goes by the above, but Hudi reads the file.
Status CheckMetadataConfig(Storage& storage);

}  // namespace parka
