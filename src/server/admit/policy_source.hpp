#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <interlock/flags.hpp>

#include "flags/cache.hpp"
#include "gates/policy.hpp"
#include "server/maintenance/periodic_task.hpp"
#include "store/cancels.hpp"
#include "store/clock.hpp"
#include "store/processes.hpp"

namespace interlock::server {

/// Keeps the flags and the policy fresh. If they cannot be read, the last ones stand
/// until they expire.
class PolicySource {
 public:
  PolicySource(const Workers& workers, const ServerOptions& options, telemetry::Logger& logger,
               Health& health, const store::Clock& clock);

  /// Both are called from this object's threads. `describe` reports a new version only once
  /// `apply` has returned, and `announce` follows that.
  void start(std::function<void()> apply, std::function<void()> announce);
  void stop();

  /// Null until everything has been read once.
  std::shared_ptr<const gates::Policy> current() const;
  /// Null while there are none.
  std::shared_ptr<const store::Cancels> cancels() const;
  /// Changes whenever those two do, and costs next to nothing to ask.
  std::uint64_t generation() const { return generation_.load(std::memory_order_acquire); }
  const Flags& flags() const { return flags_; }
  /// False if an operator may have changed something, some seconds ago, that `current` lacks.
  bool is_up_to_date(SteadyTime now) const { return now < trusted_until_.load(); }

  /// For the heartbeat.
  void describe(store::ProcessStatus& status) const;

 private:
  Duration refresh();
  void read();
  std::vector<store::Control> enforce();
  void lift(const store::Control& expired);
  Duration ask_strategies();
  void publish();

  const Workers& workers_;
  const ServerOptions& options_;
  telemetry::Logger& logger_;
  Health& health_;
  const store::Clock& clock_;
  store::Store store_;
  /// As last read. Only the reading thread uses it.
  std::optional<store::ControlState> stored_;
  std::atomic<SteadyTime> trusted_until_{};
  std::shared_ptr<flags::Cache> cache_ = std::make_shared<flags::Cache>();
  Flags flags_ = flags::flags_of(cache_);
  std::function<void()> apply_;
  std::function<void()> announce_;
  /// Held while a policy is published, so that versions are reported in order.
  std::mutex publishing_;

  /// The strategies that some worker names, and whether each is failing.
  std::map<std::string, bool> strategies_;

  mutable std::mutex mutex_;
  std::optional<std::vector<store::Control>> controls_;
  std::shared_ptr<const store::Cancels> cancels_;
  std::int64_t version_read_ = 0;
  std::optional<std::set<std::string>> pausing_;
  std::shared_ptr<const gates::Policy> policy_;
  std::int64_t version_enforced_ = 0;
  std::atomic<std::uint64_t> generation_ = 0;

  std::optional<PeriodicTask> asker_;
  std::optional<PeriodicTask> reader_;
};

}  // namespace interlock::server
