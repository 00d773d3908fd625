#include <mutex>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "clickhouse/sync/sync.hpp"
#include "clickhouse/sync/sync_status.hpp"
#include "clickhouse/workers.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

struct SyncWorker {
  static constexpr std::string_view name = "ClickHouse::SyncWorker";

  Outcome perform(Context& job, const std::string& sync, std::optional<int> index,
                  std::optional<int> total) const {
    const int worker = index.value_or(0);
    const int workers = total.value_or(1);
    if (worker < 0 || worker >= workers) throw ArgumentError{"the index must be below the total"};
    const SteadyTime deadline = steady_now() + sync_named(site.options, sync).time_budget;
    bool is_paused = false;
    const auto should_stop = [&](std::int64_t /*rows*/) {
      job.throw_if_stopped();
      is_paused = site.is_paused();
      return is_paused || steady_now() >= deadline;
    };
    const SyncResult result = run_sync(
        site, sync, worker, workers, should_stop,
        {.note = [&](std::string_view message) { job.log(message); }, .stop = job.stop_token()});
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
    const int workers = total.value_or(workers_of(sync_named(site.options, sync)));
    for (int worker = 0; worker < workers; ++worker) {
      job.client().enqueue(make_job(SyncWorker::name, sync, worker, workers).apply(sync_options));
    }
  }

  Site& site;
  const WorkerOptions& sync_options;
};

/// A sync that has never caught up counts as behind since `watched_since`.
std::vector<Sample> sync_samples(Site& site, SteadyTime watched_since) {
  std::vector<Sample> samples;
  for (const auto& entry : site.options.syncs) {
    const SyncStatus status = sync_status(site, entry.first, Effort::quick);
    const auto add = [&](std::string_view name, const char* help, auto value) {
      samples.push_back({fmt::format("interlock_clickhouse_sync_{}", name),
                         help,
                         {{"sync", status.name}},
                         static_cast<double>(value)});
    };
    add("lag_seconds", "No change that a sync has yet to send is older than this.",
        to_seconds(status.lag.value_or(steady_now() - watched_since)));
    add("rejected_rows", "Rows that a sync has set aside.", status.rejected_rows);
    add("open_batches", "Batches that are not known to have landed.", status.open_batches);
    add("failing", "1 if a sync's last run failed, or its state cannot be read.",
        status.is_failing);
  }
  return samples;
}

}  // namespace

void add_sync_workers(Workers& workers, const Options& options,
                      const std::shared_ptr<Started>& started) {
  if (options.syncs.empty()) return;
  const WorkerOptions common = periodic(options);
  // The file can change them until the first server starts.
  const auto writer = std::make_shared<WorkerOptions>(common);
  writer->writes_to_clickhouse = true;
  workers.on_start([writer, once = std::make_shared<std::once_flag>()](Workers& own, const auto&) {
    const WorkerDefinition* sync = own.find(SyncWorker::name);
    if (sync == nullptr) return;
    if (!sync->options.writes_to_clickhouse) {
      throw ConfigError{fmt::format("{} needs writes_to_clickhouse", SyncWorker::name)};
    }
    std::call_once(*once, [&] { *writer = sync->options; });
  });

  add_worker<SyncWorker>(workers, *writer, [started] { return SyncWorker{started->site()}; });
  add_worker<SyncCronWorker>(
      workers, common, [started, writer] { return SyncCronWorker{started->site(), *writer}; });
  workers.add_metrics(
      [started, since = steady_now()] { return sync_samples(started->site(), since); });
  for (const auto& [name, sync] : options.syncs) {
    workers.add_cron(
        {"clickhouse_sync_" + name, sync.cron, make_job(SyncCronWorker::name, name).apply(common)});
  }
}

}  // namespace interlock::clickhouse
