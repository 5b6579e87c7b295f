#include "write/schema_choice.h"

#include <arrow/api.h>

#include "keys/key_evolution.h"
#include "scan/table_scan.h"
#include "types/avro_types.h"
#include "types/field_path.h"
#include "types/projection.h"
#include "types/spelling.h"
#include "types/text_order.h"
#include "types/type_words.h"
#include "write/write_request.h"

namespace parka {
namespace {

std::vector<std::string> InstantsOfWrites(const Snapshot& snapshot) {
  std::vector<std::string> instants;
  for (const Instant& write : snapshot.writes()) instants.push_back(write.requested);
  return instants;
}

// The scan must end before the snapshot does, since it only borrows it.
auto ScanColumnOf(const std::string& path, const TableState& target, const Snapshot& snapshot) {
  return ScanTable(target, {std::shared_ptr<const Snapshot>(std::shared_ptr<void>(), &snapshot)},
                   {.columns = {path.substr(0, path.find('.'))}});
}

// Every write has been checked, so one stored value of a shape stands for all of them.
Status AddStoredSamples(const std::string& path, const TableState& target, const Snapshot& snapshot,
                        TextSamples& samples) {
  PARKA_ASSIGN(const auto rows, ScanColumnOf(path, target, snapshot));
  TextSamples stored;
  for (const Result<BatchPtr>& batch : *rows) {
    PARKA_TRY(batch.status());
    PARKA_ASSIGN(const ArrayPtr values, ValuesAt(**batch, path));
    if (values->type_id() != arrow::Type::STRING) break;
    stored.Add(static_cast<const arrow::StringArray&>(*values));
    size_t seen = 0;
    for (const auto& [shape, texts] : stored.by_shape) {
      if (!samples.by_shape.contains(shape)) continue;
      ++seen;
      for (const std::string& text : texts) samples.Add(text);
    }
    if (seen == samples.by_shape.size() && samples.Misordered().empty()) break;
    if (stored.by_shape.size() >= TextSamples::kMaxShapes) break;
  }
  return Status::OK();
}

// A stored value that the promotion would change, or empty.
Result<std::string> StoredMisfit(const Promotion& promotion, const TableState& target,
                                 const Snapshot& snapshot) {
  PARKA_ASSIGN(const auto rows, ScanColumnOf(promotion.path, target, snapshot));
  for (const Result<BatchPtr>& batch : *rows) {
    PARKA_TRY(batch.status());
    PARKA_ASSIGN(const ArrayPtr values, ValuesAt(**batch, promotion.path));
    const Status fit = ConvertArray(values, promotion.from ? promotion.to : arrow::null(),
                                    Projection::Source::kInput, promotion.path)
                           .status();
    if (const auto row = RowOf(fit)) {
      PARKA_ASSIGN(const auto value, values->GetScalar(*row));
      return Excerpt(value->ToString());
    }
    PARKA_TRY(fit);
  }
  return "";
}

// Why a column that identifies, places or orders rows cannot take the type.
std::optional<std::string> ObstacleInRole(const Promotion& promotion, const TableState& target) {
  const auto& [path, from, to] = promotion;
  const Status keys = CheckKeysSurvive(target.config().keys, path, *from, *to);
  if (!keys.ok()) return keys.message();
  const auto is_path = [&](const std::string& field) { return EqualsIgnoreCase(field, path); };
  if (to->id() != arrow::Type::STRING ||
      std::ranges::none_of(target.merge.ordering_fields, is_path)) {
    return std::nullopt;
  }
  return "the column orders rows, which text would do differently";
}

void ListEnums(const AvroSchema& record, const std::string& parent,
               std::map<std::string, const AvroSchema*>& enums) {
  for (const AvroField& field : record.fields) {
    const AvroSchema& type = *WithoutNull(field.type);
    if (type.kind == AvroKind::kEnum) enums[ChildPath(parent, field.name)] = &type;
    if (type.kind == AvroKind::kRecord) ListEnums(type, ChildPath(parent, field.name), enums);
  }
}

}  // namespace

Result<std::unique_ptr<SchemaChoice>> SchemaChoice::Make(const TableState& target,
                                                         const Snapshot& snapshot,
                                                         const TableSchemaPtr& table,
                                                         SchemaPtr input,
                                                         const WriteRequest& request) {
  auto choice = std::make_unique<SchemaChoice>();
  choice->table_ = table;
  choice->input_ = std::move(input);
  const bool reconciles = target.settings.Bool("hoodie.datasource.write.reconcile.schema");
  choice->evolve_ = request.options.evolve || request.evolves_unasked || reconciles;
  choice->keeps_rows_ = request.operation != Operation::kOverwriteTable;
  choice->limits_.lossless_only = !request.options.evolve;
  PARKA_TRY(choice->Evolve());
  for (const Promotion& promotion : choice->evolution_.promotions) {
    PARKA_ASSIGN(const std::string obstacle, choice->Obstacle(promotion, target, snapshot));
    if (obstacle.empty()) continue;
    choice->limits_.pinned.insert(promotion.path);
    choice->checks_.advice[promotion.path] = obstacle;
  }
  if (!choice->limits_.pinned.empty()) PARKA_TRY(choice->Evolve());
  for (const Promotion& promotion : choice->evolution_.withheld) {
    choice->checks_.advice.emplace(
        promotion.path,
        ObstacleInRole(promotion, target)
            .value_or(fmt::format("--evolve promotes the column to {}", TypeWord(*promotion.to))));
  }
  PARKA_TRY(choice->CheckKeyTypes(target.config().keys));
  PARKA_TRY(choice->PlanChecks(target, snapshot));
  return choice;
}

Status SchemaChoice::Evolve() {
  return EvolveSchema(table_, *input_, evolve_, limits_).Value(&evolution_);
}

Result<std::string> SchemaChoice::Obstacle(const Promotion& promotion, const TableState& target,
                                           const Snapshot& snapshot) {
  const auto& [path, from, to] = promotion;
  const bool to_text = to->id() == arrow::Type::STRING;
  if (from) {
    if (auto obstacle = ObstacleInRole(promotion, target)) return *std::move(obstacle);
  } else if (to_text) {
    checks_.untyped.insert(path);
  }
  const bool may_round =
      from && from->id() == arrow::Type::INT64 && to->id() == arrow::Type::DOUBLE;
  if (!keeps_rows_ || !(from ? may_round : !to_text)) return "";
  writes_read_ = InstantsOfWrites(snapshot);
  PARKA_ASSIGN(const std::string misfit, StoredMisfit(promotion, target, snapshot));
  if (misfit.empty()) return misfit;
  if (from) {
    return fmt::format(
        "as double, the column would round the stored {}; give the input a decimal type, as with "
        "--evolve --column-type '{}=decimal(38,9)'",
        misfit, path);
  }
  return Invalid(
      "column {} holds text such as {}, which another writer stored; give it strings, as with "
      "--column-type {}=string",
      path, misfit, path);
}

// The key "1.0" would miss the stored "1". pandas makes such floats of integers beside a null.
Status SchemaChoice::CheckKeyTypes(const KeySpec& keys) const {
  std::vector<std::string> fields = PartitionFieldNames(keys);
  fields.insert(fields.end(), keys.key_fields.begin(), keys.key_fields.end());
  for (const std::string& field : fields) {
    const auto given = ResolveField(*input_, SplitList(field, '.'));
    const auto stored = ResolveField(*evolution_.schema->arrow, SplitList(field, '.'));
    if (given.ok() && stored.ok() && arrow::is_floating(given->type->id()) &&
        stored->type->id() == arrow::Type::STRING) {
      return Invalid(
          "column {} identifies rows by its text, which a {} such as 1.0 does not tell; give it "
          "strings or integers",
          stored->dotted, TypeWord(*given->type));
    }
  }
  return Status::OK();
}

Status SchemaChoice::PlanChecks(const TableState& target, const Snapshot& snapshot) {
  const arrow::Schema& schema = *evolution_.schema->arrow;
  // In another job's table, or if the types were chosen, text is what orders it for every writer.
  const bool is_inferred = (snapshot.writes().empty() || target.stored.made_by_parka) &&
                           !target.settings.Bool(kDeclaredTypesKey);
  for (const std::string& field : target.merge.ordering_fields) {
    const auto path = ResolveField(schema, SplitList(field, '.'));
    if (!is_inferred || !path.ok() || path->type->id() != arrow::Type::STRING) continue;
    // A change feed's own columns hold positions in a database's log, whose form is known.
    if (field.starts_with("_event_")) continue;
    const int column = FindColumn(*input_, schema.field(path->positions[0])->name());
    if (column >= 0 && !IsDeclared(*input_->field(column)))
      checks_.text_orderings.push_back(path->dotted);
  }
  std::map<std::string, const AvroSchema*> enums;
  ListEnums(*evolution_.schema->avro, "", enums);
  for (const auto& [dotted, type] : enums) {
    PARKA_ASSIGN(const FieldPath path, ResolveField(schema, SplitList(dotted, '.')));
    checks_.enums[path.dotted] = {type->symbols.begin(), type->symbols.end()};
  }
  return Status::OK();
}

bool SchemaChoice::HoldsFor(const Snapshot& now) const {
  return !writes_read_ || *writes_read_ == InstantsOfWrites(now);
}

Status RowChecks::Check(const Result<BatchPtr>& rows) const {
  const Status& fault = rows.status();
  for (const auto& [path, text] : advice) {
    if (RowOf(fault) && fault.message().starts_with(fmt::format("column {}: ", path))) {
      return RowError(*RowOf(fault), fmt::format("{}; {}", fault.message(), text));
    }
  }
  PARKA_TRY(fault);
  for (const auto& [path, symbols] : enums) {
    PARKA_ASSIGN(const ArrayPtr values, ValuesAt(**rows, path));
    const auto& texts = static_cast<const arrow::StringArray&>(*values);
    for (int64_t row = 0; row < texts.length(); ++row) {
      if (texts.IsNull(row) || symbols.contains(texts.GetView(row))) continue;
      return RowError(row, fmt::format("column {}: {} is not a symbol of its enum", path,
                                       Excerpt(texts.GetView(row))));
    }
  }
  return Status::OK();
}

Result<RowFindings> RowChecks::Survey(const arrow::RecordBatch& rows) const {
  RowFindings found;
  for (const std::string& path : untyped) {
    PARKA_ASSIGN(const ArrayPtr values, ValuesAt(rows, path));
    if (values->null_count() < values->length()) found.filled.insert(path);
  }
  for (const std::string& path : text_orderings) {
    PARKA_ASSIGN(const ArrayPtr values, ValuesAt(rows, path));
    TextSamples samples;
    samples.Add(static_cast<const arrow::StringArray&>(*values));
    for (const auto& [shape, texts] : samples.by_shape) {
      for (const std::string& text : texts) found.orderings.emplace(path, text);
    }
  }
  return found;
}

Status SchemaChoice::Finish(const RowFindings& found, const TableState& target,
                            const Snapshot& snapshot) {
  const bool has_rows = keeps_rows_ && !snapshot.writes().empty();
  std::map<std::string, TextSamples> orderings;
  for (const auto& [path, text] : found.orderings) orderings[path].Add(text);
  for (auto& [path, samples] : orderings) {
    if (has_rows) PARKA_TRY(AddStoredSamples(path, target, snapshot, samples));
    const std::string misfit = samples.Misordered();
    if (misfit.empty()) continue;
    return Invalid(
        "column {0} orders rows, but it is text, and text such as {1} does not sort by its "
        "meaning; {2}make it a number, date or timestamp, as with --column-type {0}=long or "
        "{0}=timestamp. To compare it as text, pass --column-type {0}=string, or {3}",
        path, misfit, has_rows ? "write the rows to a new table and " : "",
        has_rows ? "set parka.types.declared=true" : "create the table from a schema");
  }
  const std::set<std::string>& filled = found.filled;
  if (filled.size() == checks_.untyped.size()) return Status::OK();
  for (const std::string& path : checks_.untyped) {
    if (!filled.contains(path)) limits_.pinned.insert(path);
  }
  return Evolve();
}

std::vector<std::string> DeclaredColumns(const TableState& target, const TableSchema& schema) {
  std::vector<std::string> names;
  if (!target.settings.Bool(kDeclaredTypesKey)) return names;
  const auto created = ParseAvroSchema(target.config().Get("hoodie.table.create.schema"));
  for (const AvroField& field : (created.ok() ? *created : schema.avro)->fields) {
    if (!IsUntyped(*WithoutNull(field.type))) names.push_back(field.name);
  }
  return names;
}

}  // namespace parka
