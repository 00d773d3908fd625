#pragma once

// What the workers that sync and rebuild have in common.

#include <memory>
#include <mutex>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// What the workers get from the server that runs them, which starts after they are added.
class Started {
 public:
  /// Servers that share their workers share their Redis, so the first one's serves them all.
  void set(std::shared_ptr<Site> site) {
    const std::lock_guard lock{mutex_};
    if (!site_) site_ = std::move(site);
  }

  Site& site() {
    const std::lock_guard lock{mutex_};
    if (!site_) throw ConfigError{"this worker needs a server; elsewhere, use Warehouse"};
    return *site_;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<Site> site_;
};

/// The next tick follows soon, so a run is neither retried nor enqueued beside an equal one.
inline WorkerOptions periodic(const Options& options) {
  return {.queue = options.queue,
          .retry = false,
          .idempotent = true,
          .deduplication = {.strategy = Deduplication::Strategy::until_executed},
          .loggable_arguments = {0}};
}

template <Worker W, class Factory>
void add_worker(Workers& workers, const WorkerOptions& options, const Factory& make) {
  workers.add({std::string{W::name}, options,
               [make](Context& job) { return detail::SignatureOf<W>::perform(make, job); }});
}

void add_sync_workers(Workers& workers, const Options& options,
                      const std::shared_ptr<Started>& started);
void add_rebuild_worker(Workers& workers, const Options& options,
                        const std::shared_ptr<Started>& started);

}  // namespace interlock::clickhouse
