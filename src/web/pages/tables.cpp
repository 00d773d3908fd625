#include "web/pages/tables.hpp"

#include <algorithm>

#include "admin/controls.hpp"
#include "support/text.hpp"
#include "web/charts.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

/// A queue whose oldest job has waited this long is marked.
constexpr Duration slow = 1min;

struct ClassState {
  std::string name;
  admin::Activity hour;
  List badges;
};

std::string duration_or_dash(std::optional<Duration> duration) {
  return duration ? format_duration(*duration) : "–";
}

Data class_row(const ClassState& state, const Samples& samples) {
  const Measure rate = [&](const Sample& sample) -> std::optional<double> {
    const auto found = sample.activity.by_class.find(state.name);
    if (found == sample.activity.by_class.end()) return std::nullopt;
    return found->second.processed;
  };
  const auto now = samples.empty() ? std::nullopt : rate(*samples.back());
  return Fields{{"name", shortened(state.name, 255)},
                {"link", class_link(state.name)},
                {"badges", state.badges},
                {"spark", sparkline(samples, rate)},
                {"rate", now ? compact(*now) + "/s" : "–"},
                {"processed", grouped(state.hour.processed)},
                {"failed", grouped(state.hour.failed)},
                {"fails", state.hour.failed > 0},
                {"run_time", duration_or_dash(state.hour.mean_time())},
                {"wait", duration_or_dash(state.hour.mean_wait())}};
}

}  // namespace

Data cut_rows(const List& rows, std::size_t all) {
  if (all <= rows.size()) return rows_of(rows);
  return Fields{{"rows", rows}, {"more", grouped(static_cast<std::int64_t>(all - rows.size()))}};
}

Data queue_table(const std::vector<admin::QueueSummary>& queues, const Samples& samples,
                 std::size_t most) {
  List rows;
  for (const admin::QueueSummary& queue : queues) {
    if (rows.size() == most) break;
    const std::string& name = queue.state.name;
    const auto size = [&](const Sample& sample) {
      const auto found = sample.queue_sizes.find(name);
      return found == sample.queue_sizes.end() ? 0.0 : static_cast<double>(found->second);
    };
    rows.emplace_back(
        Fields{{"name", name},
               {"link", link("enqueued", {{"queue", name}})},
               {"size", grouped(queue.state.size)},
               {"spark", sparkline(samples, size)},
               {"latency", format_duration(queue.state.latency)},
               {"slow", queue.state.latency >= slow},
               {"parked", grouped(queue.parked)},
               {"parked_link", link("parked", {{"queue", name}})},
               {"paused", queue.paused},
               {"unserved", queue.servers + queue.ruby_processes == 0},
               {"servers", queue.servers > 0 ? counted(queue.servers, "server") : ""},
               {"ruby", queue.ruby_processes > 0 ? grouped(queue.ruby_processes) : ""}});
  }
  return cut_rows(rows, queues.size());
}

Data class_table(Dashboard& dashboard, Names others, const std::string& text, std::size_t most) {
  const Samples samples = dashboard.history.samples();
  std::map<std::string, ClassState> by_name;
  if (!samples.empty()) {
    for (const auto& [name, rates] : samples.back()->activity.by_class) others.insert(name);
  }
  for (const std::string& name : others) by_name[name];
  for (const auto& [name, hour] : admin::read_class_totals(dashboard.store, admin::by_minute, 60)) {
    by_name[name].hour = hour;
  }
  for (const admin::Control& control : admin::active_controls(dashboard.store)) {
    if (control.kind == admin::Control::Kind::pause_queue) continue;
    by_name[control.target].badges.emplace_back(badge_for(control.kind));
  }

  std::vector<const ClassState*> classes;
  for (auto& [name, state] : by_name) {
    state.name = name;
    if (lowercase(name).find(lowercase(text)) != std::string::npos) classes.push_back(&state);
  }
  std::ranges::stable_sort(classes, std::greater{},
                           [](const ClassState* state) { return state->hour.processed; });
  List rows;
  for (const ClassState* state : std::span{classes}.first(std::min(most, classes.size()))) {
    rows.push_back(class_row(*state, samples));
  }
  return cut_rows(rows, classes.size());
}

Data audit_row(const store::AuditEntry& entry) {
  return Fields{{"time", moment(entry.time)},
                {"by", entry.by},
                {"action", entry.action},
                {"target", shortened(entry.target, 500)},
                {"details", shortened(entry.details, 500)},
                {"reason", shortened(entry.reason, 500)}};
}

Fields badge_for(admin::Control::Kind kind) {
  using enum admin::Control::Kind;
  if (kind == drop) return {{"word", "dropped"}, {"tone", "red"}};
  if (kind == limit) return {{"word", "limited"}, {"tone", "blue"}};
  return {{"word", kind == defer ? "deferred" : "paused"}, {"tone", "amber"}};
}

}  // namespace interlock::web
