// Whether the processes on a Redis serve its queues, obey its controls and keep time.

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "admin/classes.hpp"
#include "admin/controls.hpp"
#include "admin/fleet.hpp"
#include "cli/checks.hpp"
#include "server/worker_registry.hpp"
#include "store/inspect/key_types.hpp"
#include "store/shards.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;
using admin::FleetMember;

/// A Ruby process with this label in its sidekiq.yml says that its poller is off.
constexpr const char* no_poller_label = "no-poller";

void check_queues(Findings& findings, Session& session) {
  const std::vector<admin::QueueSummary> queues = admin::summarize_queues(session.store());
  Names declared;
  for (const auto& [name, worker] : registry_of(session.workers()).definitions) {
    declared.insert(worker.options.queue);
  }
  bool all_served = true;
  const auto unserved = [&](const std::string& queue, const std::string& detail) {
    all_served = false;
    findings.warn("queues", fmt::format("nobody serves the queue {}, {}", queue, detail),
                  "Start a server that has its workers, or add it to one with `run -q`.");
  };
  for (const admin::QueueSummary& queue : queues) {
    const std::string& name = queue.state.name;
    const std::int64_t waiting = queue.state.size + queue.parked;
    const bool is_served = queue.servers + queue.ruby_processes > 0;
    if (is_served || waiting > 0) declared.erase(name);
    if (!is_served && waiting > 0) unserved(name, "which holds " + count_of(waiting, "job"));
    if (queue.servers > 0 && queue.ruby_processes > 0) {
      findings.warn("queues",
                    fmt::format("both Ruby and Interlock serve the queue {}, and Ruby fails the "
                                "classes that only Interlock has",
                                name),
                    "Give each side queues of its own.");
    }
  }
  for (const std::string& name : declared) unserved(name, "which a worker here uses");
  if (all_served) findings.ok("queues", "every queue that holds jobs is served");
}

void check_key_types(Findings& findings, store::Store& store) {
  Names queues;
  for (std::string& name : store::queue_names(store)) queues.insert(std::move(name));
  for (const FleetMember& member : admin::read_fleet(store)) {
    for (const QueueOption& queue : member.info.queues) queues.insert(queue.name);
  }
  const std::vector<std::string> names{queues.begin(), queues.end()};
  const auto wrong = store::find_wrong_types(store::partitions_of(store), names);
  for (const store::WrongType& each : wrong) {
    findings.fail("keys", fmt::format("the key {} {}", in_quotes(each.key), each.describe()),
                  "Find what wrote it, and rename or delete it. Servers go on by themselves.");
  }
  if (wrong.empty()) findings.ok("keys", "the queues and sets are of the right types");
}

void check_servers(Findings& findings, store::Store& store) {
  // Most problems are the same on every server.
  std::map<std::pair<std::string, bool>, std::vector<std::string>> sufferers;
  for (const FleetMember& member : admin::read_fleet(store)) {
    if (!member.alive) continue;
    for (const auto& [text, stops_work] : member.status.problems) {
      sufferers[{text, stops_work}].push_back(member.info.identity);
    }
  }
  for (const auto& [problem, servers] : sufferers) {
    const auto& [text, stops_work] = problem;
    findings.add({stops_work ? Finding::Level::failure : Finding::Level::warning, "servers",
                  first_few(servers) + ' ' + text,
                  "Remove the cause. The server then goes on by itself."});
  }
  if (sufferers.empty()) findings.ok("servers", "none reports a problem");
}

void check_ruby_controls(Findings& findings, Session& session) {
  bool all_obeyed = true;
  for (const admin::Control& control : admin::active_controls(session.store())) {
    const admin::Target target{control.target, control.kind == admin::Control::Kind::pause_queue};
    const Names queues =
        target.is_queue
            ? Names{target.name}
            : admin::Survey{session.store(), target.name, session.options_for(target.name)}.queues;
    const std::vector<std::string> ruby = admin::ruby_processes_on(session.store(), queues);
    if (ruby.empty()) continue;
    all_obeyed = false;
    findings.warn("ruby switches",
                  fmt::format("the {} on {} means nothing to Ruby, which may take its jobs: {}",
                              target.is_queue ? "pause" : to_string(control.kind),
                              target.describe(), first_few(ruby)),
                  fmt::format("Take the queue away from Ruby, or `{} processes quiet` them.",
                              session.program()));
  }
  if (all_obeyed) {
    findings.ok("ruby switches",
                "Ruby obeys no switch, pause or limit, and none is set on its queues");
  }
}

void check_ruby(Findings& findings, Session& session) {
  const std::vector<FleetMember> fleet = admin::read_fleet(session.store());
  const auto is_ruby = [](const FleetMember& each) { return each.is_ruby() && each.takes_jobs(); };
  if (std::ranges::none_of(fleet, is_ruby))
    return findings.ok("ruby", "no Ruby process takes jobs");
  check_ruby_controls(findings, session);

  std::vector<std::string> pollers;
  for (const FleetMember& member : fleet) {
    if (is_ruby(member) && std::ranges::count(member.info.labels, no_poller_label) == 0) {
      pollers.push_back(member.info.identity);
    }
  }
  if (pollers.empty()) {
    return findings.ok("ruby pollers",
                       fmt::format("every Ruby process has the label {}", no_poller_label));
  }
  findings.warn(
      "ruby pollers",
      "Ruby polls schedule and retry, where it re-encodes our jobs too, and loses the one "
      "that it is moving if it crashes: " +
          first_few(pollers),
      fmt::format("Any Interlock server moves Ruby's due jobs. Set Sidekiq's scheduled_enq "
                  "to a subclass of Sidekiq::Scheduled::Enq whose enqueue_jobs does "
                  "nothing, and give those processes the label {}.",
                  no_poller_label));
}

/// A beat carries the time on its process's clock. One that looks old is therefore either late or
/// from a clock that is behind, and only the next beat tells which.
class BeatWatch {
 public:
  BeatWatch(Findings& findings, store::Store& store) : findings_{findings}, store_{store} {}

  void check() {
    const std::vector<FleetMember> fleet = look();
    for (const FleetMember& member : fleet) judge_first_beat(member);
    for (const SteadyTime give_up = steady_now() + 3s;
         !overdue_.empty() && steady_now() < give_up;) {
      std::this_thread::sleep_for(100ms);
      const Time earlier = looked_from_;
      for (const FleetMember& member : look()) judge_next_beat(member, earlier);
    }
    for (const auto& [identity, beat] : overdue_) report_silence(identity, looked_from_ - beat);

    if (fleet.empty()) {
      return findings_.warn("heartbeats", "no process is running", "Start a server with `run`.");
    }
    if (all_in_time_) findings_.ok("clock", "the processes and Redis agree on the time");
    if (all_beating_) {
      findings_.ok("heartbeats",
                   "no process has stalled; one that does for longer than "
                   "heartbeat_timeout has its jobs run again");
    }
  }

 private:
  std::vector<FleetMember> look() {
    const auto redis_time = [&] { return time_in(store_.database.call(redis::Command{"TIME"})); };
    looked_from_ = redis_time();
    std::vector<FleetMember> fleet = admin::read_fleet(store_);
    looked_until_ = redis_time();
    return fleet;
  }

  void judge_first_beat(const FleetMember& member) {
    const std::string& identity = member.info.identity;
    const Time beat = member.status.beat;
    const Duration interval = member.is_ruby() ? 10s : 1s;
    if (beat - looked_until_ > tolerable_skew) return report_skew(identity, beat - looked_until_);
    if (member.is_ruby() || !member.alive) {
      const bool is_late = looked_from_ - beat > interval + tolerable_skew;
      if (is_late || !member.alive) report_silence(identity, looked_from_ - beat);
    } else if (looked_from_ - beat > interval + tolerable_skew) {
      overdue_[identity] = beat;
    }
  }

  /// A new beat was written after `earlier`.
  void judge_next_beat(const FleetMember& member, Time earlier) {
    const auto last = overdue_.find(member.info.identity);
    if (last == overdue_.end() || last->second == member.status.beat) return;
    overdue_.erase(last);
    const Duration behind = earlier - member.status.beat;
    if (behind > tolerable_skew) report_skew(member.info.identity, -behind);
  }

  void report_skew(const std::string& identity, Duration ahead) {
    all_in_time_ = false;
    findings_.warn("clock", fmt::format("the clock of {} is {}", identity, describe_skew(ahead)),
                   "Synchronise both hosts with NTP. Until then the times in its log are off, "
                   "and Ruby runs retries and scheduled jobs early or late.");
  }

  void report_silence(const std::string& identity, Duration age) {
    all_beating_ = false;
    findings_.warn("heartbeats",
                   fmt::format("the last beat of {} is dated {} ago, so it has died or stalled",
                               identity, format_duration(age)),
                   "Look at that process and its host's clock. A stalled server's jobs can overlap "
                   "their reruns: end it, or raise heartbeat_timeout.");
  }

  Findings& findings_;
  store::Store& store_;
  /// Redis's time before and after the last look.
  Time looked_from_;
  Time looked_until_;
  /// The last beat of each server whose next one is awaited.
  std::map<std::string, Time> overdue_;
  bool all_in_time_ = true;
  bool all_beating_ = true;
};

}  // namespace

void check_fleet(Findings& findings, Session& session) {
  constexpr const char* remedy = "Mend what is reported above about Redis, and check again.";
  findings.attempt("keys", remedy, [&] { check_key_types(findings, session.store()); });
  findings.attempt("servers", remedy, [&] { check_servers(findings, session.store()); });
  findings.attempt("queues", remedy, [&] { check_queues(findings, session); });
  findings.attempt("ruby", remedy, [&] { check_ruby(findings, session); });
  findings.attempt("heartbeats", remedy, [&] { BeatWatch{findings, session.store()}.check(); });
}

}  // namespace interlock::cli
