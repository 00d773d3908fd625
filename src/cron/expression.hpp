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

  /// Throws ConfigError naming the field and the cause, also for a date that never occurs.
  static Expression parse(std::string_view text);

  /// The first firing later than `time`.
  std::chrono::sys_seconds next_after(std::chrono::sys_seconds time) const;

  /// The last firing that is not later than `time`.
  std::chrono::sys_seconds latest_at_or_before(std::chrono::sys_seconds time) const;

  /// The expression as it was written, with one space between its words.
  const std::string& text() const { return text_; }

 private:
  class Schedule;

  Expression(std::string text, std::shared_ptr<const Schedule> schedule);

  std::string text_;
  std::shared_ptr<const Schedule> schedule_;
};

}  // namespace interlock::cron
