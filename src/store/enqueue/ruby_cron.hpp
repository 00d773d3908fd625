#pragma once

// What Ruby's sidekiq-cron keeps in Redis about an entry that it has too.

#include <chrono>
#include <optional>
#include <string>

#include <interlock/workers.hpp>

#include "store/store.hpp"

namespace interlock::store {

struct RubyCronEntry {
  /// Gives a job for a Ruby class whatever it leaves open of what sidekiq-cron would have pushed.
  void complete(Job& job) const;

  /// Of its hash.
  std::string key;
  bool enabled = true;
  /// By Ruby's clock.
  std::optional<std::chrono::sys_seconds> last_enqueued{};
  bool active_job = false;
  /// The entry's, or else those that the class declares in Ruby.
  std::string queue{};
  Retry retry = true;
};

/// The one with the same name and class. No value on a Cluster, which Ruby cannot share, or if this
/// Redis user may not read it.
std::optional<RubyCronEntry> find_ruby_cron_entry(Store& store, const CronEntry& entry);

}  // namespace interlock::store
