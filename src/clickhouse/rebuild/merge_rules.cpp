#include "clickhouse/rebuild/merge_rules.hpp"

#include <algorithm>

#include "clickhouse/rebuild/partial_values.hpp"
#include "clickhouse/rebuild/unfit.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Kind = Term::Kind;
using Role = LayoutColumn::Role;

bool is_source_column(const Term& term, std::string_view name) {
  const Term& inner = without_conversions(term);
  return inner.kind == Kind::source_column && inner.name == name;
}

std::string describe(const Term& partial) {
  return partial.kind == Kind::aggregate ? partial.name + "()" : "the source's " + partial.name;
}

class Rules {
 public:
  Rules(const QueryShape& shape, const Layout& source, const Layout& target)
      : shape_{shape},
        source_{source},
        target_{target},
        partials_{source, !shape.group_keys || !shape.group_keys->empty()} {
    for (const LayoutColumn& column : target.columns) {
      if (column.role == Role::key && output(column.name) != nullptr) {
        keys_.push_back(shape.outputs.at(column.name));
      }
    }
  }

  void check() const {
    for (const LayoutColumn& column : target_.columns) check_function(column);
    if (is_row_by_row()) return;
    for (const Term::Pointer& condition : shape_.conditions) {
      require_fixed(*condition, "a filter, HAVING or join", "filter when you read the target");
    }
    for (const Term::Pointer& key : shape_.group_keys.value_or(std::vector<Term::Pointer>{})) {
      require_fixed(*key, "GROUP BY", "group by the source's key");
    }
    if (target_.merging == Merging::none ||
        (target_.merging == Merging::replacing && source_.merging == Merging::combining)) {
      refuse(
          "with {}, what a {} target holds depends on how rows were batched; use a "
          "SummingMergeTree or an AggregatingMergeTree",
          shape_.group_keys ? "GROUP BY, DISTINCT or an aggregate" : "a source that combines rows",
          target_.table.engine);
    }
    for (const LayoutColumn& column : target_.columns) {
      if (const Term* value = output(column.name)) check_column(column, *value);
    }
    if (target_.merging == Merging::replacing) check_replacing();
  }

  bool is_row_by_row() const {
    if (source_.merging == Merging::combining) return false;
    return !shape_.group_keys ||
           (!shape_.group_keys->empty() && has_source_key(*shape_.group_keys));
  }

  bool has_unique_keys() const {
    if (!shape_.group_keys) return has_source_key(keys_);
    return std::ranges::all_of(*shape_.group_keys, [&](const Term::Pointer& group_key) {
      return group_key->kind == Kind::constant ||
             std::ranges::any_of(keys_, [&](const Term::Pointer& key) {
               return without_conversions(*key).digest == without_conversions(*group_key).digest;
             });
    });
  }

  bool passes_deletions() const {
    if (source_.is_deleted.empty() || target_.merging != Merging::replacing) return false;
    return std::ranges::any_of(shape_.outputs, [&](const auto& each) {
      const Term& value = without_conversions(*each.second);
      const bool is_picked = value.kind == Kind::aggregate && value.name == "argMax";
      return is_source_column(is_picked ? *value.arguments.at(0) : value, source_.is_deleted);
    });
  }

 private:
  const Term* output(const std::string& name) const {
    const auto found = shape_.outputs.find(name);
    return found == shape_.outputs.end() ? nullptr : found->second.get();
  }

  /// Whether no two of the query's rows share these values, as the source's key is among them.
  bool has_source_key(const std::vector<Term::Pointer>& values) const {
    if (source_.merging != Merging::replacing || shape_.multiplies_rows) return false;
    Names columns;
    for (const std::string& key : source_.keys) columns.merge(source_.columns_in(key));
    return std::ranges::all_of(columns, [&](const std::string& column) {
      return std::ranges::any_of(
          values, [&](const Term::Pointer& value) { return is_source_column(*value, column); });
    });
  }

  void require_fixed(const Term& term, std::string_view place, std::string_view remedy) const {
    if (const Term* partial = partials_.find_in(term)) {
      refuse("{} uses {}, whose value depends on how rows were batched or merged; {}", place,
             describe(*partial), remedy);
    }
  }

  void check_function(const LayoutColumn& column) const {
    if (column.role != Role::combined && column.role != Role::state) return;
    const Term* value = output(column.name);
    if (value == nullptr && column.aggregate) return;
    if (combiner_of(column).empty()) {
      refuse(
          "{}(), which merges the column {}, is not known to be independent of the order of rows; "
          "groupUniqArray() and groupArraySorted() are, for lists",
          column.function, column.name);
    }
    if (column.aggregate->kind != Aggregate::Kind::choice) return;
    if (without_conversions(*value).kind != Kind::aggregate || !has_unique_keys()) {
      refuse(
          "rows that tie in the {}() of the column {} could not be noticed; fill it with "
          "{}State(), and GROUP BY the target's key",
          column.function, column.name, column.function);
    }
  }

  void check_label(const LayoutColumn& column, const Term& value) const {
    const std::string place = "the column " + column.name;
    for (const std::string& key : target_.keys) {
      if (!target_.columns_in(key).contains(column.name)) continue;
      require_fixed(
          value,
          fmt::format("{}, which is in the target's sorting or partition key {},", place, key),
          "base that key on columns that the query groups by");
    }
    if (column.kind == "MATERIALIZED") {
      require_fixed(value, place + ", which is MATERIALIZED for each batch and not after a merge,",
                    "make it an ALIAS column");
    }
    require_fixed(value, place + ", of which a merge keeps any one value,",
                  "fill it with any(), or store a -State aggregate");
  }

  void check_column(const LayoutColumn& column, const Term& value) const {
    const std::string place = "the column " + column.name;
    if (column.role == Role::key) {
      return require_fixed(value, place, "it is in the target's key, so GROUP BY it");
    }
    if (column.role == Role::label) return check_label(column, value);
    if (column.role == Role::value) return;
    const Term* partial = partials_.find_in(value);
    if (partials_.combiner(value, column.type) == combiner_of(column)) return;
    if (partial == nullptr && column.aggregate->ignores_repeats()) return;
    if (partial == nullptr) {
      refuse(
          "{} would be merged with {}() once for each batch, as it holds no aggregate; put it into "
          "the target's key, or fill it with count() or sum()",
          place, column.function);
    }
    if (const std::string cause = partials_.obstacle(value, column.type); !cause.empty()) {
      refuse("{} {}", place, cause);
    }
    refuse(
        "the target merges {} with {}(), which does not make one right value out of what the query "
        "computes from {} for each batch and converts to {}; store a -State aggregate in an "
        "AggregateFunction column, and compute the rest when you read it",
        place, column.function, describe(*partial), column.declared_type);
  }

  /// The row that wins has to be the same whether a batch or a merge picks it.
  void check_replacing() const {
    if (shape_.group_keys->empty()) {
      refuse("without GROUP BY, each batch replaces the one before in a ReplacingMergeTree");
    }
    const Term* version = nullptr;
    if (const Term* value = output(target_.version)) {
      const Term& highest = without_conversions(*value);
      if (highest.kind == Kind::aggregate && highest.name == "max") {
        version = highest.arguments.at(0).get();
      } else if (partials_.combiner(*value, ValueType::parse(value->type)) == "max") {
        refuse(
            "the version {} has the type {}, in which different values of its max() become equal; "
            "give it the type of what max() reads",
            target_.version, value->type);
      } else {
        require_fixed(*value, "the version " + target_.version, "fill it with max()");
      }
    }
    for (const std::string& key : target_.keys) {
      for (const std::string& name : target_.columns_in(key)) {
        if (const Term* value = output(name))
          require_fixed(*value, "the key " + key, "GROUP BY it");
      }
    }
    for (const auto& [name, value] : shape_.outputs) require_of_winner(*value, version, name);
  }

  void require_of_winner(const Term& term, const Term* version, const std::string& column) const {
    if (partials_.find_in(term) == nullptr) return;
    if (term.kind != Kind::aggregate) {
      for (const Term::Pointer& each : term.arguments) require_of_winner(*each, version, column);
      return;
    }
    if (version == nullptr || (term.name != "max" && term.name != "argMax") ||
        term.arguments.back()->digest != version->digest) {
      refuse(
          "a ReplacingMergeTree keeps one batch's {}() in the column {}, and not that of all rows; "
          "fill its version column with max(v) and the others with argMax(x, v), or use an "
          "AggregatingMergeTree",
          term.name, column);
    }
    if (ValueType::parse(term.type).is_nullable) {
      refuse(
          "{}() in the column {} skips NULL within a batch, which a merge does not; write "
          "argMax(tuple(x), v).1, with a v that is never NULL",
          term.name, column);
    }
  }

  const QueryShape& shape_;
  const Layout& source_;
  const Layout& target_;
  PartialValues partials_;
  /// What fills the target's key columns.
  std::vector<Term::Pointer> keys_;
};

}  // namespace

MergeFacts check_merges(const QueryShape& shape, const Layout& source, const Layout& target) {
  const Rules rules{shape, source, target};
  rules.check();
  return {rules.is_row_by_row(), rules.has_unique_keys(), rules.passes_deletions()};
}

}  // namespace interlock::clickhouse::rebuild
