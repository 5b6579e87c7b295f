// The functions that take a lambda.

#include <algorithm>

#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/translator.h"

namespace parka::sql {
namespace {

using enum Kind;

/// Binds a lambda's body, with these values for its variables.
using LambdaBinder = std::function<Value(const Values& variables)>;

// A call with its other arguments translated. `mark` makes its DuckDB variables unique among those
// of the lambdas around it.
struct LambdaCall : Application {
  LambdaBinder body;
  int mark = 0;

  Value Variable(char letter, const Type& type) const {
    return {fmt::format("{}{}", letter, mark), type};
  }
  Value Test(const Values& variables) const {
    const Value test = body(variables);
    if (test.type.kind != kBoolean && test.type.kind != kNull)
      Fail(at, "a condition must be boolean, not {}", SparkName(test.type));
    return Cast(test, kBoolean, at);
  }
  const Type& Container(size_t index, Kind kind) const {
    if (args[index].type.kind != kind) Mismatch();
    return args[index].type;
  }
};

Value Mapped(const Value& list, const Value& variable, const Value& body) {
  return {.sql = fmt::format("list_transform({}, lambda {}: {})", list.sql, variable.sql, body.sql),
          .type = Type::Array(body.type),
          .respelled_cells = body.respelled_cells};
}

Value OverElements(const LambdaCall& call) {
  const Value& list = call.args[0];
  Value element = call.Variable('x', call.Container(0, kArray).children[0]);
  element.respelled_cells = list.respelled_cells;
  const Value index = call.Variable('i', kInt);
  const Values variables = {element, Typed(index.sql + " - 1", kInt)};
  const Value body = call.name == "transform" ? call.body(variables) : call.Test(variables);
  const Value both{element.sql + ", " + index.sql};
  if (call.name == "transform") return Mapped(list, both, body);
  if (call.name == "filter") {
    return {.sql = fmt::format("list_filter({}, lambda {}: {})", list.sql, both.sql, body.sql),
            .type = list.type,
            .respelled_cells = list.respelled_cells};
  }
  const bool any = call.name == "exists";
  const Value found = Apply("array_contains", call.at,
                            {Mapped(list, both, body), {any ? "true" : "false", kBoolean}});
  return any ? found : Apply("not", call.at, {found});
}

Value MapOf(const Value& list, const Value& variable, const Values& entry, Position at) {
  return Apply("map_from_entries", at,
               {Mapped(list, variable, MakeStruct({"key", "value"}, entry))});
}

Value OverEntries(const LambdaCall& call) {
  Value entry = call.Variable('x', EntryOf(call.Container(0, kMap)));
  entry.respelled_cells = call.args[0].respelled_cells;
  Value entries = Apply("map_entries", call.at, call.args);
  Values fields = FieldsOf(entry);
  if (call.name == "map_filter") {
    entries.sql = fmt::format("list_filter({}, lambda {}: {})", entries.sql, entry.sql,
                              call.Test(fields).sql);
  } else {
    fields[call.name == "transform_keys" ? 0 : 1] = call.body(fields);
  }
  return MapOf(entries, entry, fields, call.at);
}

Value OverPairs(const LambdaCall& call) {
  const Value pairs = Apply("arrays_zip", call.at, call.args);
  Value pair = call.Variable('x', pairs.type.children[0]);
  pair.respelled_cells = pairs.respelled_cells;
  return Mapped(pairs, pair, call.body(FieldsOf(pair)));
}

Value OverKeysOfBoth(const LambdaCall& call) {
  const auto apply = [&](const char* name, Values args) {
    return Apply(name, call.at, std::move(args));
  };
  call.Container(0, kMap);
  call.Container(1, kMap);
  const Value triples = Once(call.args, [&](const Values& maps) {
    const Value keys =
        apply("array_union", {apply("map_keys", {maps[0]}), apply("map_keys", {maps[1]})});
    const Value key = call.Variable('k', keys.type.children[0]);
    return Mapped(keys, key,
                  MakeStruct({"key", "left", "right"},
                             {key, apply("[]", {maps[0], key}), apply("[]", {maps[1], key})}));
  });
  Value triple = call.Variable('x', triples.type.children[0]);
  triple.respelled_cells = triples.respelled_cells;
  return MapOf(triples, triple, {FieldOf(triple, 0), call.body(FieldsOf(triple))}, call.at);
}

// DuckDB folds only values of one type, so each step has room for both a state and an element.
Value Folded(const LambdaCall& call, const LambdaBinder& finish) {
  const Value& list = call.args[0];
  const Value& start = call.args[1];
  const Value element = call.Variable('x', call.Container(0, kArray).children[0]);
  const Value no_element = Typed("NULL", element.type);
  const auto step = [](const Value& state, const Value& next) {
    return MakeStruct({"state", "next"}, {state, next});
  };
  const Value first = step(start, no_element);
  Value before = call.Variable('s', first.type);
  Value current = call.Variable('x', first.type);
  before.respelled_cells = start.respelled_cells;
  current.respelled_cells = list.respelled_cells;
  const Value state = call.body({FieldOf(before, 0), FieldOf(current, 1)});
  if (state.type != start.type) {
    Fail(call.at, "the lambda of {} gives {}, but it starts with {}", call.name,
         SparkName(state.type), SparkName(start.type));
  }
  const std::string last =
      fmt::format("list_reduce([{}] || {}, lambda {}, {}: {})", first.sql,
                  Mapped(list, element, step(Typed("NULL", start.type), element)).sql, before.sql,
                  current.sql, step(state, no_element).sql);
  before.respelled_cells.insert(state.respelled_cells.begin(), state.respelled_cells.end());
  Value result = finish({FieldOf(before, 0)});
  result.sql =
      fmt::format("list_transform([{0}], lambda {1}: CASE WHEN {1} IS NOT NULL THEN {2} END)[1]",
                  last, before.sql, result.sql);
  return {.sql = result.sql, .type = result.type, .respelled_cells = result.respelled_cells};
}

// An element's place is the number of those that come before it. As Java's sort does, this asks
// the comparator whether the later of two elements is the smaller.
Value SortedByComparator(const LambdaCall& call) {
  const Type& element = call.Container(0, kArray).children[0];
  const auto pick = [&](char test) {
    return Value{fmt::format("CASE WHEN j{0} {1} i{0} THEN x{0} ELSE y{0} END", call.mark, test),
                 element};
  };
  const Value order = call.body({pick('<'), pick('>')});
  if (order.type.kind != kInt)
    Fail(call.at, "a comparator gives an int, not {}", SparkName(order.type));
  const std::string places = fmt::format(
      "list_transform(l{0}, lambda x{0}, i{0}: len(list_filter(l{0}, lambda y{0}, j{0}: "
      "CASE WHEN j{0} <> i{0} THEN (j{0} < i{0}) = (coalesce({1}, {2}) >= 0) END)))",
      call.mark, order.sql, Raise("the comparator of array_sort gave null"));
  return {.sql = fmt::format(
              "list_transform([{1}], lambda l{0}: list_transform([{2}], lambda p{0}: CASE WHEN "
              "list_unique(p{0}) < len(p{0}) THEN {3} ELSE list_select(l{0}, list_grade_up(p{0})) "
              "END)[1])[1]",
              call.mark, call.args[0].sql, places,
              Raise("the comparator of array_sort contradicts itself")),
          .type = call.args[0].type,
          .respelled_cells = call.args[0].respelled_cells};
}

}  // namespace

Value Translator::BindLambda(const Expr& lambda, const Values& variables, Scope& scope) {
  const Columns enclosing = scope.lambda_variables;
  for (size_t i = 0; i < lambda.names.size(); ++i) {
    std::erase_if(scope.lambda_variables, [&](const Column& shadowed) {
      return EqualsIgnoreCase(shadowed.name, lambda.names[i]);
    });
    scope.lambda_variables.push_back({lambda.names[i], variables.at(i)});
  }
  Value body = BindExpr(*lambda.args[0], scope);
  scope.lambda_variables = enclosing;
  return body;
}

Value Translator::BindHigherOrder(const Expr& expr, Scope& scope) {
  const std::string& name = expr.text;
  LambdaCall call{{name, expr.at}, nullptr, expr.height};
  std::vector<const Expr*> lambdas;
  for (const ExprPtr& arg : expr.args) {
    if (lambdas.empty() && arg->form != Expr::Form::kLambda) {
      call.args.push_back(BindExpr(*arg, scope));
    } else {
      lambdas.push_back(arg.get());
    }
  }
  call.body = [&](const Values& variables) { return BindLambda(*lambdas[0], variables, scope); };
  const bool folds = name == "aggregate" || name == "reduce";
  const bool finishes = folds && lambdas.size() == 2 && lambdas[1]->form == Expr::Form::kLambda &&
                        lambdas[1]->names.size() == 1;
  const auto is = [&](std::string_view names, size_t values, size_t least, size_t most) {
    if (!IsAmong(name, names)) return false;
    const size_t count = lambdas[0]->names.size();
    if (call.args.size() != values || lambdas.size() > (finishes ? 2 : 1) || count < least ||
        count > most) {
      Fail(expr.at, "{} takes {} and then a lambda of {} variable{}", name,
           values == 1 ? "one value" : "two values", least, least == 1 ? "" : "s");
    }
    return true;
  };
  if (is("transform filter", 1, 1, 2) || is("exists forall", 1, 1, 1)) return OverElements(call);
  if (is("map_filter transform_keys transform_values", 1, 2, 2)) return OverEntries(call);
  if (is("zip_with", 2, 2, 2)) return OverPairs(call);
  if (is("map_zip_with", 2, 3, 3)) return OverKeysOfBoth(call);
  if (is("array_sort", 1, 2, 2)) return SortedByComparator(call);
  if (!is("aggregate reduce", 2, 2, 2)) Refuse(expr.at, fmt::format("a lambda in {}", name));
  return Folded(call, [&](const Values& state) {
    return finishes ? BindLambda(*lambdas[1], state, scope) : state[0];
  });
}

}  // namespace parka::sql
