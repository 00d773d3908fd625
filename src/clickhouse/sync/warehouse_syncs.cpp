#include <future>
#include <mutex>

#include <fmt/format.h>

#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/pause.hpp"
#include "clickhouse/sync/event_sync.hpp"
#include "clickhouse/sync/sync_status.hpp"
#include "support/host.hpp"
#include "support/random.hpp"

namespace interlock::clickhouse {
namespace {

/// Runs `work` as a registered writer, once no pause is in the way.
template <class Work>
auto as_writer(Site& site, const std::string& sync, const Observer& observer, const Work& work) {
  for (;;) {
    Patience{observer, site.options.wait}.await([&]() -> std::vector<std::string> {
      if (const auto why = site.explain_pause()) return {"the end of a pause: " + *why};
      return {};
    });
    const Registry::Registration registration{
        site.registry,
        {"direct:" + random_hex(12), fmt::format("the sync {} on {}", sync, host_name())}};
    const ThreadPermit permit{registration.permit()};
    if (!site.is_paused()) return work();
  }
}

void require_mirror(const Site& site, const std::string& name) {
  if (!sync_named(site.options, name).mirror.empty()) return;
  throw ConfigError{fmt::format("the sync {} has no `mirror`, and this is for mirrors", name)};
}

std::int64_t rows_to_send(Site& site, const std::string& name) {
  const SyncStatus status = sync_status(site, name);
  return status.pending_events + status.rows_to_copy.value_or(0);
}

}  // namespace

SyncResult Warehouse::sync(const std::string& name, const Observer& observer) const {
  const int workers = workers_of(sync_named(site_->options, name));
  const std::int64_t pending = observer.progress ? rows_to_send(*site_, name) : 0;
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
        return run_sync(*site_, name, worker, workers, should_stop, observer);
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
  if (sync_named(site_->options, name).mirror.empty()) {
    return as_writer(*site_, name, observer,
                     [&] { return EventSync{*site_, name}.retry_rejected(); });
  }
  requeue_rejected_keys(*site_, name);
  return sync(name, observer);
}

SyncResult Warehouse::assume_batch(const std::string& name, BatchOutcome outcome,
                                   const Observer& observer) const {
  if (!sync_named(site_->options, name).mirror.empty()) {
    throw Error{"a mirror has no open batches, so there is nothing to assume"};
  }
  EventSync{*site_, name}.assume(outcome);
  return sync(name, observer);
}

SyncResult Warehouse::install_mirror(const std::string& name, const Observer& observer) const {
  require_mirror(*site_, name);
  as_writer(*site_, name, observer, [&] { set_up_mirror(*site_, name, observer); });
  return sync(name, observer);
}

SyncResult Warehouse::recopy_mirror(const std::string& name, const Observer& observer) const {
  require_mirror(*site_, name);
  restart_mirror_copy(*site_, name);
  return sync(name, observer);
}

void Warehouse::uninstall_mirror(const std::string& name, const Observer& observer) const {
  remove_mirror(*site_, name, observer);
  RunRecord{*site_, name, 0, 1}.erase();
}

MirrorComparison Warehouse::verify_mirror(const std::string& name, const Observer& observer) const {
  require_mirror(*site_, name);
  sync(name, {.note = observer.note, .stop = observer.stop});
  return compare_mirror(*site_, name, observer);
}

}  // namespace interlock::clickhouse
