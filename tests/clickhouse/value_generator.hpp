#pragma once

// ClickHouse types of any depth, and values for them that are mostly right and otherwise just
// wrong.

#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace interlock::test {

struct Example {
  /// As a column's text, or nothing for NULL; and as part of another value.
  std::optional<std::string> text;
  std::string literal;
  /// A ClickHouse expression for the value. Nothing if it must be set aside.
  std::optional<std::string> expected;
  std::vector<std::optional<std::string>> elements{};
};

struct ValueType {
  std::string name;
  std::function<Example(std::mt19937_64&)> make;
};

/// Each type that has no elements.
std::vector<ValueType> leaf_types();
ValueType nested_type(std::mt19937_64& random, int depth);

}  // namespace interlock::test
