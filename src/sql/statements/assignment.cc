#include "sql/statements/assignment.h"

#include "sql/syntax/fault.h"
#include "sql/translate/casts.h"
#include "types/spelling.h"

namespace parka::sql {
namespace {

bool GivesType(const Type& from, const Type& to) {
  return to.is_untyped && from.kind != Kind::kNull && from.kind != Kind::kString;
}

// Within a struct or array, only a part that is no text yet tells that it comes from a cell.
bool BecomesText(const Type& from, const Type& to) {
  return to.kind == Kind::kString && from.kind != Kind::kString && from.kind != Kind::kNull;
}

bool AtAnyDepth(bool (*holds)(const Type&, const Type&), const Type& from, const Type& to) {
  for (size_t i = 0; i < std::min(from.children.size(), to.children.size()); ++i) {
    if (AtAnyDepth(holds, from.children[i], to.children[i])) return true;
  }
  return holds(from, to);
}

// The narrow type of a literal such as 1.5 would round the values that come after it.
Type FirstType(Type type) {
  constexpr int kDoubleDigits = 15;
  for (Type& child : type.children) child = FirstType(child);
  if (type.is_integral()) return Kind::kLong;
  if (type.kind == Kind::kDecimal && type.precision <= kDoubleDigits) return Kind::kDouble;
  return type.is_interval() || type.kind == Kind::kNull ? Kind::kString : type;
}

// Whether a code at any depth would become a number. Empty if none can.
std::string LostCodeTest(const Value& value, const Type& to) {
  const Type& from = value.type;
  if (from.kind == Kind::kString && to.is_numeric()) return CodeTest(value);
  if (!from.is_nested() || from.kind != to.kind) return "";
  if (from.kind == Kind::kStruct) {
    Values tests;
    for (size_t i = 0; i < from.children.size(); ++i) {
      std::string test = LostCodeTest(FieldOf(value, i), to.children[i]);
      if (!test.empty()) tests.push_back({std::move(test)});
    }
    return JoinSql(tests, " OR ");
  }
  const bool is_map = from.kind == Kind::kMap;
  std::string test;
  const std::string tests = EachMember(value, [&](const Value& item) {
    return test = LostCodeTest(item, is_map ? EntryOf(to) : to.children[0]);
  });
  return test.empty() ? "" : "list_contains(" + tests + ", true)";
}

}  // namespace

std::string CodeTest(const Value& text) {
  return fmt::format(R"(regexp_matches({}, '^\s*(\+|-?0[0-9])'))", text.sql);
}

void CheckKeepsSpelling(const Value& value, const Type& to, const std::string& name, Position at) {
  const bool is_text = to.kind == Kind::kString || AtAnyDepth(BecomesText, value.type, to) ||
                       (to.kind == Kind::kArray && to.children[0].kind == Kind::kString);
  for (const auto& find_cell : value.respelled_cells) {
    if (const auto cell = is_text ? (*find_cell)() : std::nullopt) {
      Fail(at,
           "the column {} holds text, but {} was not read as text and would be stored with another "
           "spelling; to keep the text, read the file through CREATE TEMPORARY VIEW ... USING csv "
           "OPTIONS (path '...', inferSchema 'false') or write it with parka upsert; to respell "
           "it, CAST it to STRING",
           name, Excerpt(*cell));
    }
  }
}

Value Assignable(const Value& value, const Type& to, const std::string& name, Position at,
                 bool may_type) {
  if (may_type && GivesType(value.type, to)) return Cast(value, FirstType(value.type), at);
  // Spark would store them by position, which is seldom what their names mean.
  if (InFieldOrderOf(value, to).type != value.type) {
    Fail(at,
         "{} is {}, but the value has such fields in another order: {}; put them in the column's "
         "order, or CAST the value to store them by position",
         name, SparkName(to), SparkName(value.type));
  }
  Value given = value;
  if (AtAnyDepth(GivesType, given.type, to)) {
    Fail(at,
         "a field of {} has only been null and would take this value as text; write its first "
         "value with parka upsert, or CAST the value to STRING",
         name);
  }
  CheckKeepsSpelling(value, to, name, at);
  // Text that derives from a column without a type need not be null.
  given.type.is_untyped = false;
  Value stored = Cast(given, to, at);
  stored.type.is_untyped &= given.type.kind == Kind::kNull;
  if (LostCodeTest(given, to).empty()) return stored;
  const std::string before = fmt::format(
      "the column {} is {}, and would lose the leading zero or + of ", name, SparkName(to));
  stored.sql = Let(given, [&](const Value& text) {
    return fmt::format(
        "CASE WHEN {} THEN error({} || left(CAST({} AS VARCHAR), 60) || {}) ELSE {} END",
        LostCodeTest(text, to), QuoteText(before), text.sql,
        QuoteText("; CAST the value if it is a number"), Cast(text, to, at).sql);
  });
  return stored;
}

}  // namespace parka::sql
