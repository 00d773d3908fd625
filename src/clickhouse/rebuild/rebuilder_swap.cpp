// Putting the rebuilt tables in the place of the live ones.

#include <fmt/format.h>

#include "clickhouse/rebuild/exchange.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

bool keeps_every_row(const Layout& table) {
  return table.merging == Merging::none && table.expiries.empty() && !table.has_rewriting_ttl;
}

}  // namespace

bool Rebuilder::has_only_inserts(const Client& paused, const Plan& plan,
                                 const Reviewed& reviewed) const {
  for (std::size_t at = 0; at < plan.sources.size(); ++at) {
    const Layout& source = plan.sources[at];
    const TableName& name = source.table.name;
    if (!Parts{paused, name}.has_only_grown_since(reviewed.parts[at])) return false;
    if (!keeps_every_row(source)) continue;
    const Query adds_up{fmt::format(
        "SELECT (SELECT count() FROM {}) = (SELECT count() FROM {}) + (SELECT count() FROM {})",
        name.sql(), state_.work->snapshots.at(name.text()), state_.work->tails.at(name.text()))};
    if (paused.select(adds_up)[0].integer(0) == 0) return false;
  }
  return !may_have_partial_inserts(paused, plan, reviewed);
}

bool Rebuilder::may_have_partial_inserts(const Client& paused, const Plan& plan,
                                         const Reviewed& reviewed) const {
  if (!reviewed.counts) return false;
  const InsertCounts now = InsertCounts::read(paused);
  for (std::size_t at = 0; const Layout& source : plan.sources) {
    const Parts& earlier = reviewed.parts[at++];
    if (!source.deduplicates) continue;
    const std::string name = source.table.name.text();
    // The counts are for the whole server, so they matter only if this source has had an insert.
    if (now.failed != reviewed.counts->failed &&
        Parts{paused, source.table.name}.mark() != earlier.mark()) {
      return true;
    }
    if (now.dropped_as_repeats != reviewed.counts->dropped_as_repeats && !keeps_every_row(source) &&
        Parts{paused, {"", state_.work->tails.at(name)}}.mark() != reviewed.tails.at(name)) {
      return true;
    }
  }
  return false;
}

bool Rebuilder::swap(const Plan& plan, const Reviewed& reviewed) {
  Tables successors;
  Tables backups;
  const auto keep_backups = [&](const Client& paused) {
    for (const Stage& stage : plan.stages) {
      if (!stage.deduplicates() || has_swapped_) continue;
      std::string& backup = backups.at(stage.name().text());
      const std::string old = old_table_name(stage.name().name);
      paused.execute(
          {fmt::format("RENAME TABLE {} TO {}", std::exchange(backup, old), quote_name(old))});
      if (&stage == &plan.stages.front()) result_.old_table = old;
    }
  };
  const auto section = [&](const Paused& paused) {
    // From here on every insert reaches both the live tables and their successors, so one that
    // ignores the pause is in the result on whichever side of the swap it comes.
    attach_views(paused.client, plan, successors);
    paused.drain();
    for (const Stage& stage : plan.stages) {
      const std::string name = stage.name().text();
      link(paused.client, successors.at(name), {"", state_.work->deltas.at(name)});
      if (stage.deduplicates()) link(paused.client, backups.at(name), stage.name());
    }
    const bool is_current = has_only_inserts(paused.client, plan, reviewed);
    if (!paused.is_quiet()) return Ending::disturbed;
    if (!is_current) return Ending::outdated;

    keep_backups(paused.client);
    exchange(paused.client, plan, successors, backups);
    has_swapped_ = true;
    // One that ran at that very moment may have met both sides, which the next review would show.
    if (!paused.is_quiet()) return Ending::outdated;
    state_.work.reset();
    return Ending::done;
  };
  return persist(plan, [&] {
    for (const Stage& stage : plan.stages) {
      const std::string name = stage.name().text();
      successors[name] = scratch_.create_successor(client(), stage.target.table);
      link_pieces(stage, successors[name]);
      state_.attempts.push_back(Table::read(client(), {"", successors[name]}).uuid);
      if (stage.deduplicates()) {
        backups[name] = scratch_.create(client(), "backup", stage.target.table);
      }
    }
    save();
    return during_pause(plan, section);
  });
}

}  // namespace interlock::clickhouse::rebuild
