#include "admin/classes.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "admin/fleet.hpp"
#include "admin/jobs.hpp"
#include "admin/sampling.hpp"
#include "gates/policy.hpp"
#include "job/crash_history.hpp"
#include "job/fields.hpp"
#include "job/payload.hpp"
#include "job/postponement.hpp"
#include "store/parking/parking.hpp"
#include "store/shards.hpp"
#include "support/rate.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using Kind = Control::Kind;

bool serves_any(const FleetMember& member, const Names& queues) {
  return queues.empty() ||
         std::ranges::any_of(queues, [&](const auto& queue) { return member.info.serves(queue); });
}

/// The jobs that wait for one reason through no fault of their own.
struct Postponed {
  std::int64_t count = 0;
  Time earliest = Time::max();
};

Obstacle obstacle_of(job::Postponement::Reason reason, const Postponed& jobs) {
  constexpr std::array causes{"the servers that fetched them do not know the class",
                              "a server ran out of memory, descriptors or processes",
                              "Redis failed them", "nothing read a server's log"};
  return {"postponed",
          fmt::format("{} postponed because {}; none spends a retry before {}",
                      count_of(jobs.count, "job"), causes.at(static_cast<std::size_t>(reason)),
                      iso8601(jobs.earliest + job::Postponement::longest))};
}

/// Gathers the obstacles of one class.
class ObstacleFinder {
 public:
  ObstacleFinder(Store& store, const std::string& class_name)
      : store_{store}, class_name_{class_name}, controls_{store::read_controls(store)} {
    std::erase_if(fleet_, [](const FleetMember& member) { return !member.takes_jobs(); });
  }

  void check_switches() {
    for (const store::Switch& each : active_switches(store_, class_name_)) check_switch(each);
  }

  void check_pauses(const Names& queues) {
    if (const auto control = find(Kind::pause)) add(*control, "it is paused");
    for (const Control& control : controls_) {
      if (control.kind == Kind::pause_queue && may_use(control.target, queues)) {
        add(control, fmt::format("the queue {} is paused", control.target));
      }
    }
    Names strategies;
    for (const FleetMember& member : fleet_) {
      for (const auto& [name, classes] : member.status.active_strategies) {
        if (std::ranges::count(classes, class_name_) > 0 && strategies.insert(name).second) {
          obstacles.push_back(
              {"pause_strategy", fmt::format("its pause strategy {} says to wait", name)});
        }
      }
    }
  }

  void check_limit(const Limit& own) {
    const auto control = find(Kind::limit);
    const Limit limit = control ? gates::overlay(own, control->limit) : own;
    if (!limit.restricts()) return;
    const std::string effect = "it is limited to " + describe(limit);
    control ? add(*control, effect)
            : obstacles.push_back({"limit", effect + ", by the worker's options"});
  }

  void check_pace(const Names& queues) {
    for (const Control& control : controls_) {
      const bool applies = control.kind == Kind::pace ? control.target == class_name_
                                                      : control.kind == Kind::pace_queue &&
                                                            queues.contains(control.target);
      if (applies && control.limit.rate) {
        add(control, "after a pause its parked jobs start at " + format_rate(*control.limit.rate));
        obstacles.back().kind = "pace";
      }
    }
  }

  void check_servers(const Names& queues) {
    const auto is_served = [&](const Names& among) {
      return std::ranges::any_of(fleet_, [&](const FleetMember& member) {
        return (member.is_ruby() || member.runs(class_name_)) && serves_any(member, among);
      });
    };
    if (!is_served({})) return obstacles.push_back({"no_server", "no live server runs it"});
    for (const std::string& queue : queues) {
      if (is_served({queue})) continue;
      obstacles.push_back({"no_server", "no live server runs it from the queue " + queue});
    }
  }

  std::vector<Obstacle> obstacles;

 private:
  std::optional<Control> find(Kind kind) const {
    return find_control(controls_, kind, class_name_);
  }

  /// While no job or option names its queues, any queue of a server that runs it may be one.
  bool may_use(const std::string& queue, const Names& queues) const {
    if (!queues.empty()) return queues.contains(queue);
    return std::ranges::any_of(fleet_, [&](const FleetMember& member) {
      return member.runs(class_name_) && member.info.serves(queue);
    });
  }

  void add(const Control& control, std::string effect) {
    obstacles.push_back({std::string{to_string(control.kind)}, std::move(effect), control.by,
                         control.reason, control.since, control.until});
  }

  void check_switch(const store::Switch& active) {
    const Kind kind = active.kind;
    const double share = active.share();
    const std::string& flag = active.flag.name;
    const std::string effect = fmt::format("{} of its jobs are {} (flag {})",
                                           share >= 1 ? "all" : fmt::format("{:.4g}%", 100 * share),
                                           effect_of(kind), flag);
    if (const auto control = find(kind)) return add(*control, effect);
    // It was set as a flag: through `flag`, which the audit log knows of, or from Ruby.
    const auto audit = store::read_audit(store_, 1000);
    const auto entry = std::ranges::find(audit, flag, &store::AuditEntry::target);
    if (entry == audit.end()) return obstacles.push_back({std::string{to_string(kind)}, effect});
    add({kind, class_name_, entry->by, entry->reason, entry->time}, effect);
  }

  Store& store_;
  const std::string& class_name_;
  std::vector<Control> controls_;
  std::vector<FleetMember> fleet_ = read_fleet(store_);
};

std::int64_t& counter_for(Waiting& waiting, JobSet set, const job::Payload& payload) {
  if (set == JobSet::schedule) {
    return payload.json(job::field::deferred) == "true" ? waiting.deferred : waiting.scheduled;
  }
  if (set == JobSet::retry) return waiting.retries;
  return set == JobSet::busy ? waiting.busy : waiting.enqueued;
}

}  // namespace

Survey::Survey(Store& store, const std::string& class_name, const WorkerOptions* options) {
  const auto note = [&](std::string_view name, std::string_view queue) {
    classes.emplace(name);
    if (name == class_name) queues.emplace(queue);
  };
  if (options != nullptr) note(class_name, options->queue);
  for (const store::Partition* partition : store::with_parked_jobs(store::partitions_of(store))) {
    for (const store::ParkedClass& parked : store::parked_classes(*partition)) {
      note(parked.class_name, parked.queue);
    }
  }
  sample_jobs(store, 250, [&](JobSet, const job::Payload& payload, std::string_view queue) {
    note(payload.class_name(), queue);
  });
  for (const FleetMember& member : read_fleet(store)) {
    classes.insert(member.info.workers.begin(), member.info.workers.end());
  }
}

std::vector<std::string> ruby_processes_on(Store& store, const Names& queues) {
  std::vector<std::string> identities;
  for (const FleetMember& member : read_fleet(store)) {
    if (member.is_ruby() && member.takes_jobs() && serves_any(member, queues)) {
      identities.push_back(member.info.identity);
    }
  }
  return identities;
}

Diagnosis diagnose(Store& store, const std::string& class_name, const WorkerOptions* options,
                   std::int64_t most_jobs) {
  Waiting waiting;
  std::map<job::Postponement::Reason, Postponed> postponed;
  std::int64_t suspects = 0;
  Names queues;
  if (options != nullptr) queues.insert(options->queue);
  waiting.exact =
      sample_jobs(store, most_jobs, [&](JobSet set, const job::Payload& payload, auto queue) {
        if (payload.class_name() != class_name) return;
        ++counter_for(waiting, set, payload);
        queues.emplace(queue);
        const auto postponement = job::Postponement::of(payload);
        if (job::CrashHistory::of(payload).most_suspects()) ++suspects;
        if (!postponement || !postponement->has_limit() || set == JobSet::retry) return;
        Postponed& jobs = postponed[postponement->reason];
        ++jobs.count;
        jobs.earliest = std::min(jobs.earliest, postponement->since);
      });
  for_each_list(store, {JobSet::parked, class_name}, [&](const JobList& parked_queue) {
    waiting.parked += parked_queue.length;
    queues.insert(parked_queue.queue);
    return true;
  });

  ObstacleFinder finder{store, class_name};
  finder.check_switches();
  finder.check_pauses(queues);
  finder.check_limit(options != nullptr ? options->limit : Limit{});
  if (waiting.parked > 0) finder.check_pace(queues);
  for (const auto& [reason, jobs] : postponed)
    finder.obstacles.push_back(obstacle_of(reason, jobs));
  if (suspects > 0) {
    finder.obstacles.push_back(
        {"quarantine", count_of(suspects, "job") +
                           " in quarantine, because servers kept dying under them; each "
                           "server runs only a few such at once"});
  }
  finder.check_servers(queues);
  return {std::move(finder.obstacles), waiting, queues, ruby_processes_on(store, queues)};
}

}  // namespace interlock::admin
