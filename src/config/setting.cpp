#include <algorithm>

#include <fmt/format.h>

#include <interlock/arguments.hpp>
#include <interlock/errors.hpp>

#include "config/ruby_scalar.hpp"
#include "config/setting_node.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

using config::Node;
using config::node_of;
using config::RubyScalar;
using Type = Node::Type;

RubyScalar scalar_of(const std::string& text, bool is_plain) {
  return is_plain ? RubyScalar::read(text) : RubyScalar{RubyScalar::Type::string, text};
}

RubyScalar scalar_of(const Node& node) {
  return scalar_of(node.text, node.type == Type::plain);
}

/// With quotes or without.
std::optional<bool> to_boolean(const Node& node) {
  const RubyScalar scalar = RubyScalar::read(node.text);
  if (scalar.type != RubyScalar::Type::boolean) return std::nullopt;
  return scalar.text == "true";
}

/// Its decimal digits, if it is a number. One in quotes is read as a decimal too.
std::string number_text(const Node& node) {
  RubyScalar scalar = scalar_of(node);
  if (scalar.type != RubyScalar::Type::string) return std::move(scalar.text);
  if (scalar.text.starts_with('_')) return node.text;
  std::erase(scalar.text, '_');
  return scalar.text.substr(scalar.text.starts_with('+') ? 1 : 0);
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
                            : setting           ? in_quotes(without_secrets(node_of(setting)->text))
                                                : "nothing";
  setting.refuse(fmt::format("expected {}, not {}", what, found));
}

/// Refuses what Ruby has no one way to write down.
RubyScalar exact(RubyScalar scalar, const Setting& setting) {
  if (scalar.type != RubyScalar::Type::other) return scalar;
  setting.refuse(fmt::format(
      "Ruby reads {} as a time or a number that JSON cannot hold; put it in quotes to make it text",
      in_quotes(scalar.text)));
}

std::vector<Setting> children_of(const Node& node) {
  std::vector<Setting> children;
  children.reserve(node.children.size());
  for (const auto& child : node.children) children.push_back(config::setting_of(child));
  return children;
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
  const auto number = parse_number<std::int64_t>(number_text(*node_));
  if (number && *number >= least && *number <= most) return *number;
  expected(*this, fmt::format("a whole number from {} to {}", least, most));
}

Duration Setting::duration() const {
  return parsed([this](const std::string& text) {
    const std::string seconds = number_text(*node_);
    return parse_duration(parse_number<double>(seconds) ? seconds : text);
  });
}

Rate Setting::rate() const {
  return parsed(parse_rate);
}

std::string Setting::json() const {
  if (!*this) return "null";
  if (is_list() || is_map()) {
    std::string out;
    detail::encode_each(out, is_map() ? "{}" : "[]", children_of(*node_), [&](const Setting& each) {
      const Node& member = *node_of(each);
      if (is_map()) {
        out += json_string(exact(scalar_of(member.key, member.has_plain_key), each).text) + ':';
      }
      out += each.json();
    });
    return out;
  }
  const auto [type, text] = exact(scalar_of(*node_), *this);
  const bool is_literal = type == RubyScalar::Type::boolean || type == RubyScalar::Type::integer ||
                          type == RubyScalar::Type::real;
  return is_literal ? text : json_string(text);
}

void Setting::refuse(std::string_view why) const {
  throw ConfigError{config::place_of(*this).append(why)};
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

std::string config::place_of(const Setting& setting) {
  const Node& node = *node_of(setting);
  std::string place = node.file ? fmt::format("{}:{}: ", *node.file, node.line) : "";
  if (node.name().empty()) return place;
  return place + printable(first_characters(without_secrets(node.name()), 200)) + ": ";
}

std::string config::ruby_text(const Setting& setting) {
  const bool is_plain = node_of(setting)->type == Type::plain;
  const RubyScalar scalar = exact(scalar_of(setting.text(), is_plain), setting);
  const auto real =
      scalar.type == RubyScalar::Type::real ? parse_number<double>(scalar.text) : std::nullopt;
  return real ? fmt::format("{:#}", *real) : scalar.text;
}

std::vector<std::string> config::ruby_texts(const Setting& list) {
  std::vector<std::string> texts;
  for (const Setting& element : list.elements()) texts.push_back(ruby_text(element));
  return texts;
}

bool config::is_ruby_string(const Setting& setting) {
  return setting && !setting.is_map() && !setting.is_list() &&
         scalar_of(*node_of(setting)).type == RubyScalar::Type::string;
}

}  // namespace interlock
