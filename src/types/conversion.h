// The families of conversions that a Projection is compiled from.

#pragma once

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_base.h>

#include <functional>
#include <memory>
#include <string>

#include "types/projection.h"

namespace parka {

using DataPtr = std::shared_ptr<arrow::ArrayData>;

/// One compiled step of a Projection. A RowError counts rows of the array that it was given.
using Conversion = std::function<Result<DataPtr>(const DataPtr&)>;

struct ConversionSpec {
  TypePtr from;
  TypePtr to;
  Projection::Source source;
  std::string path;  ///< The column, for messages.
  /// The user chose `to`, so text such as 007 may become a number.
  bool is_declared = false;

  bool is_input() const { return source == Projection::Source::kInput; }
};

/// Each gives an empty function where the types are not its own or do not convert.
Conversion NumberConversion(const ConversionSpec& spec);
Conversion TimeConversion(const ConversionSpec& spec);
Conversion BytesConversion(const ConversionSpec& spec);
/// From a user's strings to booleans, numbers, dates and times.
Conversion TextConversion(const ConversionSpec& spec);
/// For a stored column that schema-on-read has retyped: text to dates, and text or floating point
/// to rounded decimals.
Conversion RetypedConversion(const ConversionSpec& spec);
/// From the extension types whose storage is not their meaning.
Conversion ExtensionConversion(const ConversionSpec& spec);

/// For types between which Arrow loses nothing.
Conversion ArrowCast(const ConversionSpec& spec);

/// Takes nulls alone. A column without values fits any type, whatever a library took it for.
Conversion NullsOnlyConversion(const ConversionSpec& spec);

/// Any layout of string.
bool IsTextType(const arrow::DataType& type);

/// Any layout of list, but not a map.
bool IsListType(const arrow::DataType& type);

/// A list of keys and values, which is how Polars gives a map.
bool IsListOfEntries(const arrow::DataType& type);

/// Shares the buffers under another type of the same layout.
DataPtr Retype(const DataPtr& data, const TypePtr& type);

/// An array of `type` at offset 0 with the length and nulls of `like`, and `buffers` after them.
Result<DataPtr> WithNullsOf(const arrow::ArrayData& like, const TypePtr& type,
                            std::vector<BufferPtr> buffers, std::vector<DataPtr> children = {});

Result<DataPtr> NullData(const TypePtr& type, int64_t length);

/// An array of `spec.to` from strings or binaries. `append(text, builder)` adds one value to a
/// `Builder`, or says what is wrong with it.
template <typename Builder>
Result<DataPtr> FromEachText(const DataPtr& texts, const ConversionSpec& spec, auto append) {
  PARKA_ASSIGN(const auto builder, arrow::MakeBuilder(spec.to));
  for (const auto text : arrow::BinaryArray(Retype(texts, arrow::binary()))) {
    const Status fault =
        text ? append(*text, static_cast<Builder&>(*builder)) : builder->AppendNull();
    if (fault.ok()) continue;
    return RowError(builder->length(), fmt::format("column {}: {}", spec.path, fault.message()));
  }
  PARKA_ASSIGN(const ArrayPtr values, builder->Finish());
  return values->data();
}

/// The nanoseconds in one step of a date, time or timestamp type; 0 for any other.
int64_t NanosPerTick(const arrow::DataType& type);

}  // namespace parka
