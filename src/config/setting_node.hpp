#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <interlock/setting.hpp>

#include "support/access.hpp"
#include "support/spelling.hpp"

namespace interlock::config {

/// What a Setting refers to.
struct Node {
  enum class Type {
    null,
    /// Written without quotes, so it may stand for a number, a boolean or a symbol.
    plain,
    quoted,
    list,
    map,
  };

  /// Sidekiq's files may write any key as a Ruby symbol.
  std::string_view name() const {
    return std::string_view{key}.substr(has_plain_key && key.starts_with(':') ? 1 : 0);
  }

  auto find(std::string_view wanted) {
    return std::ranges::find(children, wanted, [](const auto& child) { return child->name(); });
  }

  Type type = Type::null;
  std::shared_ptr<const std::string> file{};
  int line = 0;
  std::string key{};
  bool has_plain_key = true;
  /// It has an anchor, so it may be there only for aliases to repeat.
  bool is_anchored = false;
  std::string text{};
  std::vector<std::shared_ptr<Node>> children{};
  Names looked_up{};
};

inline const std::shared_ptr<Node>& node_of(const Setting& setting) {
  return detail::Access::state_of(setting);
}

inline Setting setting_of(std::shared_ptr<Node> node) {
  return detail::Access::make<Setting>(std::move(node));
}

/// How a message about a value begins: `FILE:LINE: KEY: `.
std::string place_of(const Setting& setting);

/// A name as Ruby would have it: `mail` for the symbol `:mail`, and `8` for `010`. `Setting::text`
/// keeps what is written, as a command's words need.
std::string ruby_text(const Setting& setting);
std::vector<std::string> ruby_texts(const Setting& list);
/// Whether Ruby reads it as a String.
bool is_ruby_string(const Setting& setting);

}  // namespace interlock::config
