#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>
#include <interlock/options.hpp>
#include <interlock/time.hpp>

namespace interlock {

namespace config {
struct Node;
}

namespace detail {
struct Access;
}

/// One value of a configuration file, or the absence of one. Each reader throws ConfigError, with
/// the file and the line, for a value of another type. Copies share the value. Not thread-safe.
///
/// A map remembers which keys were looked up, and any other key in it is reported as unknown. So
/// look up every key that you accept, whether or not you need it this time.
class Setting {
 public:
  Setting();
  /// Reads a YAML file. Throws ConfigError.
  static Setting load(const std::filesystem::path& file);

  /// False for a missing key and for an empty value.
  explicit operator bool() const;
  bool is_map() const;
  bool is_list() const;
  bool is_boolean() const;
  /// Its key in the enclosing map.
  std::string key() const;

  /// A member of a map. A missing map has no members.
  Setting operator[](std::string_view name) const;
  Setting required(std::string_view name) const;
  /// For a map whose keys the user chooses.
  std::vector<Setting> members() const;
  /// A single value reads as a list of one.
  std::vector<Setting> elements() const;

  std::string text() const;
  std::vector<std::string> texts() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t least = 0,
                       std::int64_t most = std::numeric_limits<int>::max()) const;
  /// Such as `90s`, `5m`, or a number of seconds.
  Duration duration() const;
  /// Such as `100/s` or `5/10m`.
  Rate rate() const;
  /// Any value. Numbers keep their digits.
  std::string json() const;
  /// What `parse` makes of the text. An Error that it throws is refused as this value's.
  template <class Parse>
  auto parsed(Parse parse) const {
    const std::string given = text();
    return blaming([&] { return parse(given); });
  }
  /// Calls `action`, and refuses this value if that throws an Error.
  template <class Action>
  auto blaming(Action action) const {
    try {
      return action();
    } catch (const Error& cause) {
      refuse(cause.what());
    }
  }

  /// Throws ConfigError with this value's file, line and key.
  [[noreturn]] void refuse(std::string_view why) const;
  /// Throws for the first key, at any depth, that nobody has looked up.
  void refuse_unknown_keys() const;

 private:
  friend struct detail::Access;

  explicit Setting(std::shared_ptr<config::Node> node) : node_{std::move(node)} {}
  const std::shared_ptr<config::Node>& state() const { return node_; }

  std::shared_ptr<config::Node> node_;
};

}  // namespace interlock
