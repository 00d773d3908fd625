#include "clickhouse/migrate/migrator.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "clickhouse/confirmed.hpp"
#include "clickhouse/scratch.hpp"
#include "clickhouse/sync/sync.hpp"
#include "support/random.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono_literals;
using State = Standing::State;

/// Whether it does several things, of which the first stay done if a later one fails.
bool has_several_effects(const Statement& statement) {
  const std::vector<Token> tokens = tokenize(statement.sql);
  const auto has = [&](std::string_view word) {
    return std::ranges::any_of(tokens, [&](const Token& token) { return token.is(word); });
  };
  if (Names{"rename", "drop", "exchange"}.contains(statement.verb)) return has(",");
  if (statement.verb != "create" && statement.verb != "replace") return false;
  if (statement.has("materialized", "view")) return has("populate");
  const bool makes_table = statement.has("create", "table") || statement.has("replace", "table") ||
                           statement.has("temporary", "table");
  return makes_table &&
         (statement.has("as", "select") || statement.has("as", "with") || statement.has("as", "("));
}

/// Whether a statement that failed like this has certainly changed nothing.
bool had_no_effect(const Statement& statement, const Error& cause) {
  // Timeouts, broken links, cancellations, unfinished mutations and Keeper's errors.
  constexpr std::array in_doubt{159, 209, 210, 319, 341, 394, 999};
  // Syntax, unknown names and settings, a wrong number of columns, types, and privileges.
  constexpr std::array before_any_row{16, 20, 42, 43, 46, 47, 60, 62, 81, 115, 164, 497};
  if (dynamic_cast<const Unavailable*>(&cause) != nullptr) return true;
  const auto* refusal = dynamic_cast<const Refused*>(&cause);
  if (refusal == nullptr || std::ranges::count(in_doubt, refusal->code()) > 0) return false;
  constexpr int syntax_error = 62;
  if (has_several_effects(statement)) return refusal->code() == syntax_error;
  // An insert keeps the blocks that it wrote before it failed.
  return statement.verb != "insert" || std::ranges::count(before_any_row, refusal->code()) > 0;
}

/// For a statement that has turned `mutations_sync` off. Only its own mutations count.
void await_mutations(const Client& client, std::int64_t since) {
  for (;; sleep_unless_stopped({}, 50ms)) {
    const Result left = client.select(
        {"SELECT table, mutation_id, latest_fail_reason FROM system.mutations WHERE database = "
         "currentDatabase() AND NOT is_done AND create_time >= {since:UInt32} ORDER BY 3 DESC",
         {{"since", since}}});
    if (left.empty()) return;
    if (left[0].text(2).empty()) continue;
    throw OutcomeUnknown{fmt::format("the mutation {} of {} keeps failing (see KILL MUTATION): {}",
                                     left[0].text(1), left[0].text(0), left[0].text(2))};
  }
}

void execute(const Statement& statement, const std::optional<std::string>& session,
             const Client& client) {
  Query query{statement.sql,
              {},
              {{"mutations_sync", "2"},
               {"alter_sync", "2"},
               {"lightweight_deletes_sync", "2"},
               {"async_insert", "0"},
               {"implicit_select", "0"},
               {"max_query_size", std::to_string(statement.sql.size() + 262'144)}}};
  if (session) query.settings.insert({{"session_id", *session}, {"session_timeout", "600"}});
  const bool may_not_wait = statement.sql.find("_sync") != std::string::npos;
  const std::int64_t since =
      may_not_wait ? client.select({"SELECT toUnixTimestamp(now())"})[0].integer(0) : 0;
  if (statement.has("on", "cluster")) {
    execute_on_cluster(client, std::move(query));
  } else {
    client.execute(query);
  }
  if (!may_not_wait) return;
  try {
    await_mutations(client, since);
  } catch (const Error& cause) {
    throw OutcomeUnknown{cause.what()};
  }
}

bool needs_session(const Statement& statement) {
  return statement.verb == "set" || statement.has("create", "temporary");
}

}  // namespace

// A stop is not passed on to the leases: it would cut a statement off and leave it in doubt.
Migrator::Migrator(Site& site, const Observer& observer)
    : site_{site},
      observer_{observer},
      patience_{observer, site.options.wait},
      tenure_{site,
              patience_.await_lease(site, migrator_lease, "another migrator"),
              "interlock-migrator-",
              {}},
      history_{tenure_.client(), site.options.cluster},
      database_{tenure_.client().select({"SELECT currentDatabase()"})[0].text(0)} {}

void Migrator::record(Standing standing, State state) {
  standing.state = state;
  standing.done.clear();
  standing.error.clear();
  history_.create_table();
  history_.record(standing, tenure_.client());
}

void Migrator::publish_half_applied() {
  tenure_.check();
  const std::optional<Standing> half = history_.half_applied();
  if (half) return park_writers(file_name_of(*half));
  // If a failover undid this, the writers would stay parked with nothing left to apply.
  const redis::Command clear{"HDEL", half_applied_key, database_};
  try {
    write_confirmed(site_.redis, {&clear, 1});
  } catch (const Error& cause) {
    throw Error{
        fmt::format("writers may stay parked until `interlock clickhouse migrate` runs again: {}",
                    cause.what())};
  }
}

void Migrator::park_writers(const std::string& file_name) {
  const redis::Command mark{"HSET", half_applied_key, database_, database_ + '/' + file_name};
  write_confirmed(site_.redis, {&mark, 1});
}

void Migrator::require_no_running_statement() const {
  const Result running =
      tenure_.client().select({"SELECT query_id FROM system.processes WHERE current_database = "
                               "currentDatabase() AND startsWith(query_id, {prefix:String})",
                               {{"prefix", pause_prefix}}});
  if (running.empty()) return;
  throw Error{
      fmt::format("nothing can be assumed yet, because ClickHouse is still running the query {}. "
                  "Wait for it or use KILL QUERY, and then look again at what it did",
                  running[0].text(0))};
}

void Migrator::run(const std::vector<Step>& steps) {
  if (steps.empty()) return;
  history_.create_table();
  const Patience patience{observer_, site_.options.wait};
  const Pause pause{site_, tenure_, patience, {}};
  prepare(pause);
  for (const Step& step : steps) {
    if (observer_.stop.stop_requested())
      throw Interrupted{"stopped before " + step.script.file_name};
    if (observer_.progress) observer_.progress(&step - steps.data(), std::ssize(steps));
    park_writers(step.script.file_name);
    const SteadyTime start = steady_now();
    run_step(step, pause);
    publish_half_applied();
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
  const std::vector<Statement>& statements = step.script.statements;
  Standing standing = step.standing;
  std::optional<std::string> session;
  if (std::ranges::any_of(statements, needs_session)) session = "interlock-" + random_hex(8);
  for (std::size_t index = 0; index < standing.done.size(); ++index) {
    if (statements[index].verb == "set") execute(statements[index], session, pause.client());
  }

  while (standing.done.size() < statements.size()) {
    const Statement& statement = statements[standing.done.size()];
    if (observer_.stop.stop_requested()) fail(standing, statement, Unavailable{"it was stopped"});
    standing.state = State::started;
    history_.record(standing, pause.client());
    try {
      execute(statement, session, pause.client());
    } catch (const Error& cause) {
      fail(standing, statement, cause);
    }
    standing.done.push_back(statement.checksum);
  }
  standing.state = standing.going_up ? State::applied : State::pending;
  history_.record(standing, pause.client());
}

void Migrator::fail(Standing standing, const Statement& statement, const Error& cause) {
  const bool is_certain = had_no_effect(statement, cause);
  standing.state = is_certain ? State::failed : State::started;
  standing.error = cause.what();
  try {
    history_.record(standing, tenure_.client());
    publish_half_applied();
  } catch (const Error&) {
    standing.state = State::started;
  }
  throw Error{fmt::format(
      "{}, statement {} (line {}) {}: {}. {}", file_name_of(standing), standing.done.size() + 1,
      statement.line, is_certain ? "did not run" : "has an unknown outcome", cause.what(),
      standing.is_half_applied() ? ways_forward(standing) : "Nothing of this file was applied")};
}

}  // namespace interlock::clickhouse
