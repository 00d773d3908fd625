#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "server/job_metrics.hpp"
#include "server/services.hpp"

namespace interlock::server {

/// All that a thread needs to know about one class in one queue.
struct Route {
  store::ParkedClass names;
  /// Null for an unknown class.
  const WorkerDefinition* worker = nullptr;
  JobMetrics metrics{};

  std::uint64_t rules_generation = 0;
  /// Null while nothing holds the class back.
  std::unique_ptr<const gates::Rules> rules{};
  std::shared_ptr<const store::Lot> paused_lot{};
  std::shared_ptr<const store::Lot> unkeyed_lot{};

  /// The part of `metrics` that `take_activity` has given out.
  store::Activity taken{};
};

/// One thread's routes, so that a job finds its worker, rules and metrics without a lock.
class Routes {
 public:
  explicit Routes(const Services& services) : services_{services} {}

  /// Valid until the next call. Only the owning thread may call it.
  Route& find(std::string_view queue, std::string_view class_name);
  // Any thread may call these.
  void expose(telemetry::Exposition& out) const;
  /// Adds what has happened since the last call.
  void take_activity(store::ActivityByClass& activity);

 private:
  Route& look_up(std::string_view queue, std::string_view class_name);
  void refresh_rules(Route& route, std::uint64_t generation);

  const Services& services_;
  Route* last_ = nullptr;
  std::string key_;
  /// Guards the set of routes against other threads. The owning thread reads without it.
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Route> routes_;
  std::size_t unknown_count_ = 0;
  /// For unknown classes, once there have been too many to remember each.
  Route overflow_;
};

}  // namespace interlock::server
