// A rebuild's steps. rebuilder_pauses.cpp has what surrounds them.

#include "clickhouse/rebuild/rebuilder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/rebuild/progress_reporter.hpp"
#include "flags/flag_store.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::int64_t most_pieces = 1000;

bool drops_old_tables(Site& site) {
  const flags::FlagSet flags = flags::FlagStore{site.redis}.read();
  const auto flag = flags.find("rebuild_mv_drop_old_tables");
  return flag != flags.end() && flag->second.enabled_for(std::nullopt);
}

}  // namespace

RebuildResult Rebuilder::run(const RebuildOptions& options) {
  std::optional<SteadyTime> deadline;
  if (options.time_budget) deadline = steady_now() + *options.time_budget;
  for (int attempt = 1;; ++attempt) {
    const View view = inspect(options);
    try {
      if (is_resumable(view) || cut(view, options)) {
        sweep();
        if (!backfill(view, deadline)) {
          return {RebuildResult::Kind::over_time, state_.next_value(), {}, longest_pause_};
        }
        if (swap(view)) return {RebuildResult::Kind::finished, {}, clean_up(), longest_pause_};
      }
    } catch (const Refused&) {
      // A migration may have pulled a table from under the statement.
      if (view.read_fingerprint(client()) == view.fingerprint) throw;
    }
    if (attempt == most_attempts) {
      if (!is_resumable(view)) abandon();
      give_up(view.source.name.text());
    }
    note(observer_, "the source or the view changed meanwhile, so a step is redone");
  }
}

View Rebuilder::inspect(const RebuildOptions& options) {
  if (!options.query && state_.query) {
    View view = View::inspect(client(), name_, site_.options, state_.query);
    if (is_resumable(view)) return view;
    note(observer_, "the rebuild with a changed query cannot go on; the view's own query is used");
    state_.query.reset();
  }
  View view = View::inspect(client(), name_, site_.options, options.query);
  const std::optional<std::string> loss = view.source_loss();
  if (loss && !(options.allow_ttl || options_.allow_ttl || state_.allow_ttl)) {
    throw Error{fmt::format(
        "{} was not rebuilt: its source {} {}, so {} may hold rows that a rebuild would "
        "lose. To accept that, pass --allow-ttl or set allow_ttl on the view",
        name_, view.source.name.text(), *loss, view.target.name.text())};
  }
  return view;
}

bool Rebuilder::is_resumable(const View& view) const {
  if (!state_.has_cut() || state_.fingerprint != view.fingerprint) return false;
  std::set<std::string> missing = state_.tables();
  for (const Table& table : scratch_.list(client())) missing.erase(table.name.name);
  return missing.empty();
}

bool Rebuilder::cut(const View& view, const RebuildOptions& options) {
  SplitKey::of(client(), view, options_);  // An unfit key is refused before anything changes.
  // The last attempt of a rebuild that ended is a real target now, and must not be inherited.
  if (!state_.is_clean) clean_up();
  RebuildState next{.started_at = wall_now(),
                    .query = options.query ? options.query : state_.query,
                    .allow_ttl = options.allow_ttl || state_.allow_ttl,
                    .attempts = state_.attempts,
                    .fingerprint = view.fingerprint};
  // Merges would change the snapshot's rows between one range and the next.
  next.snapshot = scratch_.create(client(), "snapshot", view.source,
                                  "max_bytes_to_merge_at_max_space_in_pool = 0");
  next.delta = scratch_.create(client(), "delta", view.target);
  next.shadow = scratch_.new_name("shadow");
  const auto split_source = [&](const Client& paused, const std::function<void()>& drain) {
    scratch_.drop_views(paused);
    paused.execute({fmt::format("CREATE MATERIALIZED VIEW {} TO {} AS {}", next.shadow, next.delta,
                                view.query.sql())});
    drain();
    link(paused, next.snapshot, view.source.name);
  };
  return undisturbed(view, split_source, [&](const Client& paused) {
    const TableName shadow{view.view.name.database, next.shadow};
    if (std::ranges::count(Table::read(paused, view.source.name).views, shadow) == 0) {
      scratch_.drop_views(paused);
      throw Error{fmt::format("the query must select from {} before any other table",
                              view.source.name.text())};
    }
    state_ = next;
    save();
  });
}

bool Rebuilder::backfill(const View& view, std::optional<SteadyTime> deadline) {
  const SplitKey key = SplitKey::of(client(), view, options_);
  const std::int64_t rows =
      client().select({"SELECT count() FROM " + state_.snapshot})[0].integer(0);
  if (!state_.bounds || state_.key != key.expression) {
    const std::int64_t count = std::min((rows - 1) / options_.batch_size + 1, most_pieces);
    state_.key = key.expression;
    state_.bounds =
        key.bounds(client(), state_.snapshot, count, rows / std::max<std::int64_t>(count, 1));
    state_.pieces.clear();
  }
  const std::int64_t share = rows / (std::ssize(*state_.bounds) + 1);
  while (!state_.is_backfilled()) {
    // Equal blocks of the result are not repeats of each other.
    std::string piece =
        scratch_.create(client(), "piece", view.target, "non_replicated_deduplication_window = 0");
    const ProgressReporter reporter{
        client(), observer_, query_id_prefix_, share * std::ssize(state_.pieces), share, rows};
    client().execute(
        view.fill(piece, state_.snapshot, key.range(*state_.bounds, state_.pieces.size())));
    state_.pieces.push_back(std::move(piece));
    save();
    if (!state_.is_backfilled() && deadline && steady_now() >= *deadline) return false;
  }
  if (observer_.progress) observer_.progress(rows, rows);
  return true;
}

bool Rebuilder::swap(const View& view) {
  const std::string next = scratch_.create_successor(client(), view.target);
  for (const std::string& piece : state_.pieces) link(client(), next, {"", piece});
  state_.attempts.push_back(Table::read(client(), {"", next}).uuid);
  save();

  bool has_shadow = true;
  // The view stays in place throughout: it finds its target by name.
  const auto exchange = [&](const Client& paused, const std::function<void()>& drain) {
    has_shadow = paused.select({"EXISTS TABLE " + state_.shadow})[0].integer(0) == 1;
    if (!has_shadow) return;
    drain();
    link(paused, next, {"", state_.delta});
    paused.execute({fmt::format("EXCHANGE TABLES {} AND {}", next, view.target.name.sql())});
    if (state_.query) {
      paused.execute(
          {fmt::format("ALTER TABLE {} MODIFY QUERY {}", view.view.name.sql(), view.query.sql())});
    }
    drain();
  };
  const auto finish = [&](const Client& paused) {
    if (!has_shadow) return;
    state_ = {.started_at = state_.started_at,
              .finished_at = wall_now(),
              .is_clean = false,
              .attempts = state_.attempts};
    save();
    scratch_.drop_views(paused);
  };
  return undisturbed(view, exchange, finish) && has_shadow;
}

std::vector<std::string> Rebuilder::sweep() {
  std::set<std::string> keep = state_.tables();
  for (const Table& table : scratch_.list(client())) {
    if (table.engine == "MaterializedView") keep.insert(table.target().name);
  }
  const std::vector<Table> view =
      find_tables(client(), "database = currentDatabase() AND name = " + quote_string(name_));
  const std::string target = view.empty() ? name_ : view[0].target().name;
  for (std::string& name : scratch_.sweep(client(), target, keep, state_.attempts)) {
    old_table_ = std::move(name);
  }
  std::vector<std::string> names;
  for (Status::Table& table : old_tables(client(), target)) names.push_back(std::move(table.name));
  return names;
}

std::optional<std::string> Rebuilder::clean_up() {
  if (std::ranges::count(scratch_.list(client()), "MaterializedView", &Table::engine) > 0) {
    const Patience patience{observer_, wait_};
    scratch_.drop_views(Pause{site_, tenure_, patience, observer_.stop}.client());
  }
  const std::vector<std::string> old = sweep();
  if (state_.finished_at && drops_old_tables(site_)) {
    for (const std::string& name : old) drop_table(client(), name);
    old_table_.reset();
  }
  state_ = {.started_at = state_.started_at, .finished_at = state_.finished_at};
  save();
  return old_table_;
}

void Rebuilder::abandon() {
  if (!state_.finished_at) state_ = {.is_clean = false, .attempts = state_.attempts};
  save();
  clean_up();
}

}  // namespace interlock::clickhouse
