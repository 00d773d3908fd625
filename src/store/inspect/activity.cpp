#include "store/inspect/activity.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <sstream>

#include <fmt/format.h>

#include "store/scripts.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;
using redis::Reply;
using std::chrono::milliseconds;

constexpr std::string_view pulses_key = "stat:pulses";

/// A field is `CLASS|SUFFIX`. The first three are Sidekiq's, and it passes over the others.
constexpr std::array<std::string_view, 5> suffixes{"p", "f", "ms", "waits", "wait_ms"};
using Counters = std::array<std::int64_t, suffixes.size()>;

Counters counters_of(const Activity& activity) {
  const auto in_ms = [](double seconds) { return std::llround(std::min(seconds * 1000, 1e18)); };
  return {activity.processed, activity.failed, in_ms(activity.run_seconds), activity.waits,
          in_ms(activity.wait_seconds)};
}

Activity activity_of(std::size_t suffix, const Reply& value) {
  Counters counters{};
  counters.at(suffix) =
      std::max<std::int64_t>(parse_number<std::int64_t>(value.text).value_or(0), 0);
  const auto [processed, failed, run_ms, waits, wait_ms] = counters;
  return {processed, failed, static_cast<double>(run_ms) / 1000, waits,
          static_cast<double>(wait_ms) / 1000};
}

/// Sidekiq 8's key for the period, which is the one to add to, and then any that Sidekiq 7 has.
std::vector<std::string> period_keys(Resolution resolution, Time time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm utc{};
  ::gmtime_r(&seconds, &utc);
  const std::string hour =
      fmt::format("{}{:02}{:02}|{}", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour);
  const std::string_view without_century = std::string_view{hour}.substr(2);
  if (resolution == by_ten_minutes)
    return {fmt::format("j|{}:{}", without_century, utc.tm_min / 10)};
  return {fmt::format("j|{}:{:02}", without_century, utc.tm_min),
          fmt::format("j|{}:{}", hour, utc.tm_min)};
}

/// Sends `ask(key)` for each key of each period, and has `add` put the reply in its period's
/// result.
template <class Result>
std::vector<Result> read_periods(Store& store, Resolution resolution, std::span<const Time> times,
                                 const auto& ask, const auto& add) {
  std::vector<Command> reads;
  for (const Time time : times) {
    for (const std::string& key : period_keys(resolution, time)) reads.push_back(ask(key));
  }
  std::vector<Result> results(times.size());
  if (reads.empty()) return results;
  const std::size_t keys_per_period = reads.size() / times.size();
  for (std::size_t index = 0; const Reply& reply : store.database.call(reads)) {
    add(results[index++ / keys_per_period], reply.elements);
  }
  return results;
}

std::optional<Duration> mean(double seconds, std::int64_t count) {
  if (count <= 0) return std::nullopt;
  return from_seconds(seconds / static_cast<double>(count));
}

std::string encode(const ActivityByClass& activity) {
  std::ostringstream out;
  for (const auto& [name, each] : activity) {
    out << std::quoted(name)
        << fmt::format(" {} {} {:.6g} {} {:.6g}\n", each.processed, each.failed, each.run_seconds,
                       each.waits, each.wait_seconds);
  }
  return std::move(out).str();
}

ActivityByClass decode(std::string_view text) {
  std::istringstream in{std::string{text}};
  in.imbue(std::locale::classic());
  ActivityByClass activity;
  std::string name;
  for (Activity each; in >> std::quoted(name) >> each.processed >> each.failed >>
                      each.run_seconds >> each.waits >> each.wait_seconds;) {
    activity.emplace_hint(activity.end(), name, each);
  }
  return activity;
}

}  // namespace

Activity& Activity::operator+=(const Activity& other) {
  processed += other.processed;
  failed += other.failed;
  run_seconds += other.run_seconds;
  waits += other.waits;
  wait_seconds += other.wait_seconds;
  return *this;
}

Activity& Activity::operator-=(const Activity& other) {
  return *this +=
         {-other.processed, -other.failed, -other.run_seconds, -other.waits, -other.wait_seconds};
}

std::optional<Duration> Activity::mean_time() const {
  return mean(run_seconds, processed - failed);
}

std::optional<Duration> Activity::mean_wait() const {
  return mean(wait_seconds, waits);
}

void add_activity(Store& store, Resolution resolution, Time time, const ActivityByClass& activity) {
  // Keeps one call to about a millisecond.
  constexpr std::size_t most_words = 1500;
  const std::string key = period_keys(resolution, time).front();
  std::vector<Command> calls;
  for (const auto& [name, each] : activity) {
    if (calls.empty() || calls.back().argument_count() >= most_words) {
      calls.emplace_back(scripts::add_activity)
          .keys(key)
          .add(std::chrono::seconds{resolution.kept}.count());
    }
    Command& add = calls.back();
    for (std::size_t suffix = 0; const std::int64_t amount : counters_of(each)) {
      if (amount > 0) add.add(fmt::format("{}|{}", name, suffixes.at(suffix)), amount);
      ++suffix;
    }
  }
  store.database.call(calls);
}

std::vector<ActivityByClass> read_activity(Store& store, Resolution resolution,
                                           std::span<const Time> times) {
  const auto add = [](ActivityByClass& period, const std::vector<Reply>& words) {
    for (std::size_t index = 0; index + 1 < words.size(); index += 2) {
      const std::string_view field = words[index].text;
      const std::size_t bar = field.rfind('|');
      const auto* const suffix = std::ranges::find(suffixes, field.substr(bar + 1));
      if (bar == std::string_view::npos || suffix == suffixes.end()) continue;
      period[std::string{field.substr(0, bar)}] +=
          activity_of(suffix - suffixes.begin(), words[index + 1]);
    }
  };
  return read_periods<ActivityByClass>(
      store, resolution, times, [](const std::string& key) { return Command{"HGETALL", key}; },
      add);
}

std::vector<Activity> read_activity(Store& store, Resolution resolution,
                                    std::span<const Time> times, std::string_view class_name) {
  const auto ask = [&](const std::string& key) {
    Command read{"HMGET", key};
    for (const std::string_view suffix : suffixes)
      read.add(fmt::format("{}|{}", class_name, suffix));
    return read;
  };
  const auto add = [](Activity& period, const std::vector<Reply>& values) {
    for (std::size_t suffix = 0; const Reply& value : values)
      period += activity_of(suffix++, value);
  };
  return read_periods<Activity>(store, resolution, times, ask, add);
}

void add_pulse(Store& store, const Pulse& pulse) {
  store.database.call(
      Command{scripts::add_pulse}
          .keys(pulses_key)
          .add(to_milliseconds(pulses_kept), to_milliseconds(pulse.span), encode(pulse.activity)));
}

std::vector<Pulse> read_pulses(Store& store, Duration greatest_age) {
  const Reply reply = store.database.call(
      Command{scripts::read_pulses}.keys(pulses_key).add(to_milliseconds(greatest_age)));
  const auto in_ms = [](std::string_view number) {
    return milliseconds{parse_number<std::int64_t>(number).value_or(0)};
  };
  std::vector<Pulse> pulses;
  for (const Reply& entry : reply[1].elements) {
    const std::string_view id = entry[0].text;
    pulses.push_back({in_ms(entry[1].field("span")), decode(entry[1].field("counts")),
                      milliseconds{reply[0].integer} - in_ms(id.substr(0, id.find('-')))});
  }
  return pulses;
}

}  // namespace interlock::store
