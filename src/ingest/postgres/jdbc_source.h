// Hudi Streamer's JdbcSource for PostgreSQL: a table or view, whole or by an incremental column.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ingest/sources/source.h"

namespace parka::postgres {

/// Opening takes two steps, since the source's name tells what the table remembers of it.
class JdbcSource : public Source {
 public:
  /// `spec.location` and the options' table stand in for the settings that name them.
  static Result<std::shared_ptr<JdbcSource>> Open(const SourceSpec& spec,
                                                  const IngestOptions& options);

  /// As in "jdbc:postgresql://host:5432/shop/public.orders".
  virtual const std::string& name() const = 0;
  /// Returns itself, and tells the primary key if the rows are to be upserted as they are.
  virtual Result<SourcePtr> Prepare(const Properties& properties, const IngestOptions& options,
                                    std::vector<std::string>& key) = 0;
};

}  // namespace parka::postgres
