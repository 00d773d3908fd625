// Queues and processes.

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"
#include "web/pages/pages.hpp"
#include "web/pages/tables.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

Page queues(const Visit& visit) {
  const std::string text = visit["q"];
  const auto read = [&dashboard = visit.dashboard, text] {
    std::vector<admin::QueueSummary> all = admin::summarize_queues(dashboard.store);
    std::erase_if(all, [&](const admin::QueueSummary& queue) {
      return lowercase(queue.state.name).find(lowercase(text)) == std::string::npos;
    });
    return Fields{{"queues", queue_table(all, dashboard.history.samples(), most_rows)}};
  };
  return {.title = "Queues",
          .view = "queues",
          .fields = {{"q", text}, {"whole", true}, {"list", visit.look_up("queues " + text, read)}},
          .live = true};
}

Data process_row(const admin::FleetMember& member) {
  const store::ProcessInfo& info = member.info;
  List queues;
  for (const auto& [name, weight] : info.queues) {
    queues.emplace_back(weight > 1 ? fmt::format("{} ×{}", name, *weight) : name);
  }
  return Fields{{"identity", info.identity},
                {"tag", info.tag},
                {"labels", list_of(info.labels)},
                {"release", info.interlock_version},
                {"alive", member.alive},
                {"quiet", member.alive && member.status.quiet},
                {"working", member.takes_jobs()},
                {"busy", grouped(member.status.busy)},
                {"threads", grouped(info.concurrency)},
                {"load", percent_of(member.status.busy, info.concurrency)},
                {"jobs_link", link("running", {{"q", info.identity}})},
                {"queues", queues},
                {"memory", grouped(member.status.rss_kilobytes / 1024) + " MiB"},
                {"started", moment(info.started_at)}};
}

Page processes(const Visit& visit) {
  const std::string text = visit["q"];
  const auto read = [&store = visit.dashboard.store, text] {
    List rows;
    std::size_t matches = 0;
    std::int64_t busy = 0;
    std::int64_t threads = 0;
    for (const admin::FleetMember& member : admin::read_fleet(store)) {
      const std::string name = lowercase(member.info.identity + ' ' + member.info.tag);
      if (name.find(lowercase(text)) == std::string::npos) continue;
      if (++matches <= most_rows) rows.push_back(process_row(member));
      busy += member.alive ? member.status.busy : 0;
      threads += member.alive ? member.info.concurrency : 0;
    }
    return Fields{
        {"processes", cut_rows(rows, matches)},
        {"summary", fmt::format("{} of {} busy", grouped(busy), counted(threads, "thread"))}};
  };
  return {.title = "Processes",
          .view = "processes",
          .fields = {{"q", text}, {"list", visit.look_up("processes " + text, read)}},
          .live = true};
}

std::string order_process(const Visit& visit) {
  const std::string identity = visit["identity"];
  const bool quiets = choose(visit["order"], {"quiet", "stop"}) == 0;
  store::Store& store = visit.dashboard.store;
  const auto is_meant = [&](const admin::FleetMember& member) {
    return member.alive && member.info.identity == identity;
  };
  if (std::ranges::none_of(admin::read_fleet(store), is_meant)) {
    throw HttpError{404, fmt::format("No live process is {}.", in_quotes(identity))};
  }
  admin::order_process(store, visit.author(), identity,
                       quiets ? admin::ProcessOrder::quiet : admin::ProcessOrder::stop);
  return fmt::format("{} will {} at its next heartbeat.", identity, quiets ? "go quiet" : "stop");
}

}  // namespace

void add_fleet(Routes& routes) {
  routes.pages["queues"] = queues;
  routes.pages["processes"] = processes;
  routes.changes["order-process"] = order_process;
}

}  // namespace interlock::web
