#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "telemetry/exposition.hpp"

namespace interlock::telemetry {

/// Counters for events that are rare enough to share a lock. Thread-safe.
class Counters {
 public:
  /// `metric` must be a constant with static lifetime.
  void add(const Metric& metric, Labels labels, double amount = 1) {
    const std::lock_guard lock{mutex_};
    values_[{&metric, std::move(labels)}] += amount;
  }

  void expose(Exposition& exposition) const {
    const std::lock_guard lock{mutex_};
    for (const auto& [series, value] : values_)
      exposition.counter(*series.first, series.second, value);
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<const Metric*, Labels>, double> values_;
};

}  // namespace interlock::telemetry
