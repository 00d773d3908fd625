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
#include "server/chore.hpp"
#include "store/processes.hpp"

namespace interlock::server {

/// Keeps the flags and the policy fresh. If they cannot be read, the last ones stand.
class PolicySource {
 public:
  PolicySource(const Workers& workers, const ServerOptions& options, telemetry::Logger& logger);

  /// `on_change` is called from this object's threads.
  void start(std::function<void()> on_change);
  void stop();

  /// Null until everything has been read once.
  std::shared_ptr<const gates::Policy> current() const;
  /// Changes whenever `current` does, and costs next to nothing to ask.
  std::uint64_t generation() const { return generation_.load(std::memory_order_acquire); }
  const Flags& flags() const { return flags_; }

  /// For the heartbeat.
  void describe(store::ProcessStatus& status) const;

 private:
  Duration read();
  Duration ask_strategies();
  void lift_expired();
  void publish();

  const Workers& workers_;
  const ServerOptions& options_;
  telemetry::Logger& logger_;
  store::Store store_;
  std::shared_ptr<flags::Cache> cache_ = std::make_shared<flags::Cache>();
  Flags flags_{cache_};
  std::function<void()> on_change_;

  /// The strategies that some worker names, and whether each is failing.
  std::map<std::string, bool> strategies_;

  mutable std::mutex mutex_;
  std::optional<std::vector<store::Control>> controls_;
  std::int64_t version_read_ = 0;
  std::optional<std::set<std::string>> pausing_;
  std::shared_ptr<const gates::Policy> policy_;
  std::int64_t version_enforced_ = 0;
  std::atomic<std::uint64_t> generation_ = 0;

  std::optional<Chore> asker_;
  std::optional<Chore> reader_;
};

}  // namespace interlock::server
