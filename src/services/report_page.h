// What `parka report` writes.

#pragma once

#include "services/table_health.h"

namespace parka {

/// One HTML page that loads nothing and runs no script.
std::string RenderReport(const TableInfo& info, const std::vector<InstantInfo>& timeline,
                         const TableHealth& health);

std::string HealthAsJson(const TableHealth& health);

}  // namespace parka
