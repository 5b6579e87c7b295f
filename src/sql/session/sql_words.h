// The engine's messages name the command line's flags and commands. These are SQL's.

#pragma once

#include <string>
#include <string_view>

namespace parka::sql {

/// Quoted text stays as it is. So does what no statement can do, such as `parka adopt` or --memory.
std::string InSqlWords(std::string_view message);

}  // namespace parka::sql
