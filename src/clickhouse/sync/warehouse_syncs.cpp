#include <future>
#include <mutex>

#include <fmt/format.h>

#include "clickhouse/pause.hpp"
#include "clickhouse/sync/sync.hpp"
#include "support/host.hpp"
#include "support/random.hpp"

namespace interlock::clickhouse {
namespace {

/// Runs `work` as a registered writer, once no pause is in the way.
SyncResult as_writer(Site& site, const std::string& sync, const Observer& observer,
                     const std::function<SyncResult()>& work) {
  for (;;) {
    Patience{observer, site.options.wait}.await([&]() -> std::vector<std::string> {
      if (const auto why = site.explain_pause()) return {"the end of a pause: " + *why};
      return {};
    });
    const Registry::Registration registration{
        site.registry,
        {"direct:" + random_hex(12), fmt::format("the sync {} on {}", sync, host_name())}};
    if (!site.is_paused()) return work();
  }
}

}  // namespace

SyncResult Warehouse::sync(const std::string& name, const Observer& observer) const {
  const int workers = sync_named(site_->options, name).workers;
  const std::int64_t pending = observer.progress ? sync_status(*site_, name).pending_events : 0;
  std::mutex mutex;
  std::int64_t done = 0;
  const auto should_stop = [&](std::int64_t rows) {
    if (const std::lock_guard lock{mutex}; observer.progress) {
      done += rows;
      observer.progress(done, std::max(done, pending));
    }
    return observer.stop.stop_requested() || site_->is_paused();
  };
  const auto finish_share = [&](int worker) {
    const Observer quiet{.stop = observer.stop};
    SyncResult total;
    while (!total.reached_end_of_table) {
      if (observer.stop.stop_requested()) throw Interrupted{"the sync was stopped"};
      const SyncResult part = as_writer(*site_, name, worker == 0 ? observer : quiet, [&] {
        return run_sync(*site_, name, worker, workers, should_stop);
      });
      total += part;
      total.reached_end_of_table = part.reached_end_of_table;
    }
    return total;
  };
  std::vector<std::future<SyncResult>> others;
  for (int worker = 1; worker < workers; ++worker) {
    others.push_back(std::async(std::launch::async, finish_share, worker));
  }
  SyncResult total = finish_share(0);
  for (std::future<SyncResult>& other : others) total += other.get();
  return total;
}

SyncResult Warehouse::retry_rejected(const std::string& name, const Observer& observer) const {
  return as_writer(*site_, name, observer, [&] { return retry_rejected_rows(*site_, name); });
}

}  // namespace interlock::clickhouse
