// The protection of writers, and the workers that sync and rebuild.

#include <algorithm>
#include <mutex>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/sync/sync.hpp"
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

struct SyncWorker {
  static constexpr std::string_view name = "ClickHouse::SyncWorker";

  Outcome perform(Context& job, const std::string& sync, std::optional<int> index,
                  std::optional<int> total) const {
    const int worker = index.value_or(0);
    const int workers = total.value_or(1);
    if (worker < 0 || worker >= workers) throw ArgumentError{"the index must be below the total"};
    const SteadyTime deadline = steady_now() + sync_named(site.options, sync).time_budget;
    bool is_paused = false;
    const SyncResult result = run_sync(site, sync, worker, workers, [&](std::int64_t /*rows*/) {
      job.throw_if_stopped();
      is_paused = site.is_paused();
      return is_paused || steady_now() >= deadline;
    });
    job.log(
        fmt::format("records_inserted={} records_rejected={} reached_end_of_table={}",
                    result.records_inserted, result.records_rejected, result.reached_end_of_table),
        result.records_rejected > 0 ? LogLevel::warn : LogLevel::info);
    return is_paused ? Outcome::park(clickhouse_pause_strategy) : Outcome::done();
  }

  Site& site;
};

struct SyncCronWorker {
  static constexpr std::string_view name = "ClickHouse::SyncCronWorker";

  void perform(Context& job, const std::string& sync, std::optional<int> total) const {
    const int workers = total.value_or(sync_named(site.options, sync).workers);
    for (int worker = 0; worker < workers; ++worker) {
      job.client().enqueue(make_job(SyncWorker::name, sync, worker, workers).apply(sync_options));
    }
  }

  Site& site;
  const WorkerOptions& sync_options;
};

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

/// What the workers get from the server that runs them, which starts after they are added.
class Started {
 public:
  void set(std::shared_ptr<Site> site, const Workers& workers) {
    const std::lock_guard lock{mutex_};
    const WorkerDefinition* sync = workers.find(SyncWorker::name);
    if (sync != nullptr && !sync->options.writes_to_clickhouse) {
      throw ConfigError{fmt::format("{} needs writes_to_clickhouse", SyncWorker::name)};
    }
    // Servers that share their workers share their Redis, so the first one's serves them all.
    if (site_) return;
    site_ = std::move(site);
    if (sync != nullptr) sync_options = sync->options;
  }

  Site& site() {
    const std::lock_guard lock{mutex_};
    if (!site_) throw ConfigError{"this worker needs a server; elsewhere, use Warehouse"};
    return *site_;
  }

  WorkerOptions sync_options;

 private:
  std::mutex mutex_;
  std::shared_ptr<Site> site_;
};

/// The next tick follows soon, so a run is neither retried nor enqueued beside an equal one.
WorkerOptions periodic(const Options& options) {
  return {.queue = options.queue,
          .retry = false,
          .idempotent = true,
          .deduplication = {.strategy = Deduplication::Strategy::until_executed},
          .loggable_arguments = {0}};
}

template <Worker W, class Factory>
void add(Workers& workers, const WorkerOptions& options, const Factory& make) {
  workers.add({std::string{W::name}, options,
               [make](Context& job) { return detail::SignatureOf<W>::perform(make, job); }});
}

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
    started->set(site, own);
  });

  const WorkerOptions common = periodic(options);
  if (!options.syncs.empty()) {
    WorkerOptions writer = common;
    writer.writes_to_clickhouse = true;
    add<SyncWorker>(workers, writer, [started] { return SyncWorker{started->site()}; });
    add<SyncCronWorker>(workers, common, [started] {
      return SyncCronWorker{started->site(), started->sync_options};
    });
  }
  for (const auto& [name, sync] : options.syncs) {
    workers.add_cron(
        {"clickhouse_sync_" + name, sync.cron, make_job(SyncCronWorker::name, name).apply(common)});
  }
  if (!options.views.empty()) {
    add<RebuildWorker>(workers, common, [started] { return RebuildWorker{started->site()}; });
  }
  for (const auto& [name, view] : options.views) {
    workers.add_cron({"clickhouse_rebuild_" + name, "*/10 * * * *",
                      make_job(RebuildWorker::name, name).apply(common)});
  }
}

}  // namespace interlock::clickhouse
