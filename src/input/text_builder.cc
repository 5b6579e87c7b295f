#include "input/text_builder.h"

#include <arrow/api.h>

#include "types/text_cast.h"
#include "types/type_words.h"

namespace parka {
namespace {

TextRules RulesFor(const TextColumn& column, size_t file_index, TextRules rules) {
  if (file_index < column.spellings.size()) rules.spelling = column.spellings[file_index];
  rules.is_declared = column.is_declared || IsDeclared(*column.field);
  rules.is_inferred = column.known == nullptr;
  rules.is_key = column.is_key;
  rules.column = column.path;
  return rules;
}

/// A column with its builder, which the root's builder owns.
struct ColumnBuilder {
  ColumnBuilder(TextColumn& column, arrow::ArrayBuilder& builder, size_t file_index,
                const TextRules& rules)
      : column(column),
        builder(builder),
        id(column.field->type()->id()),
        cast(column.field->type(), RulesFor(column, file_index, rules)) {
    if (id == arrow::Type::STRUCT) {
      for (size_t i = 0; i < column.members.size(); ++i) {
        children.emplace_back(*column.members[i], *builder.child(i), file_index, rules);
      }
    } else if (arrow::is_nested(id)) {
      children.emplace_back(*column.item, *ItemBuilder(), file_index, rules);
    }
  }

  arrow::ArrayBuilder* ItemBuilder() {
    if (id == arrow::Type::MAP) return static_cast<arrow::MapBuilder&>(builder).item_builder();
    if (id == arrow::Type::LIST) return static_cast<arrow::ListBuilder&>(builder).value_builder();
    return static_cast<arrow::FixedSizeListBuilder&>(builder).value_builder();
  }

  TextColumn& column;
  arrow::ArrayBuilder& builder;
  arrow::Type::type id;
  TextCast cast;
  std::vector<ColumnBuilder> children;
};

class TreeBuilder final : public TextBatchBuilder {
 public:
  TreeBuilder(TextColumn& root, std::unique_ptr<arrow::ArrayBuilder> builder, size_t file_index,
              const InputOptions& options, const TextRules& rules,
              std::unique_ptr<TreeBuilder> trial)
      : options_(options),
        builder_(std::move(builder)),
        root_(root, *builder_, file_index, rules),
        trial_(std::move(trial)) {}

  Result<bool> Append(const TextRow& row) override {
    if (trial_) {
      trial_->row_ = &row;
      const Status fault = trial_->AppendStruct(trial_->root_, *row.object, /*same_keys=*/false);
      if (!fault.ok()) {
        trial_->builder_->Reset();
        PARKA_TRY(options_.Reject(row.Where(), row.text, fault));
        return false;
      }
    }
    row_ = &row;
    PARKA_TRY(AppendStruct(root_, *row.object, row.same_keys));
    return true;
  }

  int64_t TakeNullBytes() override { return std::exchange(absent_fields_, 0) * 8; }

  Result<arrow::ArrayVector> Finish() override {
    if (trial_) trial_->builder_->Reset();
    PARKA_ASSIGN(const ArrayPtr rows, builder_->Finish());
    return static_cast<const arrow::StructArray&>(*rows).fields();
  }

 private:
  using Kind = TextValue::Kind;

  Status Append(ColumnBuilder& node, const TextValue& value) {
    if (value.kind == Kind::kNull) return AppendNull(node);
    if (!node.children.empty()) return AppendNested(node, value);
    const Status status = node.cast.Append(value.text, value.kind == Kind::kNumber, node.builder);
    return status.ok() ? Status::OK() : Refuse(node, value, status.message());
  }

  Status AppendNull(ColumnBuilder& node) {
    absent_fields_ += std::ssize(node.children);
    return node.builder.AppendNull();
  }

  Status AppendNested(ColumnBuilder& node, const TextValue& value) {
    const bool wants_object = node.id == arrow::Type::STRUCT || node.id == arrow::Type::MAP;
    if (value.kind == Kind::kCell || value.kind == Kind::kString) {
      if (TrimPadding(value.text).empty()) return AppendNull(node);
      const auto nested = node.column.ParseNested(value.text);
      if (nested.ok()) return AppendNested(node, **nested);
    }
    if (value.kind != (wants_object ? Kind::kObject : Kind::kArray)) {
      return Refuse(node, value, wants_object ? "is not a JSON object" : "is not a JSON array");
    }
    if (node.id == arrow::Type::STRUCT) return AppendStruct(node, value, /*same_keys=*/false);
    return AppendItems(node, value);
  }

  Status AppendItems(ColumnBuilder& node, const TextValue& value) {
    arrow::StringBuilder* keys = nullptr;
    if (node.id == arrow::Type::MAP) {
      auto& maps = static_cast<arrow::MapBuilder&>(node.builder);
      PARKA_TRY(maps.Append());
      keys = static_cast<arrow::StringBuilder*>(maps.key_builder());
    } else if (node.id == arrow::Type::LIST) {
      PARKA_TRY(static_cast<arrow::ListBuilder&>(node.builder).Append());
    }
    int64_t count = 0;
    for (const TextValue* item = value.first(); item != value.next(); item = item->next()) {
      if (keys != nullptr) PARKA_TRY(keys->Append(item->key));
      PARKA_TRY(Append(node.children[0], *item));
      ++count;
    }
    if (node.id != arrow::Type::FIXED_SIZE_LIST) return Status::OK();
    const int size =
        static_cast<const arrow::FixedSizeListType&>(*node.column.field->type()).list_size();
    if (count != size) return Refuse(node, value, fmt::format("is not a vector of {}", size));
    return static_cast<arrow::FixedSizeListBuilder&>(node.builder).Append();
  }

  Status AppendStruct(ColumnBuilder& node, const TextValue& object, bool same_keys) {
    const int64_t before = node.builder.length();
    size_t position = 0;
    for (const TextValue* value = object.first(); value != object.next(); value = value->next()) {
      const int index = same_keys ? node.column.RecentMember(position)
                                  : node.column.FindMember(value->key, position);
      ++position;
      if (index < 0) return Invalid("{}: the file changed while it was read", row_->Where());
      if (node.children[index].builder.length() > before) {
        return Invalid("{}: column {} is named twice", row_->Where(), Excerpt(value->key));
      }
      PARKA_TRY(Append(node.children[index], *value));
    }
    if (position < node.children.size()) {
      absent_fields_ += std::ssize(node.children) - position;
      for (ColumnBuilder& child : node.children) {
        if (child.builder.length() == before) PARKA_TRY(AppendNull(child));
      }
    }
    return static_cast<arrow::StructBuilder&>(node.builder).Append();
  }

  Status Refuse(const ColumnBuilder& node, const TextValue& value, std::string_view fault) const {
    return Invalid("{}, column {}: {} {}", row_->Where(value.offset), node.column.path,
                   Excerpt(value.text), fault);
  }

  const InputOptions& options_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  ColumnBuilder root_;
  /// Arrow's builders cannot take back half a row, so one that may be rejected is tried here first.
  std::unique_ptr<TreeBuilder> trial_;
  const TextRow* row_ = nullptr;
  int64_t absent_fields_ = 0;
};

}  // namespace

Result<std::unique_ptr<TextBatchBuilder>> TextBatchBuilder::Make(TextColumn& root,
                                                                 size_t file_index,
                                                                 const InputOptions& options) {
  TextRules rules{.counts_time = options.counts_time,
                  .rounds_times = options.round_timestamps,
                  .null_values = options.null_values};
  if (!options.time_zone.empty()) {
    PARKA_ASSIGN(rules.zone, TimeZone::Find(options.time_zone));
  }
  std::unique_ptr<TreeBuilder> tree;
  for (int count = options.on_bad_record ? 2 : 1; count > 0; --count) {
    PARKA_ASSIGN(auto builder, arrow::MakeBuilder(root.field->type()));
    tree = std::make_unique<TreeBuilder>(root, std::move(builder), file_index, options, rules,
                                         std::move(tree));
  }
  return tree;
}

}  // namespace parka
