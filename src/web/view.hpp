#pragma once

// A page is a Mustache template from views/, filled with Data. Data is always text and never
// markup: the one way into a page escapes it.

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace interlock::web {

class Data;
using Fields = std::vector<std::pair<std::string, Data>>;
using List = std::vector<Data>;

/// As a template's section, `false`, empty text and an empty list are skipped.
class Data {
 public:
  struct Node;

  Data() : Data{false} {}
  Data(std::string_view text);
  Data(const std::string& text) : Data{std::string_view{text}} {}
  Data(const char* text) : Data{std::string_view{text}} {}
  template <std::same_as<bool> Boolean>
  Data(Boolean value) : node_{boolean(value)} {}
  Data(const Fields& fields);
  Data(const List& list);
  template <class T>
  Data(const std::optional<T>& value) : Data(value ? Data(*value) : Data()) {}

  const Node& node() const { return *node_; }

 private:
  static std::shared_ptr<const Node> boolean(bool value);

  std::shared_ptr<const Node> node_;
};

/// A template cannot ask whether a list is empty without repeating itself for each element, so
/// this gives `{rows}`, or false.
Data rows_of(const List& rows);

template <class Texts>
List list_of(const Texts& texts) {
  return List(texts.begin(), texts.end());
}

/// Fills views/layout.html, in which the partial `content` is views/VIEW.html.
std::string render(std::string_view view, const Fields& fields);

}  // namespace interlock::web
