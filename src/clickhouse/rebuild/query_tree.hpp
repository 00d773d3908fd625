#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace interlock::clickhouse::rebuild {

/// A line of what `EXPLAIN QUERY TREE` prints, with the lines below it. In that tree ClickHouse has
/// resolved every name, alias, `*` and user-defined function.
struct TreeNode {
  /// Throws Unfit unless the lines make one tree of a sane depth.
  static TreeNode parse(const std::vector<std::string>& lines);

  /// Empty if it has none of that name.
  std::string attribute(std::string_view name) const;
  /// The first child with this label, or null.
  const TreeNode* find(std::string_view child_label) const;
  /// What is under that child, without the `LIST` between. Empty if there is no such child.
  const std::vector<TreeNode>& under(std::string_view child_label) const;

  /// Such as `FUNCTION` or `GROUP BY`. It is the whole line where that has no attributes.
  std::string label;
  std::map<std::string, std::string, std::less<>> attributes{};
  std::vector<TreeNode> children{};
};

}  // namespace interlock::clickhouse::rebuild
