#include "ingest/postgres/spark_times.h"

#include <arrow/api.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "keys/key_generator.h"
#include "types/time_zone.h"

namespace parka::postgres {
namespace {

// Empty if it is not known. Beside a table of parka's, Spark has to run in UTC.
std::string JvmZoneName(const Round& round) {
  if (!round.snapshot) return "";
  const std::string name = round.target.settings.Text(kJvmZoneSetting);
  return name.empty() && round.target.stored.made_by_parka ? "UTC" : name;
}

// Null unless the type, or that of its items, is a timestamp.
const arrow::TimestampType* TimestampIn(const arrow::DataType& type) {
  if (type.id() == arrow::Type::LIST) return TimestampIn(*type.field(0)->type());
  return dynamic_cast<const arrow::TimestampType*>(&type);
}

TypePtr InstantType(const arrow::DataType& local) {
  if (local.id() != arrow::Type::LIST) return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  return arrow::list(local.field(0)->WithType(InstantType(*local.field(0)->type())));
}

int64_t FlooredMillis(int64_t micros) { return (micros / 1000) - (micros % 1000 < 0 ? 1 : 0); }

// Where clocks go back, the driver takes the later instant.
int64_t DriversOffsetMillis(int64_t local_millis, TimeZone& zone) {
  const int64_t later = zone.At(local_millis + kMillisPerDay).offset_millis;
  if (zone.At(local_millis - later).offset_millis == later) return later;
  return local_millis - zone.ToUtcLeniently(local_millis);
}

Result<ArrayPtr> InstantsOf(const arrow::Array& local, TimeZone& zone) {
  if (local.type_id() == arrow::Type::LIST) {
    PARKA_ASSIGN(const ArrayPtr items,
                 InstantsOf(*static_cast<const arrow::ListArray&>(local).values(), zone));
    const auto data = local.data()->Copy();
    data->type = InstantType(*local.type());
    data->child_data = {items->data()};
    return arrow::MakeArray(data);
  }
  arrow::TimestampBuilder instants(InstantType(*local.type()), arrow::default_memory_pool());
  for (const std::optional<int64_t> micros : static_cast<const arrow::TimestampArray&>(local)) {
    const int64_t value = micros.value_or(0);
    PARKA_TRY(
        micros ? instants.Append(value - (1000 * DriversOffsetMillis(FlooredMillis(value), zone)))
               : instants.AppendNull());
  }
  return instants.Finish();
}

bool IsStoredAsInstant(const std::string& column, const Round& round) {
  const int place = FindColumn(*round.table_schema, column);
  // A new column, or one that a transformer renames.
  if (place < 0) return !round.target.stored.made_by_parka;
  const arrow::TimestampType* const stored = TimestampIn(*round.table_schema->field(place)->type());
  return stored != nullptr && !stored->timezone().empty();
}

Status NeedsJvmZone(const std::string& column) {
  return Usage("Spark has read the times in column {} by the clock of its JVM; set {} to that zone",
               column, kJvmZoneSetting);
}

// Empty if the table has no times under that name.
Result<std::optional<int64_t>> GreatestStoredMicros(const std::string& column, const Round& round) {
  std::optional<int64_t> greatest;
  const int place = FindColumn(*round.table_schema, column);
  if (place < 0) return greatest;
  const FieldPtr& field = round.table_schema->field(place);
  const auto type = std::dynamic_pointer_cast<arrow::TimestampType>(field->type());
  if (!type || type->unit() != arrow::TimeUnit::MICRO) return greatest;
  PARKA_ASSIGN(const RowStream rows, round.ReadStored({field->name()}, "", {}));
  PARKA_TRY(VisitRows(*rows, [&](const BatchPtr& batch) {
    for (const auto micros : static_cast<const arrow::TimestampArray&>(*batch->column(0)))
      greatest = std::max(greatest, micros);
    return Status::OK();
  }));
  return greatest;
}

}  // namespace

Result<RowStream> WithTimesAsInSpark(RowStream rows, const Round& round) {
  if (!round.table_schema) return rows;
  arrow::FieldVector fields = rows->schema()->fields();
  std::vector<int> places;
  for (int i = 0; i < std::ssize(fields); ++i) {
    const arrow::TimestampType* const time = TimestampIn(*fields[i]->type());
    if (time == nullptr || !time->timezone().empty()) continue;
    if (!IsStoredAsInstant(fields[i]->name(), round)) continue;
    fields[i] = fields[i]->WithType(InstantType(*fields[i]->type()));
    places.push_back(i);
  }
  if (places.empty()) return rows;
  const std::string name = JvmZoneName(round);
  if (name.empty()) return NeedsJvmZone(fields[places[0]]->name());
  PARKA_ASSIGN(TimeZone zone, TimeZone::Find(name));
  const SchemaPtr schema = arrow::schema(std::move(fields));
  return MapRows(std::move(rows), schema,
                 [schema, places, zone](const BatchPtr& batch) -> Result<BatchPtr> {
                   TimeZone own = zone;
                   arrow::ArrayVector columns = batch->columns();
                   for (const int place : places) {
                     PARKA_ASSIGN(columns[place], InstantsOf(*columns[place], own));
                   }
                   return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
                 });
}

Result<std::string> CheckpointAsValue(const SourcePosition& from, const Column& column,
                                      Connection& database, const Round& round) {
  const std::string& text = from.text;
  const auto type = std::dynamic_pointer_cast<arrow::TimestampType>(NaturalType(column));
  const size_t clock = text.find(':');
  if (!type || clock == std::string::npos || text.find_first_of("+-Z", clock) != std::string::npos)
    return text;
  const bool has_zone = !type->timezone().empty();
  if (!from.state.contains(kUnnamedState) && !from.state.contains(kHandedOverState)) {
    if (!has_zone) return text;
    return Usage(
        "the checkpoint {0} names no time zone; pass it with its offset, as in --checkpoint "
        "'{0}+00'",
        text);
  }

  if (!round.table_schema) return text;
  const std::string& name = column.field->name();
  PARKA_ASSIGN(const std::optional<int64_t> greatest, GreatestStoredMicros(name, round));
  const std::string zone_name = IsStoredAsInstant(name, round) ? JvmZoneName(round) : "UTC";
  if (greatest && zone_name.empty()) return NeedsJvmZone(name);
  std::string hint;
  if (greatest) {
    PARKA_ASSIGN(TimeZone zone, TimeZone::Find(zone_name));
    const int64_t local = *greatest + (1000 * zone.At(FlooredMillis(*greatest)).offset_millis);
    PARKA_ASSIGN(
        const Answer spelt,
        database.Query(fmt::format("SELECT {} 'epoch' + interval '{} microseconds', "
                                   "{}::timestamp = timestamp 'epoch' + interval '{} microseconds'",
                                   has_zone ? "timestamptz" : "timestamp",
                                   has_zone ? *greatest : local, database.Literal(text), local)));
    if (spelt[0][1] == "t") return spelt[0][0];
    hint = fmt::format("; the greatest in the table is '{}'", spelt[0][0]);
  }
  return Usage(
      "Streamer's checkpoint {} names no time zone, and the table's rows do not confirm it; pass "
      "--checkpoint with the last value of {} that was read{}",
      text, column.name, hint);
}

}  // namespace parka::postgres
