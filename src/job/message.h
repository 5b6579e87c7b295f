// Plain data as MessagePack, between a driver and its workers. Both run the same release and no
// message outlives its job, so fields go by position. Reading throws on anything else.

#pragma once

#include <ranges>
#include <tuple>
#include <variant>

#include "timeline/model.h"

namespace parka {

/// The fields that travel: all of a plain struct, or those that its member Fields lists.
template <typename T>
  requires(requires(T& value) { value.Fields(); } ||
           (std::is_aggregate_v<T> && !std::ranges::range<T>))
auto FieldsOf(T& value) {
  // C++20 cannot list a struct's fields, but it can tell how many initialisers the struct takes.
  // One with more fields than these fails to compile.
  // clang-format off
#define PARKA_TIE(...) { auto& [__VA_ARGS__] = value; return std::tie(__VA_ARGS__); }
  if constexpr (requires { value.Fields(); }) return value.Fields();
  else if constexpr (std::is_empty_v<T>) return std::tuple();
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j,k,l,m,n,o)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j,k,l,m,n)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j,k,l,m)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j,k,l)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j,k)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i,j)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h,i)
  else if constexpr (requires { T{{},{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g,h)
  else if constexpr (requires { T{{},{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f,g)
  else if constexpr (requires { T{{},{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e,f)
  else if constexpr (requires { T{{},{},{},{},{}}; }) PARKA_TIE(a,b,c,d,e)
  else if constexpr (requires { T{{},{},{},{}}; }) PARKA_TIE(a,b,c,d)
  else if constexpr (requires { T{{},{},{}}; }) PARKA_TIE(a,b,c)
  else if constexpr (requires { T{{},{}}; }) PARKA_TIE(a,b)
  else if constexpr (requires { T{{}}; }) PARKA_TIE(a)
#undef PARKA_TIE
  // clang-format on
}

template <typename T>
Json ToMessage(const T& value) {
  if constexpr (std::is_same_v<T, __int128_t>) {
    return ToMessage(std::pair(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)));
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                       std::is_same_v<T, std::string> || std::is_same_v<T, Json>) {
    return value;
  } else if constexpr (requires(T& own) { FieldsOf(own); }) {
    return ToMessage(FieldsOf(const_cast<T&>(value)));
  } else if constexpr (requires { *value; }) {
    return value ? ToMessage(*value) : Json();
  } else if constexpr (requires { value.index(); }) {
    return std::visit([&](const auto& held) { return ToMessage(std::pair(value.index(), held)); },
                      value);
  } else {
    Json list = Json::array();
    if constexpr (requires { value.begin(); }) {
      for (const auto& item : value) list.push_back(ToMessage(item));
    } else {
      std::apply([&](const auto&... item) { (list.push_back(ToMessage(item)), ...); }, value);
    }
    return list;
  }
}

template <typename T>
T FromMessage(const Json& message);

template <typename T>
void ReadMessage(const Json& message, T& value) {
  if constexpr (std::is_same_v<T, __int128_t>) {
    const auto [high, low] = FromMessage<std::pair<int64_t, uint64_t>>(message);
    value = (static_cast<__int128_t>(high) << 64) | low;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                       std::is_same_v<T, std::string> || std::is_same_v<T, Json>) {
    value = message.get<T>();
  } else if constexpr (requires { FieldsOf(value); }) {
    auto fields = FieldsOf(value);
    ReadMessage(message, fields);
  } else if constexpr (requires { value.has_value(); }) {
    if (!message.is_null()) value = FromMessage<typename T::value_type>(message);
  } else if constexpr (requires { *value; }) {
    using Held = std::remove_const_t<typename T::element_type>;
    if (!message.is_null()) value = std::make_shared<Held>(FromMessage<Held>(message));
  } else if constexpr (requires { value.index(); }) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      ((message.at(0) == kIndex ? ReadMessage(message.at(1), value.template emplace<kIndex>())
                                : void()),
       ...);
    }(std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const Json& item : message) {
      ReadMessage(item.at(1), value[FromMessage<typename T::key_type>(item.at(0))]);
    }
  } else if constexpr (requires { value.begin(); }) {
    for (const Json& item : message) {
      value.insert(value.end(), FromMessage<typename T::value_type>(item));
    }
  } else {
    size_t next = 0;
    std::apply([&](auto&... item) { (ReadMessage(message.at(next++), item), ...); }, value);
  }
}

template <typename T>
T FromMessage(const Json& message) {
  T value{};
  ReadMessage(message, value);
  return value;
}

std::string PackMessage(const Json& message);
Json UnpackMessage(std::string_view bytes);

}  // namespace parka
