#include "clickhouse/workers.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "clickhouse/writers_redis.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {
namespace {

/// Registers first and checks second. It runs after the limits and deduplication, so a job that
/// waits for those holds up no migration.
std::optional<Outcome> register_writer(Site& site, Context& job) {
  try {
    const auto& registration = job.attach<Registry::Registration>(
        site.registry, Registry::Writer{fmt::format("{}:{}", job.queue(), job.jid()),
                                        std::string{job.class_name()}, [&] { job.interrupt(); }});
    if (site.is_paused()) return Outcome::park(clickhouse_pause_strategy);
    job.attach<std::shared_ptr<const Permit>>(registration.permit());
    job.environment()["CLICKHOUSE_QUERY_ID_PREFIX"] = registration.permit()->query_id_prefix;
    return std::nullopt;
  } catch (const Error& cause) {
    job.log(fmt::format("cannot tell whether ClickHouse is being migrated: {}", cause.what()),
            LogLevel::warn);
    return Outcome::park(clickhouse_pause_strategy);
  }
}

/// Keeps this server's Redis on record in ClickHouse. It sends nothing there while Redis keeps its
/// id, so that an idle service can sleep.
class RedisAnnouncer {
 public:
  explicit RedisAnnouncer(std::shared_ptr<Site> site) : site_{std::move(site)} {}

  Duration operator()(const TaskContext& task) {
    const std::string id = site_->redis_id();
    if (id == recorded_id_) return std::chrono::seconds{1};
    const ThreadPermit permit{
        std::make_shared<const Permit>(Permit{"interlock-", [stop = task.stop] {
                                                if (stop.stop_requested())
                                                  throw Interrupted{"the server is stopping"};
                                              }})};
    try {
      // This brings back the mark for writers that have no URL of their own.
      if (!recorded_id_.empty()) site_->half_applied();
      record_writers_redis(*site_, recorded_id_);
    } catch (const Unavailable& outage) {
      // A task that throws makes the server unready, though its other jobs need no ClickHouse.
      return std::min<Duration>(put_off(task, outage), std::chrono::seconds{1});
    } catch (const Refused& refusal) {
      return put_off(task, refusal);
    } catch (const ConfigError& refusal) {
      return put_off(task, refusal);
    }
    recorded_id_ = id;
    return std::chrono::seconds{1};
  }

 private:
  Duration put_off(const TaskContext& task, const Error& refusal) {
    if (!std::exchange(has_warned_, true)) {
      task.log(fmt::format("cannot record this Redis in ClickHouse, so a migration that is given "
                           "another one may not be refused: {}",
                           refusal.what()),
               LogLevel::warn);
    }
    return site_->options.lease_ttl;
  }

  std::shared_ptr<Site> site_;
  std::string recorded_id_;
  bool has_warned_ = false;
};

void protect_writers(Workers& workers, const std::shared_ptr<Site>& site) {
  const Names writers = writers_among(workers);
  if (writers.empty()) return;
  if (!site->options.url.empty()) {
    workers.add_task({"record this Redis in ClickHouse", RedisAnnouncer{site}});
  }
  workers.add_pause_strategy(clickhouse_pause_strategy,
                             [site](const Flags&) { return site->keeps_writers_parked(); });
  workers.before_run([site, writers](Context& job) {
    return writers.contains(job.class_name()) ? register_writer(*site, job) : std::nullopt;
  });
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
    started->set(site);
  });

  add_sync_workers(workers, options, started);
  add_rebuild_worker(workers, options, started);
}

}  // namespace interlock::clickhouse
