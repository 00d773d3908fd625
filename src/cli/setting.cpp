#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "cli/parsing.hpp"
#include "cli/setting_node.hpp"
#include "job/json.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

using Node = Setting::Node;
using Type = Node::Type;

std::optional<bool> to_boolean(const Node& node) {
  const std::string word = lowercase(node.text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

/// YAML lets `_` group digits, and a number begin with `+`.
std::string bare_number(std::string text) {
  if (text.starts_with('_')) return text;
  std::erase(text, '_');
  return text.substr(text.starts_with('+'));
}

bool is_json_number(const std::string& text) {
  if (!parse_number<double>(text)) return false;
  try {
    job::split_array('[' + text + ']');
    return true;
  } catch (const InvalidJob&) {
    return false;
  }
}

/// A slip such as `redis_url:redis://:PASSWORD@host` or `env: TOKEN=VALUE` puts a secret where a
/// message would repeat it.
std::string without_secrets(std::string_view text) {
  const std::size_t lead = std::min(text.find('='), text.find("://"));
  if (lead == std::string_view::npos) return std::string{text};
  return fmt::format("{}...", text.substr(0, lead + 1));
}

[[noreturn]] void expected(const Setting& setting, std::string_view what) {
  const std::string found = setting.is_map()    ? "a map"
                            : setting.is_list() ? "a list"
                            : setting           ? in_quotes(without_secrets(setting.node()->text))
                                                : "nothing";
  setting.refuse(fmt::format("expected {}, not {}", what, found));
}

std::vector<Setting> children_of(const Node& node) {
  return {node.children.begin(), node.children.end()};
}

}  // namespace

Setting::Setting() : node_{std::make_shared<Node>()} {}

Setting::operator bool() const {
  return node_->type != Type::null;
}

bool Setting::is_map() const {
  return node_->type == Type::map;
}

bool Setting::is_list() const {
  return node_->type == Type::list;
}

bool Setting::is_boolean() const {
  return to_boolean(*node_).has_value();
}

std::string Setting::key() const {
  return std::string{node_->name()};
}

Setting Setting::operator[](std::string_view name) const {
  if (*this && !is_map()) expected(*this, "keys and values");
  node_->looked_up.emplace(name);
  if (const auto found = node_->find(name); found != node_->children.end()) return Setting{*found};
  return Setting{std::make_shared<Node>(
      Node{.file = node_->file, .line = node_->line, .key = std::string{name}})};
}

Setting Setting::required(std::string_view name) const {
  if (Setting member = (*this)[name]) return member;
  for (const Setting& other : children_of(*node_)) {
    if (!node_->looked_up.contains(other.key()) && nearest_name(other.key(), {std::string{name}})) {
      other.refuse("unknown key" + did_you_mean(other.key(), node_->looked_up));
    }
  }
  refuse(fmt::format("{} is missing", in_quotes(name)));
}

std::vector<Setting> Setting::members() const {
  if (*this && !is_map()) expected(*this, "keys and values");
  return children_of(*node_);
}

std::vector<Setting> Setting::elements() const {
  if (is_map()) expected(*this, "a list");
  return *this && !is_list() ? std::vector{*this} : children_of(*node_);
}

std::string Setting::text() const {
  if (!*this || is_map() || is_list()) expected(*this, "a single value");
  return node_->text;
}

std::vector<std::string> Setting::texts() const {
  std::vector<std::string> found;
  for (const Setting& element : elements()) found.push_back(element.text());
  return found;
}

bool Setting::boolean() const {
  if (!is_boolean()) expected(*this, "true or false");
  return *to_boolean(*node_);
}

std::int64_t Setting::integer(std::int64_t least, std::int64_t most) const {
  const auto number = parse_number<std::int64_t>(bare_number(node_->text));
  if (number && *number >= least && *number <= most) return *number;
  expected(*this, fmt::format("a whole number from {} to {}", least, most));
}

Duration Setting::duration() const {
  return cli::parsed(*this, [](const std::string& text) {
    const std::string seconds = bare_number(text);
    return parse_duration(parse_number<double>(seconds) ? seconds : text);
  });
}

Rate Setting::rate() const {
  return cli::parsed(*this, parse_rate);
}

std::string Setting::json() const {
  if (!*this) return "null";
  if (is_list() || is_map()) {
    std::string out;
    detail::encode_each(out, is_map() ? "{}" : "[]", children_of(*node_), [&](const Setting& each) {
      if (is_map()) out += json_string(each.key()) + ':';
      out += each.json();
    });
    return out;
  }
  if (node_->type == Type::plain) {
    if (is_boolean()) return boolean() ? "true" : "false";
    if (std::string number = bare_number(node_->text); is_json_number(number)) return number;
  }
  return json_string(node_->text);
}

void Setting::refuse(std::string_view why) const {
  std::string place = node_->file ? fmt::format("{}:{}: ", *node_->file, node_->line) : "";
  if (!key().empty()) place += printable(first_characters(without_secrets(key()), 200)) + ": ";
  throw ConfigError{place.append(why)};
}

void Setting::refuse_unknown_keys() const {
  const Names& known = node_->looked_up;
  for (const Setting& child : children_of(*node_)) {
    if (!known.empty() && !known.contains(child.key())) {
      child.refuse("unknown key" + did_you_mean(child.key(), known));
    }
    child.refuse_unknown_keys();
  }
}

}  // namespace interlock
