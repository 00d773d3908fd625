#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "admin/activity.hpp"
#include "admin/fleet.hpp"
#include "support/waiting.hpp"

namespace interlock::web {

struct Sample {
  Time time;
  admin::Stats stats;
  /// For each second, Ruby's too. The first sample has none.
  std::optional<double> processed{};
  std::optional<double> failed{};
  /// How long the oldest job of any queue has waited.
  Duration latency{};
  std::map<std::string, std::int64_t> queue_sizes{};
  admin::LiveActivity activity{};
};

/// The oldest first.
using Samples = std::vector<std::shared_ptr<const Sample>>;

/// The last few minutes, which Redis does not keep, sampled on a thread of its own. Thread-safe.
class History {
 public:
  explicit History(store::Store& store);

  Samples samples() const;

 private:
  Duration step();
  Sample measure() const;

  store::Store& store_;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Sample>> samples_;
  Repeater sampler_;
};

}  // namespace interlock::web
