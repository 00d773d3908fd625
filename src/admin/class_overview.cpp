#include "admin/class_overview.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "admin/controls.hpp"
#include "admin/fleet.hpp"
#include "admin/jobs.hpp"
#include "job/payload.hpp"
#include "store/parking/parking.hpp"
#include "store/shards.hpp"

namespace interlock::admin {
namespace {

using Kind = Control::Kind;
using Overviews = std::map<std::string, ClassOverview>;

void add_processes(Store& store, Overviews& classes) {
  for (const FleetMember& member : read_fleet(store)) {
    if (!member.alive) continue;
    for (const auto& [strategy, held] : member.status.active_strategies) {
      for (const std::string& name : held) classes[name].holds.insert("pause (" + strategy + ')');
    }
    if (member.status.busy == 0) continue;
    store::for_each_running_job(store, member.info.identity, [&](const store::RunningJob& running) {
      const auto payload = job::Payload::try_parse(running.payload);
      if (payload) ++classes[std::string{payload->class_name()}].busy;
      return true;
    });
  }
}

void add_controls(Store& store, Overviews& classes) {
  Names paused_queues;
  for (const Control& control : active_controls(store)) {
    if (control.kind == Kind::pause_queue) {
      paused_queues.insert(control.target);
    } else {
      classes[control.target].holds.insert(control.kind == Kind::limit
                                               ? fmt::format("limit ({})", describe(control.limit))
                                               : std::string{to_string(control.kind)});
    }
  }
  for (const store::Partition* partition : store::with_parked_jobs(store::partitions_of(store))) {
    for (const store::ParkedClass& parked_class : store::parked_classes(*partition)) {
      ClassOverview& overview = classes[parked_class.class_name];
      if (overview.parked == 0)
        overview.parked = count_jobs(store, {JobSet::parked, parked_class.class_name});
      if (paused_queues.contains(parked_class.queue))
        overview.holds.insert("pause (queue " + parked_class.queue + ')');
    }
  }
}

}  // namespace

std::vector<ClassOverview> overview_of_classes(Store& store, const LiveActivity& live) {
  Overviews classes;
  for (const auto& [name, rates] : live.by_class) classes[name].rates = rates;
  for (const auto& [name, activity] : read_class_totals(store, by_minute, recent_minutes)) {
    classes[name].recent = activity;
  }
  add_processes(store, classes);
  add_controls(store, classes);

  std::vector<ClassOverview> all;
  all.reserve(classes.size());
  for (auto& [name, overview] : classes) {
    overview.name = name;
    // Only the worker's options, or the rate of a release, can be parking them then.
    if (overview.parked > 0 && overview.holds.empty()) overview.holds.insert("own limit or pace");
    all.push_back(std::move(overview));
  }
  return all;
}

}  // namespace interlock::admin
