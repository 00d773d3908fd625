#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace interlock::cron {

/// A cron expression in sidekiq-cron's dialect: five fields, or six with seconds first, or a form
/// such as `@daily`, then an optional time zone (`Europe/Paris`, `+09:00`; otherwise local time).
/// Immutable, cheap to copy and safe to share between threads.
///
/// When daylight saving skips a selected time, it fires as the clocks change, and when it repeats
/// one, it fires the first time only. An expression that selects every hour just follows the clock.
/// One whose minute field is `*` or `*/N` also keeps its pace through a repeated hour.
class Expression {
 public:
  static constexpr std::size_t max_length = 1024;

  /// Throws ConfigError naming the field and the cause, also for a date that never occurs and for
  /// fields that sidekiq-cron and other crons read differently.
  static Expression parse(std::string_view text);

  /// The first firing later than `time`.
  std::chrono::sys_seconds next_after(std::chrono::sys_seconds time) const;

  /// The last firing that is not later than `time`.
  std::chrono::sys_seconds latest_at_or_before(std::chrono::sys_seconds time) const;

  /// The first firing later than `time`, for an entry that has come from another zone, where it
  /// last fired at `wall_clock`. As when daylight saving ends, a time of day does not fire twice.
  std::chrono::sys_seconds next_after_move(std::chrono::sys_seconds time,
                                           std::chrono::local_seconds wall_clock) const;
  std::chrono::local_seconds wall_clock_at(std::chrono::sys_seconds time) const;

  /// Its own, or else this process's.
  const std::string& zone() const;
  bool has_own_zone() const;
  /// Whether a process in another zone could find other firings.
  bool varies_by_host() const;

  /// The expression as it was written, with one space between its words.
  const std::string& text() const { return text_; }

 private:
  class Schedule;

  Expression(std::string text, std::shared_ptr<const Schedule> schedule);

  std::string text_;
  std::shared_ptr<const Schedule> schedule_;
};

}  // namespace interlock::cron
