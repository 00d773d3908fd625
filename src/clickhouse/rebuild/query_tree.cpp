#include "clickhouse/rebuild/query_tree.hpp"

#include <algorithm>

#include "clickhouse/rebuild/unfit.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t most_levels = 1000;

/// Where the next `, name: ` begins.
std::size_t next_attribute(std::string_view text) {
  for (std::size_t at = text.find(", "); at != npos; at = text.find(", ", at + 1)) {
    const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 2);
    if (end != npos && end > at + 2 && text.substr(end).starts_with(": ")) return at;
  }
  return npos;
}

TreeNode read_line(std::string_view line) {
  const std::size_t start = line.find(" id: ");
  if (start == npos || line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_ ") != start + 1) {
    return {std::string{line.substr(0, line.find_last_not_of(' ') + 1)}};
  }
  TreeNode node{std::string{line.substr(0, start)}};
  for (line.remove_prefix(start + 1);;) {
    const std::string_view name = line.substr(0, line.find(": "));
    line.remove_prefix(std::min(name.size() + 2, line.size()));
    // A constant's text may look like attributes.
    const std::size_t end =
        name == "constant_value" ? line.rfind(", constant_value_type: ") : next_attribute(line);
    node.attributes.emplace(name, line.substr(0, end));
    if (end == npos) return node;
    line.remove_prefix(end + 2);
  }
}

}  // namespace

TreeNode TreeNode::parse(const std::vector<std::string>& lines) {
  TreeNode top;
  std::vector<TreeNode*> open{&top};
  for (const std::string& line : lines) {
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent == npos) continue;
    const std::size_t level = indent / 2;
    if (level >= most_levels) refuse("its query is nested more than {} levels deep", most_levels);
    if (level >= open.size() || (level == 0 && !top.children.empty())) {
      refuse(
          "ClickHouse's analysis of its query cannot be read at {}; a name may hold a line break",
          in_quotes(line));
    }
    open.resize(level + 1);
    open.push_back(
        &open.back()->children.emplace_back(read_line(std::string_view{line}.substr(indent))));
  }
  if (top.children.empty()) refuse("ClickHouse gave no analysis of its query");
  return std::move(top.children.front());
}

std::string TreeNode::attribute(std::string_view name) const {
  const auto found = attributes.find(name);
  return found == attributes.end() ? "" : found->second;
}

const TreeNode* TreeNode::find(std::string_view child_label) const {
  const auto found = std::ranges::find(children, child_label, &TreeNode::label);
  return found == children.end() ? nullptr : &*found;
}

const std::vector<TreeNode>& TreeNode::under(std::string_view child_label) const {
  static const std::vector<TreeNode> none;
  const TreeNode* child = find(child_label);
  if (child == nullptr) return none;
  const TreeNode* list = child->find("LIST");
  return (list != nullptr ? list : child)->children;
}

}  // namespace interlock::clickhouse::rebuild
