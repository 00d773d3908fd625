#include "clickhouse/workers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "clickhouse/rebuild/rebuilder.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono_literals;

/// Registers first and checks second. It runs after the limits and deduplication, so a job that
/// waits for those holds up no migration.
Outcome run_as_writer(Site& site, Context& job, const std::function<Outcome()>& next) {
  std::optional<Registry::Registration> registration;
  try {
    registration.emplace(site.registry,
                         Registry::Writer{fmt::format("{}:{}", job.queue(), job.jid()),
                                          std::string{job.class_name()}, [&] { job.interrupt(); }});
    if (site.is_paused()) return Outcome::park(clickhouse_pause_strategy);
  } catch (const Error& cause) {
    job.log(fmt::format("cannot tell whether ClickHouse is being migrated: {}", cause.what()),
            LogLevel::warn);
    return Outcome::park(clickhouse_pause_strategy);
  }
  job.environment()["CLICKHOUSE_QUERY_ID_PREFIX"] = registration->permit().query_id_prefix;
  return next();
}

void protect_writers(Workers& workers, const std::shared_ptr<Site>& site) {
  const Names writers = writers_among(workers);
  if (writers.empty()) return;
  workers.add_pause_strategy(clickhouse_pause_strategy,
                             [site](const Flags&) { return site->is_paused(); });
  workers.use([site, writers](Context& job, const std::function<Outcome()>& next) {
    return writers.contains(job.class_name()) ? run_as_writer(*site, job, next) : next();
  });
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
      job.log(fmt::format("view={} {}", view, advance(job, view, options)));
    }
    return Outcome::done();
  }

  std::string advance(Context& job, const std::string& view, const ViewOptions& options) const {
    const auto is_resting = [&](const RebuildState& state) {
      return state.finished_at &&
             wall_now() - *state.finished_at < options.every.value_or(std::chrono::weeks{1});
    };
    if (!job.flags().enabled("rebuild_" + view, options.every.has_value()))
      return "status=disabled";
    const RebuildState known = RebuildState::load(site.redis, view);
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
      const RebuildResult result = rebuilder.run({.time_budget = options.time_budget});
      if (result.status == RebuildResult::Kind::finished) return "status=finished";
      return "status=over_time next_value=" + result.next_value.value_or("");
    } catch (const ViewBusy&) {
      return "status=busy";
    }
  }

  Site& site;
};

}  // namespace

void install(Workers& workers, const Options& options) {
  check_options(options);
  const auto started = std::make_shared<Started>();
  workers.on_start([options, started](Workers& own, const ServerOptions& server) {
    const bool has_work = !options.syncs.empty() || !options.views.empty();
    if (!has_work && writers_among(own).empty()) return;
    const auto site = std::make_shared<Site>(options, server.redis_url, server.leases);
    if (has_work) site->clickhouse();
    if (!options.syncs.empty() && options.database_url.empty()) site->postgres();
    protect_writers(own, site);
    started->set(site);
  });

  add_sync_workers(workers, options, started);
  const WorkerOptions common = periodic(options);
  if (!options.views.empty()) {
    add_worker<RebuildWorker>(workers, common,
                              [started] { return RebuildWorker{started->site()}; });
  }
  for (const auto& [name, view] : options.views) {
    workers.add_cron({"clickhouse_rebuild_" + name, "*/10 * * * *",
                      make_job(RebuildWorker::name, name).apply(common)});
  }
}

}  // namespace interlock::clickhouse
