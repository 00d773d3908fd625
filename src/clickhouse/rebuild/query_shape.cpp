#include "clickhouse/rebuild/query_shape.hpp"

#include <algorithm>
#include <functional>

#include "clickhouse/rebuild/aggregates.hpp"
#include "clickhouse/rebuild/clauses.hpp"
#include "clickhouse/rebuild/unfit.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Kind = Term::Kind;

constexpr std::size_t most_terms = 100'000;

Term::Pointer seal(Term term) {
  std::string text = fmt::format("{} {}", static_cast<int>(term.kind), term.name);
  if (term.kind != Kind::source_column) text += ' ' + term.type;
  for (const Term::Pointer& argument : term.arguments) {
    text += fmt::format(" {}", argument->digest);
    term.size += argument->size;
  }
  if (term.size > most_terms) refuse("an expression of its query has over {} terms", most_terms);
  term.digest = std::hash<std::string>{}(text);
  return std::make_shared<const Term>(std::move(term));
}

/// Follows the source's rows from its table up to the query's result.
class Reader {
 public:
  Reader(const TreeNode& tree, const std::string& source) : source_{source} {
    read_rows(tree);
    for (const auto& [column, term] : projections_.at(tree.attribute("id"))) {
      shape_.outputs.emplace(column.substr(0, column.size() - term->type.size() - 1), term);
    }
    read_everything(tree);
    shape_.choices = choices_.size();
  }

  QueryShape take() { return std::move(shape_); }

 private:
  void read_rows(const TreeNode& node) {
    if (node.label == "QUERY") return read_query(node);
    if (node.label == "TABLE" && node.attribute("table_name") == source_) {
      if (node.attributes.contains("final")) {
        refuse("FINAL on its source acts on one insert at a time; leave it out");
      }
      source_id_ = node.attribute("id");
      return;
    }
    const bool is_join = node.label == "JOIN";
    if (node.label == "UNION") refuse("its query has a UNION; give each part a view of its own");
    if (!is_join && node.label != "ARRAY_JOIN" && node.label != "CROSS JOIN") {
      refuse("its query must select from {} before any other table", source_);
    }
    read_rows(node.under(is_join ? "LEFT TABLE EXPRESSION" : "TABLE EXPRESSION").at(0));
    const std::string kind = node.attribute("kind");
    if (is_join && kind != "LEFT" && kind != "INNER") {
      refuse("a {} JOIN repeats the unmatched rows for each insert; use a LEFT or INNER JOIN",
             kind);
    }
    shape_.multiplies_rows |= !is_join || node.attribute("strictness") == "ALL";
    add_conditions(node, is_join ? "JOIN EXPRESSION" : "JOIN EXPRESSIONS");
  }

  void read_query(const TreeNode& query) {
    read_rows(query.under("JOIN TREE").at(0));
    if (query.find("PREWHERE") != nullptr) refuse("its query has PREWHERE; write WHERE instead");
    const std::size_t aggregates_below = aggregates_.size();
    add_conditions(query, "WHERE");
    add_conditions(query, "HAVING");
    terms(query.under("ORDER BY"));

    const std::vector<Term::Pointer> values = terms(query.under("PROJECTION"));
    const std::vector<TreeNode>& columns = query.under("PROJECTION COLUMNS");
    auto& projection = projections_[query.attribute("id")];
    for (std::size_t at = 0; at < values.size(); ++at) {
      projection.emplace(columns.at(at).label, values[at]);
    }
    if (query.find("GROUP BY") != nullptr || aggregates_.size() > aggregates_below) {
      group_by(terms(query.under("GROUP BY")));
    }
    if (query.attributes.contains("is_distinct")) group_by(values);
  }

  void group_by(std::vector<Term::Pointer> keys) {
    if (shape_.group_keys) {
      refuse(
          "its query aggregates rows that GROUP BY or DISTINCT has already combined, which happens "
          "within each insert only; aggregate once, as with uniqExactState() into an "
          "AggregatingMergeTree");
    }
    shape_.group_keys = std::move(keys);
  }

  void add_conditions(const TreeNode& node, std::string_view clause) {
    for (Term::Pointer& each : terms(node.under(clause))) {
      shape_.conditions.push_back(std::move(each));
    }
  }

  std::vector<Term::Pointer> terms(const std::vector<TreeNode>& nodes) {
    std::vector<Term::Pointer> found;
    found.reserve(nodes.size());
    for (const TreeNode& node : nodes) found.push_back(term(node));
    return found;
  }

  Term::Pointer term(const TreeNode& node) {
    if (node.label == "COLUMN") return column(node);
    if (node.label == "FUNCTION") return function(node);
    if (node.label == "CONSTANT") {
      return seal({Kind::constant, node.attribute("constant_value"),
                   node.attribute("constant_value_type")});
    }
    if (node.label == "QUERY" || node.label == "UNION" || node.label == "TABLE") {
      return seal({Kind::lookup, node.attribute("id"), ""});
    }
    // A lambda, a list or a sort order is as good as what is in it.
    return seal({Kind::function, node.label, "", terms(node.children)});
  }

  Term::Pointer function(const TreeNode& node) {
    Term call{Kind::function, node.attribute("function_name"), node.attribute("result_type"),
              terms(node.under("ARGUMENTS")), node.find("PARAMETERS") != nullptr};
    if (node.attribute("function_type") == "aggregate") {
      call.kind = Kind::aggregate;
      aggregates_.insert(node.attribute("id"));
    }
    if (call.name == "arrayJoin") {
      shape_.multiplies_rows = true;
      shape_.conditions.push_back(call.arguments.at(0));
    }
    return seal(std::move(call));
  }

  Term::Pointer column(const TreeNode& node) {
    const std::string name = node.attribute("column_name");
    const std::string type = node.attribute("result_type");
    const std::string owner = node.attribute("source_id");
    // An ALIAS column, an element of an array join, or a column of USING.
    if (node.find("EXPRESSION") != nullptr) {
      return seal({Kind::function, "", type, terms(node.under("EXPRESSION"))});
    }
    if (owner == source_id_) {
      shape_.source_columns.insert(name);
      return seal({Kind::source_column, name, type});
    }
    const auto subquery = projections_.find(owner);
    if (subquery == projections_.end()) return seal({Kind::lookup, owner + ' ' + name, type});
    const auto found = subquery->second.find(name + ' ' + type);
    if (found == subquery->second.end()) refuse("its column {} cannot be traced", name);
    return found->second;
  }

  /// What has to hold in the lookups too.
  void read_everything(const TreeNode& node) {
    check_clauses(node);
    if (node.label == "FUNCTION") note_function(node);
    if (node.label == "JOIN") {
      const std::string strictness = node.attribute("strictness");
      shape_.picks_a_match |= strictness == "ANY" || strictness == "SEMI";
    }
    if (node.label == "TABLE" && (node.attribute("id") != source_id_ || ++source_reads_ > 1)) {
      shape_.lookups.try_emplace(node.attribute("table_name"), true).first->second &=
          node.attributes.contains("final");
    }
    const bool was_in_constant = in_constant_;
    in_constant_ |= node.label == "CONSTANT" || node.attribute("function_name") == "__getScalar";
    shape_.has_scalar_subquery |= in_constant_ && node.label == "QUERY";
    for (const TreeNode& child : node.children) {
      if (child.label != "PROJECTION COLUMNS") read_everything(child);
    }
    in_constant_ = was_in_constant;
  }

  void note_function(const TreeNode& node) {
    const std::string name = node.attribute("function_name");
    if (node.attribute("function_type") != "aggregate") {
      shape_.functions.insert(name);
      return;
    }
    const auto aggregate = Aggregate::named(name, node.find("PARAMETERS") != nullptr);
    if (aggregate && aggregate->kind == Aggregate::Kind::choice) {
      choices_.insert(node.attribute("id"));
    }
    if (aggregates_.contains(node.attribute("id"))) return;
    if (!aggregate || aggregate->kind == Aggregate::Kind::estimate ||
        aggregate->base == "groupUniqArray") {
      refuse("{}() in a subquery may depend on the order of that subquery's rows", name);
    }
  }

  const std::string& source_;
  QueryShape shape_;
  std::string source_id_;
  int source_reads_ = 0;
  /// For each query that the source's rows pass through, its columns as `name type`.
  std::map<std::string, std::map<std::string, Term::Pointer>> projections_;
  /// The ids of the aggregates over the source's rows, and of all that choose a row.
  Names aggregates_;
  Names choices_;
  bool in_constant_ = false;
};

}  // namespace

QueryShape QueryShape::of(const TreeNode& tree, const std::string& source) {
  return Reader{tree, source}.take();
}

}  // namespace interlock::clickhouse::rebuild
