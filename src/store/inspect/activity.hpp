#pragma once

// What each class has done. History is in the hashes of Sidekiq 8's Metrics tab, which Ruby's
// processes add to as well. The last few seconds are in a stream of pulses from Interlock's
// servers.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <interlock/time.hpp>

#include "store/store.hpp"

namespace interlock::store {

/// The runs that ended in some period.
struct Activity {
  Activity& operator+=(const Activity& other);
  Activity& operator-=(const Activity& other);
  /// Of the runs that did not fail.
  std::optional<Duration> mean_time() const;
  /// From being enqueued to starting.
  std::optional<Duration> mean_wait() const;

  /// As in Sidekiq, this includes failures, and jobs that a switch or a pause turned away.
  std::int64_t processed = 0;
  std::int64_t failed = 0;
  /// Spent in the runs that did not fail.
  double run_seconds = 0;
  /// How many jobs `wait_seconds` is the sum for. Ruby records neither.
  std::int64_t waits = 0;
  double wait_seconds = 0;
};

using ActivityByClass = std::map<std::string, Activity, std::less<>>;

/// The length of history's periods, and how long each is kept.
struct Resolution {
  bool operator==(const Resolution&) const = default;

  std::chrono::minutes period;
  std::chrono::hours kept;
};

inline constexpr Resolution by_minute{std::chrono::minutes{1}, std::chrono::hours{8}};
inline constexpr Resolution by_ten_minutes{std::chrono::minutes{10}, std::chrono::hours{72}};

/// Adds to the period that holds `time`. A full Redis refuses all of it.
void add_activity(Store& store, Resolution resolution, Time time, const ActivityByClass& activity);

/// One result for each time: the period that holds it.
std::vector<ActivityByClass> read_activity(Store& store, Resolution resolution,
                                           std::span<const Time> times);
std::vector<Activity> read_activity(Store& store, Resolution resolution,
                                    std::span<const Time> times, std::string_view class_name);

/// What one server did since its last pulse. An idle server sends none.
struct Pulse {
  Duration span;
  ActivityByClass activity;
  /// How long ago it arrived, by Redis's clock.
  Duration age{};
};

inline constexpr std::chrono::seconds pulse_interval{1};
inline constexpr std::chrono::seconds pulses_kept{15};

void add_pulse(Store& store, const Pulse& pulse);
/// The oldest first.
std::vector<Pulse> read_pulses(Store& store, Duration greatest_age);

}  // namespace interlock::store
