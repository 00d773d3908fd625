// The order of a rebuild's steps, and what is left behind when it ends.

#include "clickhouse/rebuild/rebuilder.hpp"

#include <algorithm>

#include "clickhouse/rebuild/unfit.hpp"
#include "flags/flag_store.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

constexpr int most_rounds = 8;

bool drops_old_tables(Site& site) {
  const flags::FlagSet flags = flags::FlagStore{site.redis}.read();
  const auto flag = flags.find("rebuild_mv_drop_old_tables");
  return flag != flags.end() && flag->second.enabled_for(std::nullopt);
}

/// A timeout, too many queries, no memory or disk, or a killed query: another run may get further.
bool is_passing(const Refused& cause) {
  return std::set{159, 202, 241, 243, 394}.contains(cause.code());
}

}  // namespace

RebuildResult Rebuilder::run(const RebuildOptions& options) {
  std::optional<Plan> first;
  try {
    first = plan(options);
    return advance(*first, options);
  } catch (const Unfit& cause) {
    // A new query that is refused at once has not touched the work that is under way.
    if (first || (state_.work && !options.query)) abandon();
    throw Error{refusal_of(name_, cause)};
  } catch (const RebuildStopped& cause) {
    // Nor does trying a new query say anything about the view as it is.
    const bool is_own_query = !state_.request.query;
    abandon();
    state_.is_held = is_own_query;
    if (is_own_query) record_problem(cause);
    throw;
  } catch (const Refused& cause) {
    const bool is_worth_keeping = is_passing(cause) && state_.work && state_.work->progress() > 0;
    if (first && !is_worth_keeping) abandon();
    throw;
  } catch (const Busy&) {
    sweep();
    throw;
  }
}

Plan Rebuilder::plan(const RebuildOptions& options) {
  RebuildOptions request = options;
  const RebuildOptions& begun = state_.request;
  if (!options.query && begun.query) {
    const std::string stored = Table::read(client(), {"", name_}).select;
    if (state_.replaced_query.value_or(stored) == stored) {
      request.query = begun.query;
    } else {
      note(observer_,
           "the view has changed since a rebuild with a new query began; its own is used");
    }
  }
  if (!options.query) {
    request.allow_history_loss |= begun.allow_history_loss;
    request.accept_differences |= begun.accept_differences;
    request.skip_dependents |= begun.skip_dependents;
    request.assume_no_retries |= begun.assume_no_retries;
  }
  Plan found = Plan::for_rebuild(
      site_, client(),
      {name_, request.query, !request.skip_dependents && !options_.skip_dependents});
  sources_ = found.source_names();
  // The last attempt of a rebuild that ended is a real target now, and must not be inherited.
  if (!state_.is_clean) clean_up();
  state_.request = request;
  state_.replaced_query = request.query ? std::optional{found.stored_query} : std::nullopt;
  state_.problem.reset();
  state_.is_held = false;
  return found;
}

RebuildResult Rebuilder::advance(Plan current, const RebuildOptions& options) {
  std::optional<SteadyTime> deadline;
  if (options.time_budget) deadline = steady_now() + *options.time_budget;
  for (int round = 1;; ++round) {
    try {
      if (is_resumable(current) || cut(current)) {
        sweep();
        if (!fill(current, deadline)) {
          result_.status = RebuildResult::Kind::over_time;
          result_.next_value = state_.work->next_value();
          return result_;
        }
        const std::optional<Reviewed> reviewed = review(current);
        if (reviewed && (is_confirmed_ || swap(current, *reviewed))) {
          finish(current);
          return result_;
        }
      }
    } catch (const Refused& cause) {
      // A migration may have pulled a table from under the statement.
      constexpr int not_supported = 344;
      const bool is_mended = cause.code() == not_supported && apply_patches(current);
      if (!is_mended && current.is_current(client())) throw;
    }
    if (round == most_rounds) {
      abandon();
      throw Error{fmt::format(
          "gave up on {} after {} attempts, because its tables kept being changed other than by "
          "inserts, or inserts kept failing or being retried; {}",
          name_, round, has_swapped_ ? "verify its new target" : "its target is unchanged")};
    }
    note(observer_, "a table or a view changed meanwhile, so a step is redone");
    current = plan(state_.request);
  }
}

bool Rebuilder::is_resumable(const Plan& plan) const {
  if (!state_.work || state_.work->fingerprint != plan.fingerprint) return false;
  std::set<std::string> missing = state_.work->tables();
  for (const Table& table : scratch_.list(client())) missing.erase(table.name.name);
  return missing.empty();
}

void Rebuilder::finish(const Plan& plan) {
  state_ = {.started_at = state_.started_at,
            .finished_at = wall_now(),
            .is_clean = false,
            .attempts = state_.attempts};
  save();
  clean_up();
  for (const std::string& caution : cautions_) note(observer_, caution);
  if (!drops_old_tables(site_)) return;
  for (const Stage& stage : plan.stages) {
    for (const OldTable& old : old_tables(client(), stage.name().name))
      drop_table(client(), old.name);
  }
  result_.old_table.reset();
}

void Rebuilder::sweep() {
  const std::vector<Table> view =
      find_tables(client(), "database = currentDatabase() AND name = " + quote_string(name_));
  const std::string target = view.empty() ? name_ : view[0].target().name;
  const auto drain = [&] {
    // Without a plan, any insert that can reach the target may have met a shadow view.
    const std::vector<TableName> tables =
        sources_.empty() && !view.empty() ? std::vector{view[0].target()} : sources_;
    if (tables.empty()) return;
    Patience{observer_, wait_}.await_statements(client(), inserts_into(client(), tables));
  };
  for (std::string& name :
       scratch_.sweep(client(), state_.work ? state_.work->tables() : std::set<std::string>{},
                      state_.attempts, target, drain)) {
    if (is_old_table_of(name, target)) result_.old_table = std::move(name);
  }
}

void Rebuilder::clean_up() {
  if (std::ranges::count(scratch_.list(client()), "MaterializedView", &Table::engine) > 0) {
    const Patience patience{observer_, wait_};
    scratch_.drop_views(Pause{site_, tenure_, patience, observer_.stop}.client());
  }
  sweep();
  state_ = {.started_at = state_.started_at, .finished_at = state_.finished_at};
  save();
}

void Rebuilder::abandon() {
  state_ = {.finished_at = state_.finished_at, .is_clean = false, .attempts = state_.attempts};
  save();
  clean_up();
}

void Rebuilder::record_problem(const Error& cause) {
  state_.problem = cause.what();
  save();
}

void Rebuilder::save() {
  tenure_.check();
  state_.save(site_.redis, name_);
}

}  // namespace interlock::clickhouse::rebuild
