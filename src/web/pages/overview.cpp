#include <algorithm>

#include <fmt/format.h>

#include "admin/controls.hpp"
#include "web/charts.hpp"
#include "web/pages/pages.hpp"
#include "web/pages/tables.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using admin::Stats;

constexpr std::size_t short_table = 6;

List tiles(const Stats& stats, const Samples& samples) {
  const auto tile = [&](const char* page, const char* tone, std::int64_t Stats::* count) {
    const auto measure = [&](const Sample& sample) {
      return static_cast<double>(sample.stats.*count);
    };
    return Fields{{"label", label_of(page)},
                  {"link", page},
                  {"tone", tone},
                  {"value", grouped(stats.*count)},
                  {"spark", sparkline(samples, measure)}};
  };
  return {tile("enqueued", "blue", &Stats::enqueued),   tile("running", "green", &Stats::busy),
          tile("scheduled", "blue", &Stats::scheduled), tile("retries", "amber", &Stats::retries),
          tile("parked", "amber", &Stats::parked),      tile("dead", "red", &Stats::dead)};
}

List live_charts(const Samples& samples) {
  using enum Series::Unit;
  const Series latency{samples, [](const Sample& sample) { return to_seconds(sample.latency); }};
  return {Series{samples, &Sample::processed}.chart("Throughput", "jobs that ended", "blue",
                                                    per_second),
          Series{samples, &Sample::failed}.chart("Failures", "runs that failed", "red", per_second),
          latency.chart("Latency", "the oldest enqueued job", "amber", seconds)};
}

Data control_row(const admin::Control& control) {
  const bool is_queue = control.kind == admin::Control::Kind::pause_queue;
  Fields row = badge_for(control.kind);
  row.insert(row.end(), {{"name", admin::Target{control.target, is_queue}.describe()},
                         {"link", is_queue ? "queues" : class_link(control.target)},
                         {"text", control.reason.empty() ? admin::describe(control.limit)
                                                         : shortened(control.reason, 200)},
                         {"by", control.by},
                         {"until", moment(control.until)}});
  return row;
}

/// What an operator should know of before anything else.
Data concerns(store::Store& store, const std::vector<admin::QueueSummary>& queues) {
  List rows;
  const auto add = [&](const char* word, const std::string& name, const std::string& place,
                       const std::string& text) {
    rows.emplace_back(
        Fields{{"word", word}, {"tone", "red"}, {"name", name}, {"link", place}, {"text", text}});
  };
  for (const admin::FleetMember& member : admin::read_fleet(store)) {
    if (!member.alive)
      add("silent", member.info.identity, "processes", "its heartbeat has stopped");
  }
  for (const admin::QueueSummary& queue : queues) {
    if (queue.state.size == 0 || queue.servers + queue.ruby_processes > 0) continue;
    add("unserved", "queue " + queue.state.name, link("enqueued", {{"queue", queue.state.name}}),
        fmt::format("no process takes its {}", counted(queue.state.size, "job")));
  }
  std::ranges::transform(admin::active_controls(store), std::back_inserter(rows), control_row);
  const std::size_t all = rows.size();
  rows.resize(std::min(all, 2 * short_table));
  return cut_rows(rows, all);
}

Fields read_state(Dashboard& dashboard) {
  const Samples samples = dashboard.history.samples();
  const Stats stats = admin::read_stats(dashboard.store);
  std::vector<admin::QueueSummary> queues = admin::summarize_queues(dashboard.store);
  std::ranges::stable_sort(queues, std::greater{},
                           [](const admin::QueueSummary& queue) { return queue.state.size; });
  return {{"tiles", tiles(stats, samples)},
          {"processed", counted(stats.processed, "job")},
          {"failed", grouped(stats.failed)},
          {"concerns", concerns(dashboard.store, queues)},
          {"queues", queue_table(queues, samples, short_table)}};
}

Fields read_charts(Dashboard& dashboard, const Range& range) {
  if (!range.resolution) return {{"charts", live_charts(dashboard.history.samples())}};
  admin::OverallHistory& history =
      range.resolution == admin::by_minute ? dashboard.by_minute : dashboard.by_ten_minutes;
  return {{"charts", history_charts(history.read(range.periods), *range.resolution)}};
}

Page overview(const Visit& visit) {
  Dashboard& dashboard = visit.dashboard;
  const Range& range = Range::named(visit["range"]);
  const std::string charts = fmt::format("charts {}", range.name);
  Lookups& lookups = dashboard.lookups;
  lookups.begin(charts, [&] { return read_charts(dashboard, range); });
  lookups.begin("busiest",
                [&] { return Fields{{"classes", class_table(dashboard, {}, "", short_table)}}; });
  return {.title = "Overview",
          .view = "overview",
          .fields = {{"state", visit.look_up("overview", [&] { return read_state(dashboard); })},
                     {"trends", lookups.result(charts, visit.deadline)},
                     {"busiest", lookups.result("busiest", visit.deadline)},
                     {"ranges", range.choices("./")}},
          .live = true};
}

}  // namespace

void add_overview(Routes& routes) {
  routes.pages[""] = overview;
  // The layout alone, for the counts and the tasks of a page that is not live.
  routes.pages["pulse"] = [](const Visit& /*visit*/) { return Page{"Pulse", "nothing", {}}; };
}

}  // namespace interlock::web
