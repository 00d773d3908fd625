// A rebuild's lease, its pauses, and how it notices writers that ignore them.

#include <fmt/format.h>

#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/sync/sync.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

constexpr int most_attempts = 12;

/// It waits for as long as a dead run's lease can last.
LeaseGuard take_view(const Site& site, const std::string& view, const Observer& observer) {
  const Patience patience{observer, site.options.lease_ttl + std::chrono::milliseconds{100}};
  try {
    return patience.await_lease(site, "click_house:rebuild:" + view, "another run");
  } catch (const Busy&) {
    throw ViewBusy{fmt::format("another process is rebuilding {}", view)};
  }
}

}  // namespace

Rebuilder::Rebuilder(Site& site, std::string view, const Observer& observer, Duration wait)
    : site_{site},
      name_{std::move(view)},
      options_{options_of(site.options, name_)},
      observer_{observer},
      wait_{wait},
      scratch_{site.clickhouse().select({"SELECT currentDatabase()"})[0].text(0), name_},
      query_id_prefix_{fmt::format("{}{}-", rebuild_prefix, scratch_.tag())},
      tenure_{site, take_view(site, name_, observer), query_id_prefix_, observer.stop},
      state_{RebuildState::load(site.redis, name_)} {
  // What a dead run was filling or comparing is of no use, but what it did in a pause has to be
  // over.
  const std::string fillings = fmt::format(
      "query_kind IN ('Insert', 'Select') AND startsWith(query_id, {}) AND query_id != queryID()",
      quote_string(query_id_prefix_));
  if (!client().select({"SELECT 1 FROM system.processes WHERE " + fillings}).empty()) {
    client().execute({fmt::format("KILL QUERY WHERE {} ASYNC", fillings)});
  }
  Patience{observer, wait}.await_statements(
      client(), fmt::format("(startsWith(query_id, {}) OR startsWith(query_id, {})) AND "
                            "query_id != queryID()",
                            quote_string(query_id_prefix_), quote_string(pause_prefix)));
}

Rebuilder::Ending Rebuilder::during_pause(const Plan& plan,
                                          const std::function<Ending(const Paused&)>& section) {
  const std::vector<TableName> sources = plan.source_names();
  const std::string inserts = inserts_into(client(), sources);
  const Patience patience{observer_, wait_};
  const Pause pause{site_, tenure_, patience, observer_.stop};
  if (const std::optional<std::string> migration = site_.half_applied()) {
    throw Busy{
        fmt::format("{} has to wait, because the migration {} is half applied", name_, *migration)};
  }
  // The deltas do not know the tokens of open batches, so a later resend would count twice.
  settle_syncs(site_, pause.client());
  if (!plan.is_current(pause.client()) || (state_.work && !is_resumable(plan))) {
    return Ending::outdated;
  }
  // Any other view would write to a table that is no longer looked at.
  const auto drop_spare_views = [&] {
    scratch_.drop_views(pause.client(),
                        state_.work ? state_.work->tables() : std::set<std::string>{});
  };
  drop_spare_views();

  const auto drain = [&] { patience.await_statements(pause.client(), inserts); };
  drain();
  const Marks before = marks_of(pause.client(), sources);
  const auto is_quiet = [&] {
    drain();
    const bool is_same = marks_of(pause.client(), sources) == before;
    pause.check();
    return is_same;
  };
  Ending ending = Ending::done;
  try {
    ending = section({pause.client(), drain, is_quiet});
  } catch (const Busy&) {
    drop_spare_views();
    throw;
  }
  drop_spare_views();
  result_.longest_pause = std::max(result_.longest_pause, pause.length());
  return ending;
}

bool Rebuilder::persist(const Plan& plan, const std::function<Ending()>& step) {
  // Once the targets are swapped, giving up would leave it open whether they are right.
  const SteadyTime deadline = steady_now() + (has_swapped_ ? wait_ : Duration{});
  for (int attempt = 1;; ++attempt) {
    const Ending ending = step();
    if (ending != Ending::disturbed) return ending == Ending::done;
    if (attempt >= most_attempts && steady_now() >= deadline) break;
    note(observer_, "an insert ignored the pause, so a step is redone");
    sweep();
  }
  abandon();
  std::vector<std::string> sources;
  for (const TableName& source : plan.source_names()) sources.push_back(source.text());
  throw Error{fmt::format(
      "gave up on {}, because inserts kept reaching {} during the pause. {}. Make their senders "
      "workers with writes_to_clickhouse, or hold them back, and run this again",
      name_, fmt::join(sources, " or "),
      has_swapped_ ? "The new target is in place, but one of them met the swap, so verify it"
                   : "The target is as it would have been without the rebuild")};
}

void Rebuilder::await_mutations(const Plan& plan) const {
  Patience{observer_, wait_}.await([&] {
    std::vector<std::string> running;
    for (const TableName& source : plan.source_names()) {
      for (const Row& row : client().select(
               {"SELECT mutation_id FROM system.mutations WHERE database = {database:String} AND "
                "table = {table:String} AND NOT is_done",
                {{"database", source.database}, {"table", source.name}}})) {
        running.push_back(fmt::format("the mutation {} of {}", row.text(0), source.text()));
      }
    }
    return running;
  });
}

bool Rebuilder::apply_patches(const Plan& plan) const {
  std::vector<TableName> tables = plan.source_names();
  for (const Stage& stage : plan.stages) tables.push_back(stage.name());
  std::erase_if(tables,
                [&](const TableName& each) { return !Parts{client(), each}.has_patches(); });
  for (const TableName& table : tables) {
    client().execute(
        {fmt::format("ALTER TABLE {} APPLY PATCHES", table.sql()), {}, {{"mutations_sync", "1"}}});
  }
  return !tables.empty();
}

}  // namespace interlock::clickhouse::rebuild
