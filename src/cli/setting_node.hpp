#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <interlock/setting.hpp>

#include "support/spelling.hpp"

namespace interlock {

struct Setting::Node {
  enum class Type {
    null,
    /// Written without quotes, so it may stand for a number or a boolean.
    plain,
    quoted,
    list,
    map,
  };

  /// Sidekiq's files may write any key as a Ruby symbol.
  std::string_view name() const { return std::string_view{key}.substr(key.starts_with(':')); }

  auto find(std::string_view wanted) {
    return std::ranges::find(children, wanted, [](const auto& child) { return child->name(); });
  }

  Type type = Type::null;
  std::shared_ptr<const std::string> file{};
  int line = 0;
  std::string key{};
  std::string text{};
  std::vector<std::shared_ptr<Node>> children{};
  Names looked_up{};
};

}  // namespace interlock
