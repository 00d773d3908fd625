#pragma once

// How C++ values become a job's JSON arguments, and back. Booleans, numbers, strings, and
// optionals, vectors and string-keyed maps of them are checked strictly here. Any other type goes
// through its nlohmann/json `to_json` and `from_json`.

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <unordered_map>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace interlock {

/// JSON text that is passed on byte for byte, such as an integer too large for 64 bits.
struct RawJson {
  std::string text;
  bool operator==(const RawJson&) const = default;
};

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Parameters>
inline constexpr bool is_a<Template<Parameters...>, Template> = true;

template <class T>
concept StringMap = is_a<T, std::map> && std::same_as<typename T::key_type, std::string>;

/// nlohmann::json, named so that only code with such arguments needs its heavy header.
template <class T>
using JsonFor = std::conditional_t<true, nlohmann::json, T>;

/// Both are false where <nlohmann/json.hpp> has not been included.
template <class T>
inline constexpr bool has_to_json = requires(const T& value) { JsonFor<T>(value); };
template <class T>
inline constexpr bool has_from_json = requires(const JsonFor<T>& json) { json.template get<T>(); };
// nlohmann/json claims to read any array, map, pair or tuple, and then fails on its elements.
template <class Map>
  requires is_a<Map, std::map> || is_a<Map, std::unordered_map>
inline constexpr bool has_from_json<Map> = has_from_json<typename Map::mapped_type>;
template <class Element, std::size_t size>
inline constexpr bool has_from_json<std::array<Element, size>> = has_from_json<Element>;
template <class First, class Second>
inline constexpr bool has_from_json<std::pair<First, Second>> =
    has_from_json<First> && has_from_json<Second>;
template <class... Elements>
inline constexpr bool has_from_json<std::tuple<Elements...>> = (has_from_json<Elements> && ...);

void encode_string(std::string& out, std::string_view text);
void encode_integer(std::string& out, std::int64_t number);
void encode_integer(std::string& out, std::uint64_t number);
void encode_float(std::string& out, double number);

template <class T>
void encode(std::string& out, const T& value);

template <class Range, class EncodeElement>
void encode_each(std::string& out, std::string_view brackets, const Range& range,
                 EncodeElement encode_element) {
  out += brackets.front();
  for (const char* separator = ""; const auto& element : range) {
    out += std::exchange(separator, ",");
    encode_element(element);
  }
  out += brackets.back();
}

template <class T>
void encode(std::string& out, const T& value) {
  if constexpr (std::same_as<T, RawJson>) {
    out += value.text;
  } else if constexpr (std::same_as<T, std::nullptr_t> || std::same_as<T, std::nullopt_t>) {
    out += "null";
  } else if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::signed_integral<T>) {
    encode_integer(out, std::int64_t{value});
  } else if constexpr (std::unsigned_integral<T>) {
    encode_integer(out, std::uint64_t{value});
  } else if constexpr (std::floating_point<T>) {
    encode_float(out, static_cast<double>(value));
  } else if constexpr (!std::same_as<T, nlohmann::json> &&
                       std::convertible_to<const T&, std::string_view>) {
    encode_string(out, value);
  } else if constexpr (is_a<T, std::optional>) {
    value ? encode(out, *value) : encode(out, nullptr);
  } else if constexpr (is_a<T, std::vector>) {
    encode_each(out, "[]", value, [&](const typename T::value_type& item) { encode(out, item); });
  } else if constexpr (StringMap<T>) {
    encode_each(out, "{}", value, [&](const auto& member) {
      encode_string(out, member.first);
      encode(out += ':', member.second);
    });
  } else if constexpr (has_to_json<T>) {
    out += JsonFor<T>(value).dump();
  } else {
    static_assert(has_to_json<T>,
                  "this type cannot be written as JSON: include <nlohmann/json.hpp> and define "
                  "void to_json(nlohmann::json&, const T&) in its namespace");
  }
}

template <class... Values>
std::string encode_array(const Values&... values) {
  std::string out;
  out.reserve(sizeof...(Values) * 32);
  out += '[';
  [[maybe_unused]] const char* separator = "";
  (encode(out += std::exchange(separator, ","), values), ...);
  out += ']';
  return out;
}

/// One value on its way into `perform`, with what an error about it has to say.
struct Argument {
  /// The `index` of a resumable job's cursor.
  static constexpr std::size_t cursor = std::numeric_limits<std::size_t>::max();

  std::string_view json;
  std::size_t index;

  [[noreturn]] void mismatch(std::string_view expected) const;
  [[noreturn]] void mismatch(const std::type_info& expected, const std::exception& cause) const;
  [[noreturn]] void integer_mismatch(std::int64_t lowest, std::uint64_t highest) const;

  bool boolean() const;
  double number() const;
  std::string string() const;
  std::vector<Argument> elements() const;
  std::vector<std::pair<std::string, Argument>> members() const;
};

template <class T>
T decode(const Argument& argument) {
  if constexpr (std::same_as<T, RawJson>) {
    return {std::string{argument.json}};
  } else if constexpr (std::same_as<T, bool>) {
    return argument.boolean();
  } else if constexpr (std::integral<T>) {
    T value{};
    const char* end = argument.json.data() + argument.json.size();
    const auto parsed = std::from_chars(&argument.json.front(), end, value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) {
      argument.integer_mismatch(std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    }
    return value;
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(argument.number());
  } else if constexpr (std::same_as<T, std::string>) {
    return argument.string();
  } else if constexpr (is_a<T, std::optional>) {
    if (argument.json == "null") return std::nullopt;
    return decode<typename T::value_type>(argument);
  } else if constexpr (is_a<T, std::vector>) {
    T values;
    for (const Argument& element : argument.elements()) {
      values.push_back(decode<typename T::value_type>(element));
    }
    return values;
  } else if constexpr (StringMap<T>) {
    T values;
    for (const auto& [name, member] : argument.members()) {
      values.insert_or_assign(name, decode<typename T::mapped_type>(member));
    }
    return values;
  } else if constexpr (has_from_json<T>) {
    try {
      return JsonFor<T>::parse(argument.json).template get<T>();
    } catch (const std::exception& cause) {
      argument.mismatch(typeid(T), cause);
    }
  } else {
    static_assert(has_from_json<T>,
                  "this type cannot be read from JSON: include <nlohmann/json.hpp>, give it a "
                  "default constructor, and define void from_json(const nlohmann::json&, T&) in "
                  "its namespace");
    argument.mismatch("a type with from_json");
  }
}

/// The value that is kept for a parameter of `perform` while it runs.
template <class Parameter, class Plain = std::remove_cvref_t<Parameter>>
using Stored = std::conditional_t<std::same_as<Plain, std::string_view>, std::string, Plain>;

/// Optional parameters at the end may be left out, so a worker can gain one while old jobs wait.
template <class... Values>
consteval std::size_t required_count() {
  std::size_t required = 0;
  [[maybe_unused]] std::size_t position = 0;
  ((++position, required = is_a<Values, std::optional> ? required : position), ...);
  return required;
}

[[noreturn]] void wrong_argument_count(std::size_t given, std::size_t least, std::size_t most);

template <class... Values>
std::tuple<Values...> decode_all(std::span<const std::string_view> given) {
  constexpr std::size_t least = required_count<Values...>();
  if (std::cmp_less(given.size(), least) || given.size() > sizeof...(Values)) {
    wrong_argument_count(given.size(), least, sizeof...(Values));
  }
  return [&]<std::size_t... index>(std::index_sequence<index...>) {
    return std::tuple<Values...>{
        decode<Values>({index < given.size() ? given[index] : "null", index})...};
  }(std::index_sequence_for<Values...>{});
}

}  // namespace detail
}  // namespace interlock
