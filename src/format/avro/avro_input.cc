#include "format/avro/avro_input.h"

#include <arrow/record_batch.h>

#include <nlohmann/json.hpp>

#include "format/avro/avro_plan.h"
#include "types/avro_storable.h"
#include "types/extension_types.h"
#include "types/field_path.h"
#include "types/value_text.h"

namespace parka {
namespace {

/// How one of the writer's values becomes a value of a type that AvroDecoder takes.
struct Rewrite {
  const AvroSchema* from = nullptr;
  /// Null for a value that is left out, or for a union's branch, one that is refused.
  AvroSchemaPtr to;
  std::vector<Rewrite> children;
  /// For a union's branch, its place in the new union. -1 if there is none.
  int branch = -1;
  std::string path;
};

std::vector<std::string> TextsOfAttribute(const StringMap& attributes, std::string_view key) {
  std::vector<std::string> texts;
  const std::string json = Lookup(attributes, key);
  if (json.empty()) return texts;
  for (const auto& item : nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false)) {
    if (item.is_string()) texts.push_back(item.get<std::string>());
  }
  return texts;
}

const AvroField* AvroFieldNamed(const AvroSchema& record, std::string_view name) {
  const auto found = std::ranges::find_if(
      record.fields, [&](const AvroField& field) { return EqualsIgnoreCase(field.name, name); });
  return found == record.fields.end() ? nullptr : &*found;
}

const AvroField* ReaderFieldFor(const AvroField& field, const AvroSchema& writer,
                                const AvroSchema& reader) {
  for (const AvroField& wanted : reader.fields) {
    if (std::ranges::count(TextsOfAttribute(wanted.attributes, "aliases"), field.name) > 0 &&
        AvroFieldNamed(writer, wanted.name) == nullptr) {
      return &wanted;
    }
  }
  return AvroFieldNamed(reader, field.name);
}

/// Whether Avro may read the one as the other, ranges aside.
bool IsResolvable(const AvroSchema& writer, const AvroSchema& reader) {
  const auto family = [](AvroKind kind) {
    if (IsNumber(kind)) return AvroKind::kDouble;
    return kind == AvroKind::kBytes || kind == AvroKind::kEnum ? AvroKind::kString : kind;
  };
  const auto name = [](std::string_view full) { return full.substr(full.rfind('.') + 1); };
  return family(writer.kind) == family(reader.kind) &&
         (writer.kind != AvroKind::kRecord || name(writer.full_name) == name(reader.full_name));
}

class RewritePlanner {
 public:
  explicit RewritePlanner(bool is_stated) : is_stated_(is_stated) {}

  /// Otherwise the new types describe the writer's own bytes.
  bool changes_bytes() const { return changes_bytes_; }

  Result<Rewrite> Plan(const AvroSchemaPtr& from, const AvroSchema* reader,
                       const std::string& path) {
    if (from->kind == AvroKind::kUnion) return PlanUnion(*from, reader, path);
    PARKA_TRY(Annotate(CheckLogicalType(*from), "column " + path));
    if (from->kind == AvroKind::kRecord) {
      return PlanRecord(*from, reader && reader->kind == from->kind ? reader : nullptr, path);
    }
    Rewrite rewrite{.from = from.get(), .to = from, .path = path};
    const bool wants_bytes =
        reader != nullptr && (reader->kind == AvroKind::kFixed || reader->kind == AvroKind::kBytes);
    if (IsFixedUuid(*from) && !wants_bytes) {
      changes_bytes_ = true;
      rewrite.to = PrimitiveType(AvroKind::kString);
    } else if (from->kind == AvroKind::kEnum && reader != nullptr) {
      auto known = std::make_shared<AvroSchema>(*from);
      for (const std::string& fallback : TextsOfAttribute(reader->attributes, "default")) {
        std::ranges::replace_if(
            known->symbols,
            [&](const auto& symbol) { return std::ranges::count(reader->symbols, symbol) == 0; },
            fallback);
      }
      rewrite.to = known;
    } else if (!from->children.empty()) {
      const bool is_alike = reader != nullptr && reader->kind == from->kind;
      PARKA_ASSIGN(rewrite.children.emplace_back(),
                   Plan(from->children[0],
                        is_alike ? WithoutNull(reader->children[0]).get() : nullptr, path));
      auto items = std::make_shared<AvroSchema>(*from);
      items->children = {rewrite.children[0].to};
      rewrite.to = items;
    }
    return rewrite;
  }

 private:
  static Rewrite Unchanged(const AvroSchemaPtr& type) {
    Rewrite rewrite{.from = type.get(), .to = type};
    for (const AvroField& field : type->fields) rewrite.children.push_back(Unchanged(field.type));
    for (const AvroSchemaPtr& child : type->children) {
      rewrite.children.push_back(Unchanged(child));
    }
    return rewrite;
  }

  Result<Rewrite> PlanRecord(const AvroSchema& from, const AvroSchema* reader,
                             const std::string& path) {
    auto record = std::make_shared<AvroSchema>(from);
    record->fields.clear();
    Rewrite rewrite{.from = &from, .to = record};
    for (const AvroField& field : from.fields) {
      const AvroField* wanted = reader ? ReaderFieldFor(field, from, *reader) : nullptr;
      Result<Rewrite> planned = Plan(field.type, wanted ? WithoutNull(wanted->type).get() : nullptr,
                                     ChildPath(path, field.name));
      if (!planned.ok() && is_stated_ && reader != nullptr && wanted == nullptr) {
        changes_bytes_ = true;
        rewrite.children.emplace_back(Unchanged(field.type)).to = nullptr;
        continue;
      }
      PARKA_ASSIGN(rewrite.children.emplace_back(), std::move(planned));
      const bool is_alias = wanted != nullptr && !EqualsIgnoreCase(wanted->name, field.name);
      record->fields.push_back({is_alias ? wanted->name : field.name, rewrite.children.back().to});
    }
    for (size_t i = 0; is_stated_ && reader != nullptr && i < reader->fields.size(); ++i) {
      const AvroField& wanted = reader->fields[i];
      if (wanted.default_json.value_or("null") != "null" && !AvroFieldNamed(*record, wanted.name)) {
        record->fields.emplace_back(wanted).attributes.emplace(AvroPlan::kAbsentMark, "true");
      }
    }
    return rewrite;
  }

  Result<Rewrite> PlanUnion(const AvroSchema& from, const AvroSchema* reader,
                            const std::string& path) {
    const auto is_null = [](const AvroSchemaPtr& type) { return type->kind == AvroKind::kNull; };
    const bool has_null = std::ranges::any_of(from.children, is_null);
    const bool has_several = from.children.size() - (has_null ? 1 : 0) > 1;
    Rewrite rewrite{.from = &from, .path = path};
    std::vector<AvroSchemaPtr> values;
    for (const AvroSchemaPtr& branch : from.children) {
      // Like Avro, fail only on a record that takes a branch which the reader lacks.
      if (has_several && is_stated_ && reader && !is_null(branch) &&
          !IsResolvable(*branch, *reader)) {
        rewrite.children.push_back({.from = branch.get(), .path = path});
        continue;
      }
      PARKA_ASSIGN(rewrite.children.emplace_back(), Plan(branch, reader, path));
      if (!is_null(branch)) values.push_back(rewrite.children.back().to);
    }
    if (!has_several) {
      auto same = std::make_shared<AvroSchema>(from);
      for (size_t i = 0; i < from.children.size(); ++i) {
        same->children[i] = rewrite.children[i].to;
        rewrite.children[i].branch = static_cast<int>(i);
      }
      rewrite.to = same;
      return rewrite;
    }
    const AvroSchemaPtr common = CommonBranch(values);
    if (!common) {
      return Unsupported(
          "column {}: no column holds all types of its union; leave it out of a "
          "reader's schema, or state one of them there",
          path);
    }
    changes_bytes_ = true;
    rewrite.to = WithNull(common);
    for (Rewrite& branch : rewrite.children) {
      branch.branch = branch.from->kind == AvroKind::kNull ? 0 : 1;
      if (branch.to && branch.branch == 1) branch.to = common;
    }
    return rewrite;
  }

  const bool is_stated_;
  bool changes_bytes_ = false;
};

Status RewriteValue(const Rewrite& rewrite, AvroCursor& in, std::string& out);

Status RewriteItems(const Rewrite& rewrite, AvroCursor& in, std::string& out) {
  while (int64_t count = in.BlockCount()) {
    AppendAvroLong(count, out);
    for (; count > 0 && !in.failed(); --count) {
      const int64_t left = in.remaining();
      if (rewrite.from->kind == AvroKind::kMap) AppendAvroBytes(in.Bytes(), out);
      PARKA_TRY(RewriteValue(rewrite.children[0], in, out));
      // Such items take no bytes, however many there are.
      if (in.remaining() == left) break;
    }
  }
  AppendAvroLong(0, out);
  return Status::OK();
}

Status RewriteWholeNumber(const Rewrite& rewrite, int64_t value, std::string& out) {
  if (!rewrite.to || rewrite.to->kind != AvroKind::kDouble) {
    AppendAvroLong(value, out);
  } else if (static_cast<long double>(static_cast<double>(value)) == value) {
    AppendAvroRaw(static_cast<double>(value), out);
  } else {
    return Invalid("column {}: {} does not fit double exactly", rewrite.path, value);
  }
  return Status::OK();
}

Status RewriteValue(const Rewrite& rewrite, AvroCursor& in, std::string& out) {
  const AvroSchema& from = *rewrite.from;
  const bool changes = rewrite.to && rewrite.to->kind != from.kind;
  switch (from.kind) {
    case AvroKind::kNull:
      break;
    case AvroKind::kBoolean:
      out += in.Fixed(1);
      break;
    case AvroKind::kInt:
    case AvroKind::kLong:
      return RewriteWholeNumber(rewrite, in.Long(), out);
    case AvroKind::kFloat:
      changes ? AppendAvroRaw(WidenFloat(in.Raw<float>()), out)
              : AppendAvroRaw(in.Raw<float>(), out);
      break;
    case AvroKind::kDouble:
      out += in.Fixed(sizeof(double));
      break;
    case AvroKind::kBytes:
    case AvroKind::kString:
      AppendAvroBytes(in.Bytes(), out);
      break;
    case AvroKind::kEnum:
      if (const int64_t symbol = in.Index(from.symbols.size()); !in.failed()) {
        changes ? AppendAvroBytes(from.symbols[symbol], out) : AppendAvroLong(symbol, out);
      }
      break;
    case AvroKind::kFixed:
      if (changes) {
        AppendAvroLong(36, out);
        AppendUuid(in.Fixed(from.size), out);
      } else {
        out += in.Fixed(from.size);
      }
      break;
    case AvroKind::kRecord:
      for (const Rewrite& field : rewrite.children) {
        const size_t size = out.size();
        PARKA_TRY(RewriteValue(field, in, out));
        if (!field.to) out.resize(size);
      }
      break;
    case AvroKind::kArray:
    case AvroKind::kMap:
      return RewriteItems(rewrite, in, out);
    case AvroKind::kUnion: {
      const int64_t index = in.Index(rewrite.children.size());
      if (in.failed()) break;
      const Rewrite& branch = rewrite.children[index];
      if (!branch.to) {
        return Invalid("column {}: the reader's schema takes no {}", branch.path,
                       KindName(branch.from->kind));
      }
      AppendAvroLong(branch.branch, out);
      return RewriteValue(branch, in, out);
    }
  }
  return Status::OK();
}

class RewritingAvroDecoder final : public AvroDecoder {
 public:
  RewritingAvroDecoder(AvroSchemaPtr writer, Rewrite rewrite, AvroDecoderPtr plain)
      : writer_(std::move(writer)), rewrite_(std::move(rewrite)), plain_(std::move(plain)) {}

  const SchemaPtr& schema() const override { return plain_->schema(); }

  Result<BatchPtr> Decode(std::span<const std::string_view> records) const override {
    std::vector<std::string> rewritten(records.size());
    for (size_t i = 0; i < records.size(); ++i) {
      AvroCursor in(records[i]);
      if (const Status fault = RewriteValue(rewrite_, in, rewritten[i]); !fault.ok()) {
        return RowError(static_cast<int64_t>(i), fault.message());
      }
      if (!in.done()) return Corrupt("record {}: it does not match its Avro schema", i + 1);
    }
    return plain_->Decode(std::vector<std::string_view>(rewritten.begin(), rewritten.end()));
  }

 private:
  /// The rewrite points into it.
  const AvroSchemaPtr writer_;
  const Rewrite rewrite_;
  const AvroDecoderPtr plain_;
};

}  // namespace

Result<AvroDecoderPtr> CompileAvroInput(const AvroSchemaPtr& writer, const AvroReader& reader) {
  if (writer->kind != AvroKind::kRecord) {
    return Invalid("the Avro schema must be a record, not {}", KindName(writer->kind));
  }
  RewritePlanner planner(reader.is_stated);
  PARKA_ASSIGN(Rewrite rewrite, planner.Plan(writer, reader.schema.get(), ""));
  PARKA_ASSIGN(AvroDecoderPtr plain, AvroDecoder::CompileAll(rewrite.to, AvroOrigin::kInput));
  if (!planner.changes_bytes()) return plain;
  return std::make_shared<RewritingAvroDecoder>(writer, std::move(rewrite), std::move(plain));
}

}  // namespace parka
