#include "clickhouse/rebuild/ambiguity.hpp"

#include <algorithm>

#include "clickhouse/rebuild/merged_rows.hpp"
#include "clickhouse/rebuild/partial_values.hpp"
#include "clickhouse/rebuild/tie_guards.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "clickhouse/rebuild/whole_query.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

constexpr int thrown_by_query = 395;

bool has_any(const Term::Pointer& term) {
  return (term->kind == Term::Kind::aggregate && term->name.starts_with("any")) ||
         std::ranges::any_of(term->arguments, has_any);
}

/// Whether the NULL that any() gives for a batch of NULLs always yields to another batch's value.
bool merges_skip_nulls(const View& view) {
  return view.target.merging == Merging::combining &&
         std::ranges::none_of(view.shape.conditions, has_any) &&
         std::ranges::all_of(view.shape.outputs, [&](const auto& output) {
           const LayoutColumn* column = view.target.find(output.first);
           return !has_any(output.second) ||
                  (without_conversions(*output.second).kind == Term::Kind::aggregate &&
                   column->function.starts_with("any") &&
                   (column->type.is_nullable || column->role == LayoutColumn::Role::state));
         });
}

void check_choices(const Client& client, const View& view, const std::string& table) {
  if (view.shape.choices == 0) return;
  // A group of one row has nothing to choose from.
  if (view.facts.is_row_by_row && view.shape.lookups.empty()) return;
  const GuardedQuery guarded = guard_choices(view.select(table), merges_skip_nulls(view));
  if (guarded.guards < view.shape.choices) {
    refuse(
        "ties in the query of {} cannot be looked for; spell out each any(), anyLast(), argMin() "
        "and argMax()",
        view.name.text());
  }
  try {
    client.select(whole_query(fmt::format("SELECT * FROM ({}) FORMAT Null", guarded.sql)));
  } catch (const Refused& cause) {
    const std::string_view message = cause.what();
    const std::size_t start = message.find(tie_marker);
    if (cause.code() != thrown_by_query || start == std::string_view::npos) throw;
    const std::string_view call = message.substr(start + tie_marker.size());
    refuse(
        "rows with different values tie in {}, so their order would decide; use argMax() by "
        "something that tells them apart, such as (version, id)",
        printable(call.substr(0, call.find('\n'))));
  }
}

void check_matches(const Client& client, const View& view, const std::string& table) {
  if (!view.shape.picks_a_match) return;
  const auto taking_last = [&](int is_last) {
    return Rows::of_query(
        fmt::format("{} SETTINGS join_algorithm = 'hash', join_any_take_last_row = {}",
                    view.target_rows(view.select(table)), is_last));
  };
  if (Comparer{client, view.target, taking_last(0), taking_last(1)}.compare_at_once().is_same())
    return;
  refuse(
      "an ANY or SEMI JOIN of {} finds several rows that differ, so their order would decide; "
      "leave "
      "one row for each key in the joined table",
      view.name.text());
}

std::string key_text(const Layout& target) {
  return fmt::format("toString(any(tuple({})))", fmt::join(target.keys, ", "));
}

void check_labels(const Client& client, const Layout& target, const std::string& rows) {
  std::vector<std::string> cases;
  for (const LayoutColumn& column : target.columns) {
    if (column.role != LayoutColumn::Role::label) continue;
    cases.push_back(has_two_values(column) + ", " + quote_string(column.name));
  }
  if (cases.empty()) return;
  for (const Row& row : client.select(whole_query(
           fmt::format("SELECT {}, multiIf({}, '') AS interlock_label FROM ({}) GROUP BY {} HAVING "
                       "interlock_label != '' LIMIT 1",
                       key_text(target), fmt::join(cases, ", "), rows, target.key_hash())))) {
    refuse(
        "the rows of the key {} differ in {}, of which {} keeps any one value; add that column to "
        "the sorting key, or store argMaxState() by a version",
        printable(row.text(0)), row.text(1), target.table.name.text());
  }
}

/// Ids are usually dense and come in order, which makes this much cheaper than grouping by key.
bool has_unique_ids(const Client& client, const Stage& stage, const std::string& rows) {
  const std::vector<std::string>& source_keys = stage.views.front().source.keys;
  const LayoutColumn* id = source_keys.empty() ? nullptr : stage.target.find(source_keys.front());
  if (id == nullptr || id->role != LayoutColumn::Role::key || !id->type.is_integer()) return false;
  return client
             .select(whole_query(
                 fmt::format("SELECT count() = groupBitmap(toUInt32(assumeNotNull({}))) FROM ({})",
                             id->sql(), rows)))[0]
             .integer(0) == 1;
}

void check_versions(const Client& client, const Stage& stage, const std::string& rows) {
  const Layout& target = stage.target;
  if (has_unique_ids(client, stage, rows)) return;
  std::vector<std::string> values;
  for (const Measure& measure : measures_of(target)) values.push_back(measure.stored());
  for (const Row& row : client.select(whole_query(fmt::format(
           "WITH cityHash64(tuple({0})) AS interlock_row, {1} AS interlock_version, {2} AS "
           "interlock_key SELECT {3} FROM ({4}) WHERE interlock_key IN (SELECT any({2}) FROM ({4}) "
           "GROUP BY cityHash64({2}, {1}) HAVING min(cityHash64(tuple({0}))) != "
           "max(cityHash64(tuple({0})))) GROUP BY interlock_key HAVING argMax(interlock_row, "
           "(interlock_version, interlock_row)) != argMax(interlock_row, (interlock_version, "
           "bitNot(interlock_row))) LIMIT 1",
           fmt::join(values, ", "), target.version.empty() ? "0" : quote_name(target.version),
           target.key_hash(), key_text(target), rows)))) {
    refuse(
        "different rows have the key {}{}, and {} keeps whichever was inserted last, which the "
        "source does not record; give it a version from the source that tells them apart",
        printable(row.text(0)), target.version.empty() ? "" : " and the same " + target.version,
        target.table.name.text());
  }
}

}  // namespace

std::string stage_rows(const Stage& stage, const SourceOf& source_of) {
  std::vector<std::string> selects;
  selects.reserve(stage.views.size());
  for (const View& view : stage.views) {
    selects.push_back("SELECT * FROM (" + view.target_rows(view.select(source_of(view))) + ')');
  }
  return fmt::to_string(fmt::join(selects, " UNION ALL "));
}

void check_ambiguity(const Client& client, const Stage& stage, const SourceOf& source_of) {
  for (const View& view : stage.views) {
    check_choices(client, view, source_of(view));
    check_matches(client, view, source_of(view));
  }
  if (stage.views.size() == 1 && stage.views.front().facts.has_unique_keys) return;
  const std::string rows = stage_rows(stage, source_of);
  if (stage.target.merging == Merging::combining) check_labels(client, stage.target, rows);
  if (stage.target.merging == Merging::replacing) check_versions(client, stage, rows);
}

}  // namespace interlock::clickhouse::rebuild
