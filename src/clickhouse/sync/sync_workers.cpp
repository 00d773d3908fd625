#include <mutex>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "clickhouse/sync/sync.hpp"
#include "clickhouse/workers.hpp"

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
  for (const auto& [name, sync] : options.syncs) {
    workers.add_cron(
        {"clickhouse_sync_" + name, sync.cron, make_job(SyncCronWorker::name, name).apply(common)});
  }
}

}  // namespace interlock::clickhouse
