// Cutting the sources in two, and running the queries over what they held at the cut.

#include <algorithm>

#include "clickhouse/rebuild/ambiguity.hpp"
#include "clickhouse/rebuild/progress_reporter.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/rebuild/split_key.hpp"
#include "clickhouse/rebuild/unfit.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

constexpr std::int64_t most_pieces = 1000;

void create_view(const Client& client, const std::string& name, const std::string& target,
                 const std::string& select) {
  // A live view may return columns that its target ignores or declares MATERIALIZED.
  client.execute({fmt::format("CREATE MATERIALIZED VIEW {} TO {} AS {}", name, target, select),
                  {},
                  {{"allow_materialized_view_with_bad_select", "1"}}});
}

}  // namespace

std::vector<std::string> Rebuilder::attach_views(const Client& paused, const Plan& plan,
                                                 const Tables& targets) const {
  std::vector<std::string> names;
  for (const Stage& stage : plan.stages) {
    for (const View& view : stage.views) {
      const auto upstream = targets.find(view.source.table.name.text());
      create_view(paused, names.emplace_back(scratch_.new_name("shadow")),
                  targets.at(stage.name().text()),
                  upstream == targets.end() ? view.query.sql() : view.query.over(upstream->second));
    }
  }
  return names;
}

bool Rebuilder::cut(const Plan& plan) {
  if (state_.work) {
    state_.work.reset();
    save();
  }
  await_mutations(plan);
  return persist(plan, [&] {
    Work work{plan.fingerprint};
    for (const Layout& source : plan.sources) {
      const std::string name = source.table.name.text();
      work.snapshots[name] = scratch_.create(client(), "snapshot", source.table, without_merges);
      work.tails[name] = scratch_.create(client(), "tail", source.table);
    }
    for (const Stage& stage : plan.stages) {
      work.deltas[stage.name().text()] = scratch_.create(client(), "delta", stage.target.table);
    }
    return during_pause(plan, [&](const Paused& paused) {
      work.shadows = attach_views(paused.client, plan, work.deltas);
      for (const Layout& source : plan.sources) {
        create_view(paused.client, work.shadows.emplace_back(scratch_.new_name("shadow")),
                    work.tails.at(source.table.name.text()),
                    fmt::format("SELECT {} FROM {}", quote_names(source.stored_columns()),
                                source.table.name.sql()));
      }
      paused.drain();
      for (const TableName& source : plan.source_names()) {
        link(paused.client, work.snapshots.at(source.text()), source);
      }
      if (!paused.is_quiet()) return Ending::disturbed;
      state_.started_at = wall_now();
      state_.work = work;
      save();
      return Ending::done;
    });
  });
}

bool Rebuilder::fill(const Plan& plan, std::optional<SteadyTime> deadline) {
  Tables inputs = state_.work->snapshots;
  const SourceOf source_of = [&](const View& view) {
    const TableName& source = view.source.table.name;
    if (!inputs.contains(source.text())) {
      const Stage& upstream = *std::ranges::find(plan.stages, source, &Stage::name);
      inputs[source.text()] =
          scratch_.create(client(), "input", upstream.target.table, without_merges);
      link_pieces(upstream, inputs[source.text()]);
    }
    return inputs[source.text()];
  };
  const auto& fills = state_.work->fills;
  bool has_worked = false;
  for (const Stage& stage : plan.stages) {
    for (const View& view : stage.views) {
      const auto begun = fills.find(view.name.text());
      if (begun != fills.end() && begun->second.is_done()) continue;
      if (has_worked && deadline && steady_now() >= *deadline) return false;
      try {
        if (begun == fills.end() && &view == &stage.views.front()) {
          check_ambiguity(client(), stage, source_of);
        }
      } catch (const Unfit& cause) {
        throw RebuildStopped{refusal_of(name_, cause)};
      }
      if (!fill(view, source_of(view), deadline)) return false;
      has_worked = true;
    }
  }
  return true;
}

bool Rebuilder::fill(const View& view, const std::string& from,
                     std::optional<SteadyTime> deadline) {
  const ViewOptions options =
      options_of(site_.options, view.name.name, {.batch_size = options_.batch_size});
  const SplitKey key = SplitKey::of(client(), view.source, options.key);
  const std::int64_t rows = client().select({"SELECT count() FROM " + from})[0].integer(0);
  Fill& own = state_.work->fills[view.name.text()];
  if (own.key != key.expression) {
    const std::int64_t count =
        std::clamp<std::int64_t>((rows - 1) / options.batch_size + 1, 1, most_pieces);
    own = {key.expression, key.bounds(client(), from, count, rows / count)};
  }
  const std::int64_t share = rows / (std::ssize(own.bounds) + 1);
  // Equal blocks of the result are no repeats, and a TTL must wait until later stages have read.
  std::string settings = "non_replicated_deduplication_window = 0";
  if (!view.target.expiries.empty()) settings += fmt::format(", {}", without_merges);
  while (!own.is_done()) {
    std::string piece = scratch_.create(client(), "piece", view.target.table, settings);
    const ProgressReporter reporter{
        client(), observer_, query_id_prefix_, share * std::ssize(own.pieces), share, rows};
    client().execute(view.fill(piece, view.select(from, key.range(own.bounds, own.pieces.size()))));
    own.pieces.push_back(std::move(piece));
    save();
    if (!own.is_done() && deadline && steady_now() >= *deadline) return false;
  }
  if (observer_.progress) observer_.progress(rows, rows);
  return true;
}

void Rebuilder::link_pieces(const Stage& stage, const std::string& into) const {
  for (const View& view : stage.views) {
    for (const std::string& piece : state_.work->fills.at(view.name.text()).pieces) {
      link(client(), into, {"", piece});
    }
  }
}

}  // namespace interlock::clickhouse::rebuild
