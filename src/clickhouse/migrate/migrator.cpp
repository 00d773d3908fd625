#include "clickhouse/migrate/migrator.hpp"

#include <fmt/format.h>

#include "clickhouse/migrate/file_session.hpp"
#include "clickhouse/migrate/half_applied.hpp"
#include "clickhouse/scratch.hpp"
#include "clickhouse/sync/sync.hpp"
#include "clickhouse/writers_redis.hpp"
#include "support/url.hpp"

namespace interlock::clickhouse {
namespace {

using State = Standing::State;

Names settings_in(std::string_view url) {
  Names names;
  for (const auto& [name, value] : Url::parse(url, "the ClickHouse URL").query) names.insert(name);
  return names;
}

}  // namespace

void check_statements(const Client& client, const Topology& topology,
                      const std::vector<Step>& steps) {
  for (const auto& [standing, script] : steps) {
    for (std::size_t index = standing.done.size(); index < script.statements.size(); ++index) {
      try {
        require_effect_on_every_node(
            client, topology, StatementShape::of(script.sql_to_send(index), topology.database));
      } catch (const Error& cause) {
        throw Error{fmt::format("{}, statement {} (line {}) is refused: {}", script.file_name,
                                index + 1, script.statements[index].line, cause.what())};
      }
    }
  }
}

// A stop is not passed on to the leases: it would cut a statement off and leave it in doubt.
Migrator::Migrator(Site& site, const Observer& observer)
    : site_{site},
      observer_{observer},
      patience_{observer, site.options.wait},
      tenure_{site,
              patience_.await_lease(site, migrator_lease, "another migrator"),
              "interlock-migrator-",
              {}},
      history_{tenure_.client(), site.topology()} {
  require_writers_redis(site);
  history_.require_shared();
}

void Migrator::record(Standing standing, State state) {
  standing.state = state;
  standing.done.clear();
  standing.error.clear();
  history_.create_table();
  history_.record(standing, tenure_.client());
}

void Migrator::publish_half_applied(const MigrationFolder& folder) {
  const std::optional<Standing> half = history_.half_applied();
  if (!half) return release_writers();
  tenure_.check();
  mark_half_applied(site_, history_, *half, file_name_of(folder, *half));
}

void Migrator::release_writers() {
  tenure_.check();
  // If a failover undid this, the writers would stay parked with nothing left to apply.
  try {
    clear_half_applied(site_, history_);
  } catch (const Error& cause) {
    throw Error{
        fmt::format("writers may stay parked until `interlock clickhouse migrate` runs again: {}",
                    cause.what())};
  }
}

void Migrator::require_no_running_statement() const {
  const Topology& topology = history_.topology();
  const std::vector<Row> running = topology.select_everywhere(
      tenure_.client(), "query_id", "system.processes",
      fmt::format("current_database = {} AND startsWith(query_id, {})",
                  quote_string(topology.database), quote_string(pause_prefix)));
  if (running.empty()) return;
  throw Error{
      fmt::format("nothing can be assumed yet, because ClickHouse is still running the query {}. "
                  "Wait for it or use KILL QUERY, and then look again at what it did",
                  running[0].text(0))};
}

void Migrator::run(const std::vector<Step>& steps) {
  if (steps.empty()) return;
  record_writers_redis(site_);
  const Patience patience{observer_, site_.options.wait};
  const Pause pause{site_, tenure_, patience, {}};
  prepare(pause);
  for (const Step& step : steps) {
    if (observer_.stop.stop_requested())
      throw Interrupted{"stopped before " + step.script.file_name};
    if (observer_.progress) observer_.progress(&step - steps.data(), std::ssize(steps));
    const SteadyTime start = steady_now();
    run_step(step, pause);
    release_writers();
    note(observer_,
         fmt::format("ran {} in {}", step.script.file_name, format_duration(steady_now() - start)));
  }
}

void Migrator::prepare(const Pause& pause) {
  // The migration may be the very thing that lets a refused batch in.
  settle_syncs(site_, pause.client(), [&](const Error& refusal) {
    note(observer_, fmt::format("going on, although {}", refusal.what()));
  });
  for (const std::string& view : drop_shadow_views(pause.client())) {
    note(observer_, fmt::format("dropped {}, so the rebuild that made it starts again", view));
  }
}

void Migrator::run_step(const Step& step, const Pause& pause) {
  const Script& script = step.script;
  Standing standing = step.standing;
  const auto shape_of = [&](std::size_t index) {
    return StatementShape::of(script.sql_to_send(index), history_.topology().database);
  };
  FileSession session{pause.client(), history_.topology(), settings_in(site_.options.url)};
  for (std::size_t index = 0; index < standing.done.size(); ++index) {
    if (script.statements[index].verb == "set")
      session.execute(script.sql_to_send(index), shape_of(index));
  }

  mark_half_applied(site_, history_, standing, script.file_name);
  for (std::size_t index = standing.done.size(); index < script.statements.size(); ++index) {
    if (observer_.stop.stop_requested()) fail(standing, script, Error{"it was stopped"}, true);
    const StatementShape shape = shape_of(index);
    standing.state = State::started;
    history_.record(standing, pause.client());
    try {
      session.execute(script.sql_to_send(index), shape);
    } catch (const Error& cause) {
      fail(standing, script, cause, shape.had_no_effect(cause));
    }
    standing.done.push_back(script.statements[index].checksum);
  }
  standing.state = standing.going_up ? State::applied : State::pending;
  history_.record(standing, pause.client());
}

void Migrator::fail(Standing standing, const Script& script, const Error& cause,
                    bool had_no_effect) {
  const std::size_t index = standing.done.size();
  standing.state = had_no_effect ? State::failed : State::started;
  standing.error = cause.what();
  try {
    history_.record(standing, tenure_.client());
    if (!standing.is_half_applied()) release_writers();
  } catch (const Error&) {
    standing.state = State::started;
  }
  throw Error{fmt::format(
      "{}, statement {} (line {}) {}: {}. {}", script.file_name, index + 1,
      script.statements[index].line, had_no_effect ? "did not run" : "has an unknown outcome",
      cause.what(),
      standing.is_half_applied() ? ways_forward(standing) : "Nothing of this file was applied")};
}

}  // namespace interlock::clickhouse
