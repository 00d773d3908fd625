// The list of classes, and the page of one.

#include <algorithm>

#include <fmt/format.h>

#include "admin/records.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "web/charts.hpp"
#include "web/pages/pages.hpp"
#include "web/pages/tables.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

/// Of each queue and set. The page is live, so this is read again and again.
constexpr std::int64_t jobs_to_count = 2000;

Page classes(const Visit& visit) {
  const std::string text = visit["q"];
  const auto read = [&dashboard = visit.dashboard, text] {
    Names known = admin::Survey{dashboard.store, "", nullptr}.classes;
    for (const std::string& name : dashboard.invocation.class_names()) known.insert(name);
    return Fields{{"classes", class_table(dashboard, std::move(known), text, most_rows)}};
  };
  return {.title = "Classes",
          .view = "classes",
          .fields = {{"q", text},
                     {"q_link", class_link(text)},
                     {"whole", true},
                     {"list", visit.look_up("classes " + text, read)}},
          .live = true};
}

Data obstacle_row(const admin::Obstacle& obstacle) {
  const bool is_mild = obstacle.kind == "limit" || obstacle.kind == "pace";
  const bool is_grave = obstacle.kind == "drop" || obstacle.kind == "no_server";
  return Fields{{"kind", obstacle.kind},
                {"word", lowercase(label_of(obstacle.kind))},
                {"tone", is_grave  ? "red"
                         : is_mild ? "blue"
                                   : "amber"},
                {"effect", capitalized(obstacle.effect)},
                {"by", obstacle.by},
                {"reason", obstacle.reason},
                {"since", moment(obstacle.since)},
                {"until", moment(obstacle.until)}};
}

List waiting_tiles(const std::string& name, const admin::Waiting& waiting) {
  const auto tile = [&](const char* label, const char* page, std::int64_t count, bool exact) {
    return Fields{{"label", label},
                  {"link", link(page, {{"class", name}})},
                  {"value", grouped(count) + (exact ? "" : "+")}};
  };
  const bool exact = waiting.exact;
  return {tile("Enqueued", "enqueued", waiting.enqueued, exact),
          tile("Running", "running", waiting.busy, exact),
          tile("Scheduled", "scheduled", waiting.scheduled, exact),
          tile("Deferred", "scheduled", waiting.deferred, exact),
          tile("Retries", "retries", waiting.retries, exact),
          tile("Parked", "parked", waiting.parked, true)};
}

Fields read_diagnosis(Dashboard& dashboard, const std::string& name) {
  const admin::Diagnosis found =
      admin::diagnose(dashboard.store, dashboard.invocation, name, jobs_to_count);
  List obstacles;
  std::ranges::transform(found.obstacles, std::back_inserter(obstacles), obstacle_row);
  List changes;
  for (const store::AuditEntry& entry : store::read_audit(dashboard.store, 500)) {
    if (entry.target == name && changes.size() < 8) changes.push_back(audit_row(entry));
  }
  return {{"obstacles", rows_of(obstacles)},
          {"tiles", waiting_tiles(name, found.waiting)},
          {"sampled", found.waiting.exact ? "" : grouped(jobs_to_count)},
          {"queues", list_of(found.queues)},
          {"ruby", rows_of(list_of(found.ruby_processes))},
          {"changes", rows_of(changes)}};
}

List live_charts(const Samples& samples, const std::string& name) {
  using admin::Rates;
  using enum Series::Unit;
  const auto series = [&](auto measure) {
    return Series{
        samples, [&](const Sample& sample) -> std::optional<double> {
          const auto found = sample.activity.by_class.find(name);
          return measure(found == sample.activity.by_class.end() ? Rates{} : found->second);
        }};
  };
  return {series([](const Rates& rates) {
            return rates.processed;
          }).chart("Throughput", "jobs that ended", "blue", per_second),
          series([](const Rates& rates) {
            return rates.failed;
          }).chart("Failures", "runs that failed", "red", per_second),
          series([](const Rates& rates) {
            return seconds_of(rates.mean_wait);
          }).chart("Latency", "mean wait to start", "amber", seconds),
          series([](const Rates& rates) {
            return seconds_of(rates.mean_time);
          }).chart("Run time", "mean of a run", "green", seconds)};
}

Fields read_charts(Dashboard& dashboard, const std::string& name, const Range& range) {
  if (!range.resolution) return {{"charts", live_charts(dashboard.history.samples(), name)}};
  const auto periods =
      admin::read_class_history(dashboard.store, name, *range.resolution, range.periods);
  return {{"charts", history_charts(periods, *range.resolution)}};
}

/// Ruby's classes have no live figures, and nor have those that run seldom.
const Range& usual_range(const Samples& samples, const std::string& name) {
  const auto has_run = [&](const auto& sample) { return sample->activity.by_class.contains(name); };
  return Range::named(std::ranges::any_of(samples, has_run) ? "live" : "1h");
}

Data limit_form(store::Store& store, const std::string& name) {
  const auto control = admin::find_control(store, admin::Control::Kind::limit, name);
  if (!control) return {};
  const auto& [concurrency, rate, key_argument] = control->limit;
  return Fields{{"concurrency", concurrency ? std::to_string(*concurrency) : ""},
                {"rate", rate ? format_rate(*rate) : ""},
                {"key_argument", key_argument ? std::to_string(*key_argument) : ""}};
}

Page one_class(const Visit& visit) {
  Dashboard& dashboard = visit.dashboard;
  const std::string name = visit["name"];
  require_name("a class name", name);
  const Range& range = visit.text("range") ? Range::named(visit["range"])
                                           : usual_range(dashboard.history.samples(), name);
  const std::string charts = fmt::format("charts {} {}", range.name, name);
  const std::string diagnosis = "class " + name;
  Lookups& lookups = dashboard.lookups;
  lookups.begin(charts, [&dashboard, name, &range] { return read_charts(dashboard, name, range); });
  lookups.begin(diagnosis, [&dashboard, name] { return read_diagnosis(dashboard, name); });
  return {.title = name,
          .view = "class",
          .fields = {{"name", name},
                     {"limit", limit_form(dashboard.store, name)},
                     {"dead_link", link("dead", {{"class", name}})},
                     {"diagnosis", lookups.result(diagnosis, visit.deadline)},
                     {"trends", lookups.result(charts, visit.deadline)},
                     {"ranges", range.choices(class_link(name))}},
          .live = true,
          .section = "classes"};
}

}  // namespace

void add_classes(Routes& routes) {
  routes.pages["classes"] = classes;
  routes.pages["class"] = one_class;
}

}  // namespace interlock::web
