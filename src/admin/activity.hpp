#pragma once

// What the classes have been doing: in the last seconds, and period by period.

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "store/inspect/activity.hpp"

namespace interlock::admin {

using store::Activity;
using store::ActivityByClass;
using store::by_minute;
using store::by_ten_minutes;
using store::Resolution;
using store::Store;

struct Rates {
  /// For each second. `processed` includes `failed`.
  double processed = 0;
  double failed = 0;
  std::optional<Duration> mean_time{};
  std::optional<Duration> mean_wait{};
};

struct LiveActivity {
  Rates overall;
  /// Only the classes that did something.
  std::map<std::string, Rates, std::less<>> by_class;
};

/// The rates over a `window` of at most 10 s, which ended about a second ago. One call is enough,
/// with no earlier sample. Ruby's processes are not in it.
LiveActivity read_live_activity(Store& store, Duration window = std::chrono::seconds{5});

struct Period {
  Time start;
  Activity activity;
};

// History includes Sidekiq 7 and 8, and is up to 10 s behind. It is given as the last `count`
// periods, the oldest first, and the last of them is still going on. A count past what is kept is
// cut to that.

std::vector<Period> read_class_history(Store& store, std::string_view class_name,
                                       Resolution resolution, int count);
/// Each class's sum over those periods.
ActivityByClass read_class_totals(Store& store, Resolution resolution, int count);

/// The history of all classes together. That takes reading every class's counters, so it remembers
/// the periods that are over. Thread-safe.
class OverallHistory {
 public:
  OverallHistory(Store& store, Resolution resolution) : store_{store}, resolution_{resolution} {}

  std::vector<Period> read(int count);

 private:
  Store& store_;
  Resolution resolution_;
  std::mutex mutex_;
  std::map<Time, Activity> finished_;
};

}  // namespace interlock::admin
