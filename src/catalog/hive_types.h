// Avro types as Hive and Spark's catalog spell them.

#pragma once

#include <string>
#include <vector>

#include "types/avro_schema.h"

namespace parka {

/// Without `has_timestamps`, a timestamp is a bigint.
std::string HiveTypeOf(const AvroSchemaPtr& type, bool has_timestamps);

std::string SparkSchemaJson(const std::vector<AvroField>& fields);
/// Whether they differ only in spacing and in the fields' metadata, such as comments.
bool IsSameSparkSchema(const std::string& a, const std::string& b);

}  // namespace parka
