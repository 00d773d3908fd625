#pragma once

// Random sources, views and targets, both sound and unsound.

#include <random>
#include <string>

namespace interlock::test {

struct GeneratedView {
  /// `plain`, `replacing` or `summing`.
  std::string source;
  /// What follows `CREATE TABLE name`.
  std::string target;
  std::string query;
  /// Reads the target's values, as a list of expressions.
  std::string reading;
  /// Whether it is made only of what people commonly write, and so has to be accepted.
  bool is_common = true;
};

/// Makes the three empty sources, a lookup table, and `facts`, whose rows the sources are to hold.
extern const char* const generated_schema;
/// Fills the sources, the replacing one with replaced and deleted rows too.
extern const char* const generated_history;

GeneratedView generate_view(std::mt19937& random);

}  // namespace interlock::test
