#include "fuzz/target.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "job/json.hpp"
#include "support/text.hpp"

namespace interlock::fuzz {
namespace {

std::map<std::string_view, Check>& registry() {
  static std::map<std::string_view, Check> checks;
  return checks;
}

}  // namespace

const std::map<std::string_view, Check>& targets() {
  return registry();
}

Target::Target(std::string_view name, Check check) {
  registry().emplace(name, check);
}

void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error{"it is not true that " + std::string{property}};
}

void require_readable(std::string_view message) {
  const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; };
  if (message.empty() || std::ranges::any_of(message, is_control) || !job::is_utf8(message)) {
    require(false, "this message is one line of text: " + in_quotes(message));
  }
}

}  // namespace interlock::fuzz
