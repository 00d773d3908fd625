// What is checked between the fill and the swap: that the sources have only gained the rows that
// the shadow views saw, and what the swap would change.

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "clickhouse/rebuild/comparison.hpp"
#include "clickhouse/rebuild/losses.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/rebuild/whole_query.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

/// Below this share, a sample of the keys could miss what would go.
constexpr double least_sampled_share = 0.01;

Rows rows_in(const std::string& table, const std::vector<std::string>& parts) {
  if (parts.empty()) return Rows::of_table(table, "0");
  return Rows::of_table(table, "_part IN " + Parameter{parts}.text());
}

/// The source without the columns that neither a view nor a merge looks at.
Layout as_read(const Plan& plan, Layout source) {
  Names read{source.version, source.is_deleted};
  // There has to be one.
  if (source.merging != Merging::combining) read.insert(source.stored_columns().front());
  for (const Stage& stage : plan.stages) {
    for (const View& view : stage.views) {
      if (view.source.table.name != source.table.name) continue;
      for (const std::string& name : view.shape.source_columns) {
        read.insert({name, name.substr(0, name.find('.'))});
      }
    }
  }
  std::erase_if(source.columns, [&](const LayoutColumn& column) {
    return column.role != LayoutColumn::Role::key && !read.contains(column.name);
  });
  return source;
}

/// How many rows of a ReplacingMergeTree's tail replace or delete another row.
std::int64_t count_updates(const Client& client, const Layout& source, const std::string& snapshot,
                           const std::string& tail) {
  return client
      .select(whole_query(fmt::format(
          "SELECT count() - uniqExactIf({0}, {1} = 0) + (SELECT uniqExact({0}) FROM {2} WHERE "
          "({3}) "
          "IN (SELECT {3} FROM {4} WHERE {1} = 0)) FROM {4}",
          source.key_hash(), source.is_deleted.empty() ? "0" : quote_name(source.is_deleted),
          snapshot, fmt::join(source.keys, ", "), tail)))[0]
      .integer(0);
}

std::vector<std::string> cautions_about_updates(const Client& client, const Plan& plan,
                                                const Work& work,
                                                const std::map<std::string, std::string>& tails) {
  std::vector<std::string> cautions;
  for (const Layout& source : plan.sources) {
    const std::string name = source.table.name.text();
    if (source.merging != Merging::replacing || !tails.contains(name)) continue;
    if (count_updates(client, source, work.snapshots.at(name), tails.at(name)) == 0) continue;
    cautions.push_back(fmt::format(
        "rows of {} were updated or deleted during the rebuild. The views took those changes as a "
        "live view does, without taking back the earlier versions, so verify can find differences "
        "until the next rebuild",
        name));
  }
  return cautions;
}

}  // namespace

std::optional<Rebuilder::Reviewed> Rebuilder::review(const Plan& plan) {
  await_mutations(plan);
  Reviewed reviewed;
  Tables copies;
  Tables tails;
  Tables live;
  Tables rebuilt;
  const auto copy_sources = [&](const Client& paused) {
    for (const Layout& source : plan.sources) {
      const std::string name = source.table.name.text();
      const Parts& parts = reviewed.parts.emplace_back(paused, source.table.name);
      const Parts snapshot{paused, {"", state_.work->snapshots.at(name)}};
      const TableName tail{"", state_.work->tails.at(name)};
      const Parts caught{paused, tail};
      reviewed.tails[name] = caught.mark();
      if (parts.missing_from(snapshot).empty() && snapshot.missing_from(parts).empty() &&
          caught.empty()) {
        continue;
      }
      link(paused, copies[name] = scratch_.create(paused, "copy", source.table, without_merges),
           source.table.name);
      link(paused, tails[name] = scratch_.create(paused, "copy", source.table, without_merges),
           tail);
    }
  };
  const bool watches_inserts = std::ranges::any_of(
      plan.stages, [&](const Stage& stage) { return fears_retries(plan, stage); });
  const bool is_done = persist(plan, [&] {
    reviewed.parts.clear();
    copies.clear();
    tails.clear();
    for (const Stage& stage : plan.stages) {
      const std::string name = stage.name().text();
      live[name] = scratch_.create(client(), "live", stage.target.table, without_merges);
      rebuilt[name] = scratch_.create(client(), "rebuilt", stage.target.table, without_merges);
      link_pieces(stage, rebuilt[name]);
    }
    return during_pause(plan, [&](const Paused& paused) {
      if (watches_inserts) reviewed.counts = InsertCounts::read(paused.client);
      copy_sources(paused.client);
      for (const Stage& stage : plan.stages) {
        const std::string name = stage.name().text();
        link(paused.client, live[name], stage.name());
        link(paused.client, rebuilt[name], {"", state_.work->deltas.at(name)});
      }
      return paused.is_quiet() ? Ending::done : Ending::disturbed;
    });
  });
  if (!is_done) return std::nullopt;

  for (const Layout& source : plan.sources) {
    const std::string name = source.table.name.text();
    if (!copies.contains(name) || matches_replay(as_read(plan, source), copies[name], tails[name]))
      continue;
    note(observer_, name + " was changed other than by new inserts, so the rebuild starts again");
    state_.work.reset();
    save();
    return std::nullopt;
  }
  if (!has_swapped_) cautions_ = cautions_about_updates(client(), plan, *state_.work, tails);
  weigh(plan, live, rebuilt);
  return reviewed;
}

bool Rebuilder::matches_replay(const Layout& source, const std::string& copy,
                               const std::string& tail) const {
  const std::string replay = scratch_.create(client(), "replay", source.table, without_merges);
  link(client(), replay, {"", state_.work->snapshots.at(source.table.name.text())});
  link(client(), replay, {"", tail});
  // The parts that both have need not be read.
  const Parts actual{client(), {"", copy}};
  const Parts expected{client(), {"", replay}};
  return Comparer{client(), source, rows_in(replay, expected.missing_from(actual)),
                  rows_in(copy, actual.missing_from(expected))}
      .compare(false)
      .is_same();
}

bool Rebuilder::fears_retries(const Plan& plan, const Stage& stage) const {
  return !Allowance::of(stage, site_.options, options_, state_.request).assumes_no_retries &&
         is_exposed_to_retries(plan, stage);
}

void Rebuilder::weigh(const Plan& plan, const Tables& live, const Tables& rebuilt) {
  std::vector<TableDifferences> all;
  std::vector<std::string> reasons;
  std::set<std::string> flags;

  bool is_same = true;
  for (const Stage& stage : plan.stages) {
    const Allowance allowance = Allowance::of(stage, site_.options, options_, state_.request);
    const Comparer comparer{client(), stage.target, Rows::of_table(live.at(stage.name().text())),
                            Rows::of_table(rebuilt.at(stage.name().text()))};
    const Comparison found =
        comparer.compare(allowance.forgetting.empty() && allowance.share >= least_sampled_share);
    is_same &= found.is_same();
    all.push_back(found.counts);
    if (has_swapped_) continue;
    const std::size_t earlier = reasons.size();
    if (std::string loss = excess_loss(found, allowance.share); !loss.empty()) {
      reasons.push_back(std::move(loss));
      flags.insert("--accept-differences");
    }
    if (!allowance.forgetting.empty() && found.may_lose_anything()) {
      reasons.push_back(fmt::format("{}, so what would go from {} may be its only record",
                                    allowance.forgetting, stage.name().text()));
      flags.insert("--allow-history-loss");
    }
    if (found.may_gain_anything() && fears_retries(plan, stage)) {
      if (const auto source = source_awaiting_retries(client(), site_.options, plan)) {
        reasons.push_back(fmt::format(
            "{} would gain or change rows, which would count twice if a writer retried their "
            "insert into {}, so let such retries through first, unless none is to come",
            stage.name().text(), source->text()));
        flags.insert("--assume-no-retries");
      }
    }
    if (reasons.size() > earlier) all.back().examples = comparer.examples(found, "now", "rebuilt");
  }
  if (!reasons.empty()) {
    throw RebuildStopped{fmt::format("the rebuild of {} stopped before the swap, and nothing has "
                                     "changed: {}. If that is right, "
                                     "run it again with {}",
                                     name_, fmt::join(reasons, "; "), fmt::join(flags, " ")),
                         std::move(all)};
  }
  is_confirmed_ = has_swapped_ && is_same;
  if (!has_swapped_) result_.differences = std::move(all);
}

}  // namespace interlock::clickhouse::rebuild
