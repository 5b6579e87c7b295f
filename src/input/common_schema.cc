#include "input/common_schema.h"

#include <arrow/type.h>

#include <algorithm>

#include "types/avro_types.h"
#include "types/column_names.h"
#include "types/field_path.h"
#include "types/table_schema.h"
#include "types/type_words.h"

namespace parka {
namespace {

/// The form that a table would store, which is what a Projection can convert to.
Result<FieldPtr> StorableField(const FieldPtr& field) {
  if (field->type()->id() == arrow::Type::NA) return field;
  PARKA_TRY(CheckColumnNames({field}));
  PARKA_ASSIGN(const AvroField stored, ToAvroField(*field, "input"));
  PARKA_ASSIGN(const FieldPtr plain, ToArrowField(stored, AvroOrigin::kTarget));
  return IsDeclared(*field) ? AsDeclared(plain) : plain;
}

/// Null if the table lacks the column, or has no type for it.
FieldPtr StoredField(std::string_view name, const InputOptions& options) {
  const int column = options.table_schema ? FindColumn(*options.table_schema, name) : -1;
  const FieldPtr field = column < 0 ? nullptr : options.table_schema->field(column);
  return field && field->type()->id() != arrow::Type::NA ? field->WithNullable(true) : nullptr;
}

bool HasExtension(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION ||
         std::ranges::any_of(type.fields(),
                             [](const FieldPtr& field) { return HasExtension(*field->type()); });
}

FieldPtr FieldAsRead(const FieldPtr& field, const InputOptions& options) {
  if (const TypePtr type = options.DeclaredType(field->name())) {
    return AsDeclared(arrow::field(field->name(), type));
  }
  const FieldPtr stored = StoredField(field->name(), options);
  // A stated schema gives the types, and a value that misses them is a bad record.
  if (stored && options.fills_columns && !options.evolve) return AsDeclared(stored);
  if (!HasExtension(*field->type())) return field;
  // What reads the stream, such as SQL, then sees a UUID as the table will hold it.
  return stored && stored->type()->num_fields() == 0 ? stored : StorableField(field).ValueOr(field);
}

SchemaPtr SchemaAsRead(const SchemaPtr& schema, const InputOptions& options) {
  arrow::FieldVector fields = schema->fields();
  for (FieldPtr& field : fields) field = FieldAsRead(field, options);
  return fields == schema->fields() ? schema : arrow::schema(std::move(fields));
}

Result<FieldPtr> WiderField(const FieldPtr& earlier, const FieldPtr& later,
                            const InputOptions& options) {
  if (earlier->type()->Equals(*later->type())) return earlier;
  const FieldPtr stored = StoredField(earlier->name(), options);
  if (stored && !options.evolve && earlier->type()->num_fields() == 0) return stored;
  const auto merged = earlier->MergeWith(later->WithName(earlier->name()),
                                         arrow::Field::MergeOptions::Permissive());
  if (merged.ok()) return StorableField(*merged);
  if (stored) return stored;
  return Invalid("column {} is {} here, but {} in an earlier file", later->name(),
                 later->type()->ToString(), earlier->type()->ToString());
}

Result<SchemaPtr> WithColumnsOf(const arrow::Schema& common, const arrow::Schema& file,
                                const InputOptions& options) {
  arrow::FieldVector fields = common.fields();
  for (const FieldPtr& own : file.fields()) {
    PARKA_ASSIGN(const FieldPtr field, StorableField(own));
    if (const int column = FindColumn(common, field->name()); column < 0) {
      fields.push_back(field);
    } else {
      PARKA_ASSIGN(fields[column], WiderField(fields[column], field, options));
    }
  }
  return arrow::schema(std::move(fields));
}

/// The path of a stored struct field that `common` has and `own` lacks, or empty.
std::string ErasedField(const arrow::Field& own, const arrow::Field& common,
                        const arrow::Field& stored) {
  for (const arrow::Field* field : {&own, &common, &stored}) {
    if (field->type()->id() != arrow::Type::STRUCT) return "";
  }
  for (const FieldPtr& member : common.type()->fields()) {
    const FieldPtr kept = MemberNamed(stored, member->name());
    if (!kept || kept->type()->id() == arrow::Type::NA) continue;
    const FieldPtr given = MemberNamed(own, member->name());
    const std::string path = given ? ErasedField(*given, *member, *kept) : member->name();
    if (!path.empty()) return ChildPath(common.name(), path);
  }
  return "";
}

}  // namespace

FieldPtr MemberNamed(const arrow::Field& parent, std::string_view name) {
  const arrow::FieldVector& members = parent.type()->fields();
  const auto found = FindNamed(members, name, &arrow::Field::name);
  return found == members.end() ? nullptr : *found;
}

Result<SchemaPtr> CommonSchema(const std::vector<FileSchema>& files, const InputOptions& options) {
  SchemaPtr common = arrow::schema(arrow::FieldVector());
  if (files.empty()) return common;
  if (std::ranges::all_of(
          files, [&](const FileSchema& file) { return file.schema->Equals(*files[0].schema); })) {
    return SchemaAsRead(files[0].schema, options);
  }
  for (const auto& [file, schema] : files) {
    const Result<SchemaPtr> wider = WithColumnsOf(*common, *SchemaAsRead(schema, options), options);
    PARKA_TRY(Annotate(wider.status(), file));
    common = *wider;
  }
  for (const auto& [file, schema] : files) {
    for (const FieldPtr& field : common->fields()) {
      const std::string& name = field->name();
      if (IsMetaColumn(name)) continue;
      std::string absent = name;
      if (const int column = FindColumn(*schema, name); column >= 0) {
        const FieldPtr stored = options.replaces_rows ? StoredField(name, options) : nullptr;
        absent = stored ? ErasedField(*schema->field(column), *field, *stored) : "";
      }
      if (absent.empty()) continue;
      if (const std::string remedy = RemedyForAbsent(name, options); !remedy.empty()) {
        return Invalid("{} lacks the column {}, which another input file has; {}", file, absent,
                       remedy);
      }
    }
  }
  return common;
}

std::string RemedyForAbsent(std::string_view column, const InputOptions& options) {
  if (options.fills_columns) return "";
  if (options.replaces_rows && StoredField(column, options)) {
    return "write the files one by one with --evolve to keep the stored values, or add -c "
           "hoodie.write.set.null.for.missing.columns=true for null";
  }
  return options.evolve ? "" : "pass --evolve to read it as null";
}

}  // namespace parka
