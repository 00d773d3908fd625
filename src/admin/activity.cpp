#include "admin/activity.hpp"

#include <algorithm>

#include "store/clock.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using namespace std::chrono_literals;

/// By then, every server has reported.
constexpr Duration pulse_delay = store::pulse_interval + 200ms;
constexpr Duration history_delay = 1min;

/// Sums the parts of pulses that lie within a window.
class Meter {
 public:
  void add(const Activity& activity, double share_per_second) {
    rates_.processed += static_cast<double>(activity.processed) * share_per_second;
    rates_.failed += static_cast<double>(activity.failed) * share_per_second;
    sum_ += activity;
  }

  Rates rates() const {
    return {rates_.processed, rates_.failed, sum_.mean_time(), sum_.mean_wait()};
  }

 private:
  Rates rates_;
  Activity sum_;
};

std::vector<Time> period_starts(Resolution resolution, int count, Time now) {
  const Time current = now - now.time_since_epoch() % resolution.period;
  std::vector<Time> starts;
  for (auto left = std::min<std::int64_t>(count, resolution.kept / resolution.period); left > 0;) {
    starts.push_back(current - --left * resolution.period);
  }
  return starts;
}

/// A few periods at a time, since each may hold thousands of classes.
void for_each_period(Store& store, Resolution resolution, std::span<const Time> starts,
                     const std::function<void(Time, const ActivityByClass&)>& visit) {
  constexpr std::size_t at_once = 15;
  while (!starts.empty()) {
    const std::span<const Time> some = starts.first(std::min(starts.size(), at_once));
    const std::vector<ActivityByClass> periods = store::read_activity(store, resolution, some);
    for (std::size_t index = 0; index < some.size(); ++index) visit(some[index], periods[index]);
    starts = starts.subspan(some.size());
  }
}

}  // namespace

LiveActivity read_live_activity(Store& store, Duration window) {
  window = std::clamp<Duration>(window, 1s, 10s);
  const Duration oldest = pulse_delay + window;
  Meter overall;
  std::map<std::string, Meter> meters;
  for (const store::Pulse& pulse : store::read_pulses(store, oldest)) {
    // Counting whole pulses would make a steady rate jump as they enter and leave the window.
    const Duration within =
        std::min(pulse.age + pulse.span, oldest) - std::max(pulse.age, pulse_delay);
    if (within <= 0s) continue;
    const double share_per_second =
        to_seconds(within) / to_seconds(pulse.span) / to_seconds(window);
    for (const auto& [name, activity] : pulse.activity) {
      overall.add(activity, share_per_second);
      meters[name].add(activity, share_per_second);
    }
  }
  LiveActivity live{overall.rates(), {}};
  for (const auto& [name, meter] : meters) live.by_class.emplace(name, meter.rates());
  return live;
}

std::vector<Period> read_class_history(Store& store, std::string_view class_name,
                                       Resolution resolution, int count) {
  const std::vector<Time> starts = period_starts(resolution, count, store::redis_now(store.home()));
  std::vector<Period> periods;
  for (const Activity& activity : store::read_activity(store, resolution, starts, class_name)) {
    periods.push_back({starts[periods.size()], activity});
  }
  return periods;
}

ActivityByClass read_class_totals(Store& store, Resolution resolution, int count) {
  ActivityByClass totals;
  for_each_period(store, resolution,
                  period_starts(resolution, count, store::redis_now(store.home())),
                  [&](Time, const ActivityByClass& period) {
                    for (const auto& [name, activity] : period) totals[name] += activity;
                  });
  return totals;
}

std::vector<Period> OverallHistory::read(int count) {
  const std::lock_guard lock{mutex_};
  const Time now = store::redis_now(store_.home());
  const std::vector<Time> starts = period_starts(resolution_, count, now);
  std::vector<Time> missing = starts;
  std::erase_if(missing, [&](Time start) { return finished_.contains(start); });

  std::map<Time, Activity> unfinished;
  for_each_period(store_, resolution_, missing, [&](Time start, const ActivityByClass& period) {
    const bool is_over = start + resolution_.period + history_delay < now;
    Activity& sum = (is_over ? finished_ : unfinished)[start];
    for (const auto& [name, activity] : period) sum += activity;
  });

  std::vector<Period> periods;
  periods.reserve(starts.size());
  for (const Time start : starts) {
    periods.push_back({start, (finished_.contains(start) ? finished_ : unfinished).at(start)});
  }
  finished_.erase(finished_.begin(), finished_.lower_bound(now - resolution_.kept));
  return periods;
}

}  // namespace interlock::admin
