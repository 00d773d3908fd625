#include "web/charts.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "support/spelling.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

constexpr std::array<Range, 4> ranges{{{"live", "5 min"},
                                       {"1h", "1 hour", admin::by_minute, 60},
                                       {"8h", "8 hours", admin::by_ten_minutes, 48},
                                       {"3d", "3 days", admin::by_ten_minutes, 432}}};

}  // namespace

const Range& Range::named(std::string_view name) {
  std::array<std::string_view, ranges.size()> names;
  std::ranges::transform(ranges, names.begin(), &Range::name);
  return ranges.at(name.empty() ? 0 : choose(name, names));
}

List Range::choices(const std::string& page) const {
  List all;
  for (const Range& range : ranges) {
    all.emplace_back(Fields{{"label", range.label},
                            {"link", link(page, {{"range", range.name}})},
                            {"chosen", range.name == name}});
  }
  return all;
}

Series::Series(const Samples& samples, const Measure& measure) {
  constexpr Duration outage = 30s;
  for (std::optional<Time> previous; const auto& sample : samples) {
    if (previous && sample->time - *previous > outage) add(*previous + 1s, std::nullopt);
    add(sample->time, measure(*sample));
    previous = sample->time;
  }
}

Series::Series(
    const std::vector<admin::Period>& periods, admin::Resolution resolution,
    const std::function<std::optional<double>(const admin::Activity&, double)>& measure) {
  // Counts arrive some seconds late, so a period that has only just begun would read as a drop.
  const Time counted_until = wall_now() - 5s;
  for (const auto& [start, activity] : periods) {
    const Duration lasted = std::min<Duration>(counted_until - start, resolution.period);
    if (lasted > 15s) add(start, measure(activity, to_seconds(lasted)));
  }
}

void Series::add(Time time, std::optional<double> value) {
  points_ += fmt::format("{}{}:{}", points_.empty() ? "" : " ", time.time_since_epoch() / 1s,
                         value ? fmt::format("{:.4g}", *value) : "");
  latest_ = value;
}

Data Series::chart(std::string_view title, std::string_view about, std::string_view tone,
                   Unit unit) const {
  std::string latest = "–";
  if (latest_)
    latest = unit == Unit::seconds ? format_duration(from_seconds(*latest_)) : compact(*latest_);
  return Fields{{"title", title},   {"about", about},    {"tone", tone},
                {"latest", latest}, {"points", points_}, {"is_rate", unit == Unit::per_second}};
}

std::string sparkline(const Samples& samples, const Measure& measure) {
  const std::span recent = std::span{samples}.last(std::min<std::size_t>(samples.size(), 60));
  std::string values;
  for (const auto& sample : recent) {
    values += fmt::format("{}{:.4g}", values.empty() ? "" : " ", measure(*sample).value_or(0));
  }
  return values;
}

std::optional<double> seconds_of(std::optional<Duration> duration) {
  return duration ? std::optional{to_seconds(*duration)} : std::nullopt;
}

List history_charts(const std::vector<admin::Period>& periods, admin::Resolution resolution) {
  using admin::Activity;
  using enum Series::Unit;
  const auto rate = [&](std::int64_t Activity::* count) {
    return Series{periods, resolution, [&](const Activity& activity, double seconds) {
                    return static_cast<double>(activity.*count) / seconds;
                  }};
  };
  const auto mean = [&](auto measure) {
    return Series{periods, resolution, [&](const Activity& activity, double /*seconds*/) {
                    return seconds_of(std::invoke(measure, activity));
                  }};
  };
  return {rate(&Activity::processed).chart("Throughput", "jobs that ended", "blue", per_second),
          rate(&Activity::failed).chart("Failures", "runs that failed", "red", per_second),
          mean(&Activity::mean_wait).chart("Latency", "mean wait to start", "amber", seconds),
          mean(&Activity::mean_time).chart("Run time", "mean of a run", "green", seconds)};
}

}  // namespace interlock::web
