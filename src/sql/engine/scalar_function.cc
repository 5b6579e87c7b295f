#include "sql/engine/scalar_function.h"

#include <array>

#include "base/icu.h"

namespace parka::sql {
namespace {

struct BoundFunction {
  const ScalarFunction& function;
  const FunctionContext& context;
};

Handle DuckTypeOf(char letter) {
  if (letter == 'S') {
    const Owned element(Duck().destroy_logical_type, DuckTypeOf('s'));
    return Duck().create_list_type(element.get());
  }
  // The values of DuckDB's duckdb_type.
  constexpr auto kIds = std::to_array({1, 4, kDuckBigint, 10, 11, 17, 18, 13, 31, 12});
  return Duck().create_logical_type(kIds.at(std::string_view("bilfdsxDTL").find(letter)));
}

void RunFunction(Handle info, Handle input, Handle output) {
  const auto& bound = *static_cast<BoundFunction*>(Duck().scalar_function_get_extra_info(info));
  try {
    RowCall(bound.context, input, output).ForEachRow(bound.function.run);
  } catch (const std::runtime_error& error) {
    Duck().scalar_function_set_error(info, error.what());
  } catch (const std::bad_alloc&) {
    Duck().scalar_function_set_error(info, "out of memory");
  } catch (const std::exception& error) {
    // Functions refuse values by FailQuery, so anything else is a bug.
    Duck().scalar_function_set_error(info,
                                     fmt::format("{}{}", kDuckBugLabel, error.what()).c_str());
  }
}

Status Register(Handle connection, const ScalarFunction& scalar, const FunctionContext& context) {
  const DuckApi& duck = Duck();
  const Owned function(duck.destroy_scalar_function, duck.create_scalar_function());
  duck.scalar_function_set_name(function.get(), fmt::format("parka_{}", scalar.name).c_str());
  for (const char letter : scalar.parameters) {
    const Owned type(duck.destroy_logical_type, DuckTypeOf(letter));
    duck.scalar_function_add_parameter(function.get(), type.get());
  }
  const Owned result(duck.destroy_logical_type, DuckTypeOf(scalar.result));
  duck.scalar_function_set_return_type(function.get(), result.get());
  duck.scalar_function_set_extra_info(
      function.get(), new BoundFunction{scalar, context},
      [](void* bound) { delete static_cast<BoundFunction*>(bound); });
  duck.scalar_function_set_function(function.get(), RunFunction);
  if (duck.register_scalar_function(connection, function.get()) == 0) return Status::OK();
  return Invalid("DuckDB did not take the function {}", scalar.name);
}

}  // namespace

RowCall::RowCall(const FunctionContext& context, Handle input, Handle output)
    : context_(context),
      output_(output),
      results_(Duck().vector_get_data(output)),
      rows_(Duck().data_chunk_get_size(input)) {
  for (uint64_t i = 0; i < Duck().data_chunk_get_column_count(input); ++i) {
    Handle vector = Duck().data_chunk_get_vector(input, i);
    inputs_.push_back({Duck().vector_get_data(vector), Duck().vector_get_validity(vector)});
  }
}

std::string_view RowCall::Text(size_t index) const {
  const DuckString& text = At<DuckString>(index);
  if (text.length > DuckString::kMaxInlined) return {text.pointer, text.length};
  return {reinterpret_cast<const char*>(&text) + sizeof(text.length), text.length};
}

void RowCall::Give(std::string_view text) {
  Duck().vector_assign_string_element_len(output_, row_, text.data(), text.size());
}

void RowCall::Give(const std::vector<std::string>& texts) {
  const DuckApi& duck = Duck();
  uint64_t next = duck.list_vector_get_size(output_);
  static_cast<DuckList*>(results_)[row_] = {next, texts.size()};
  if (duck.list_vector_reserve(output_, next + texts.size()) != 0) throw std::bad_alloc();
  Handle elements = duck.list_vector_get_child(output_);
  for (const std::string& text : texts)
    duck.vector_assign_string_element_len(elements, next++, text.data(), text.size());
  duck.list_vector_set_size(output_, next);
}

void RowCall::GiveNull() {
  Duck().vector_ensure_validity_writable(output_);
  Duck().validity_set_row_invalid(Duck().vector_get_validity(output_), row_);
}

void RowCall::ForEachRow(void (*run)(RowCall&)) {
  for (row_ = 0; row_ < rows_; ++row_) {
    bool has_null = false;
    for (const Input& input : inputs_)
      has_null |=
          input.validity != nullptr && ((input.validity[row_ / 64] >> (row_ % 64)) & 1) == 0;
    has_null ? GiveNull() : run(*this);
  }
}

Status RegisterScalarFunctions(Handle connection, const FunctionContext& context) {
  // DuckDB has loaded it already.
  PARKA_TRY(LoadIcu());
  for (const auto family : {NumberFunctions(), MathFunctions(), StringFunctions(), UrlFunctions(),
                            TimeFunctions(), JsonFunctions(), HashFunctions(), AesFunctions()}) {
    for (const ScalarFunction& function : family)
      PARKA_TRY(Register(connection, function, context));
  }
  return Status::OK();
}

}  // namespace parka::sql
