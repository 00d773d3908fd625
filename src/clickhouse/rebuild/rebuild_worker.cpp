// The cron worker that advances the configured views.

#include <algorithm>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "clickhouse/rebuild/losses.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/workers.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono_literals;
using rebuild::Rebuilder;
using rebuild::RebuildState;

std::string stopped(std::string_view problem) {
  return fmt::format("status=stopped: {}", problem);
}

std::string run(Rebuilder& rebuilder, Context& job, const ViewOptions& options) {
  try {
    const RebuildResult result = rebuilder.run({.time_budget = options.time_budget});
    for (const TableDifferences& each : result.differences) job.log(rebuild::describe(each));
    if (result.status == RebuildResult::Kind::finished) return "status=finished";
    return "status=over_time next_value=" + result.next_value.value_or("");
  } catch (const RebuildStopped& cause) {
    for (const TableDifferences& each : cause.differences()) job.log(rebuild::describe(each));
    return stopped(cause.what());
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& cause) {
    // The next tick tries again.
    rebuilder.record_problem(cause);
    throw;
  }
}

std::vector<Sample> samples(Site& site) {
  std::vector<Sample> all;
  all.reserve(site.options.views.size());
  for (const auto& [view, options] : site.options.views) {
    all.push_back({"interlock_clickhouse_rebuild_stopped",
                   "Whether the view's last rebuild was stopped, refused or failed.",
                   {{"view", view}},
                   RebuildState::load(site.redis, view).problem ? 1.0 : 0.0});
  }
  return all;
}

struct RebuildWorker {
  static constexpr std::string_view name = "ClickHouse::RebuildMaterializedViewCronWorker";

  /// Without an argument, every configured view.
  Outcome perform(Context& job, const std::optional<std::string>& only) const {
    if (only && !site.options.views.contains(*only)) {
      throw ConfigError{fmt::format("there is no view {} under clickhouse.views", *only)};
    }
    for (const auto& [view, options] : site.options.views) {
      if (only && view != *only) continue;
      const std::string status = advance(job, view, options);
      job.log(fmt::format("view={} {}", view, status),
              status.starts_with("status=stopped") ? LogLevel::warn : LogLevel::info);
    }
    return Outcome::done();
  }

  std::string advance(Context& job, const std::string& view, const ViewOptions& options) const {
    const auto is_resting = [&](const RebuildState& state) {
      return !state.work && state.finished_at &&
             wall_now() - *state.finished_at < options.every.value_or(std::chrono::weeks{1});
    };
    if (!job.flags().enabled("rebuild_" + view, options.every.has_value()))
      return "status=disabled";
    const RebuildState known = RebuildState::load(site.redis, view);
    if (known.is_held) return stopped(known.problem.value_or(""));
    if (is_resting(known) && known.is_clean) return "status=resting";

    const Observer observer{.note = [&](std::string_view message) { job.log(message); },
                            .stop = job.stop_token()};
    try {
      // It comes back in ten minutes, so it does not keep writers parked behind a long one.
      Rebuilder rebuilder{site, view, observer, std::min<Duration>(site.options.wait, 1min)};
      if (is_resting(rebuilder.state())) {
        rebuilder.clean_up();
        return "status=resting";
      }
      return run(rebuilder, job, options);
    } catch (const rebuild::ViewBusy&) {
      return "status=busy";
    }
  }

  Site& site;
};

}  // namespace

void add_rebuild_worker(Workers& workers, const Options& options,
                        const std::shared_ptr<Started>& started) {
  const WorkerOptions common = periodic(options);
  if (!options.views.empty()) {
    add_worker<RebuildWorker>(workers, common,
                              [started] { return RebuildWorker{started->site()}; });
    workers.add_metrics([started] { return samples(started->site()); });
  }
  for (const auto& [name, view] : options.views) {
    workers.add_cron({"clickhouse_rebuild_" + name, "*/10 * * * *",
                      make_job(RebuildWorker::name, name).apply(common)});
  }
}

}  // namespace interlock::clickhouse
