#pragma once

// The numbers that assets/charts.js draws.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "web/history.hpp"
#include "web/view.hpp"

namespace interlock::web {

/// What the charts of a page cover.
struct Range {
  /// Throws ConfigError.
  static const Range& named(std::string_view name);
  /// For views/ranges.html.
  List choices(const std::string& page) const;

  std::string_view name;
  std::string_view label;
  /// Unset for the dashboard's own samples.
  std::optional<admin::Resolution> resolution{};
  int periods = 0;
};

using Measure = std::function<std::optional<double>(const Sample&)>;

/// Values over time, for views/charts.html.
class Series {
 public:
  enum class Unit { per_second, seconds };

  Series(const Samples& samples, const Measure& measure);
  /// `measure` also gets the seconds that the period has lasted.
  Series(const std::vector<admin::Period>& periods, admin::Resolution resolution,
         const std::function<std::optional<double>(const admin::Activity&, double)>& measure);

  /// `tone` is a class in the style sheet.
  Data chart(std::string_view title, std::string_view about, std::string_view tone,
             Unit unit) const;

 private:
  void add(Time time, std::optional<double> value);

  std::string points_;
  std::optional<double> latest_;
};

/// The last two minutes, for an element's `data-spark`.
std::string sparkline(const Samples& samples, const Measure& measure);

std::optional<double> seconds_of(std::optional<Duration> duration);
/// Throughput, failures, waits and run times, from Redis's history.
List history_charts(const std::vector<admin::Period>& periods, admin::Resolution resolution);

}  // namespace interlock::web
