#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <interlock/server.hpp>

#include "store/inflight/owners.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// What a process says of itself once, in Sidekiq's `info`.
struct ProcessInfo {
  std::string identity;
  std::string hostname{};
  std::int64_t pid = 0;
  Time started_at{};
  std::string tag{};
  std::vector<std::string> labels{};
  int concurrency = 0;
  std::vector<QueueOption> queues{};
  /// Interlock's version. Unset for Ruby's Sidekiq.
  std::optional<std::string> interlock_version{};
  /// The classes that it can run. Ruby does not say.
  std::vector<std::string> workers{};
  /// Whether it reads stored cancels or, if it is Ruby's, can cancel an iterable job.
  bool obeys_cancels = false;

  bool serves(std::string_view queue) const;
};

/// A pause strategy that says "paused" now, and the classes that it holds back.
struct ActiveStrategy {
  std::string name;
  std::vector<std::string> classes;
};

/// Something that a server cannot do at present.
struct Problem {
  /// Such as `cannot enqueue due jobs: ...`.
  std::string text;
  /// Whether the server is not ready while it lasts.
  bool stops_work = true;
};

/// What a process says with each beat.
struct ProcessStatus {
  Time beat{};
  int busy = 0;
  bool quiet = false;
  std::int64_t rss_kilobytes = 0;
  Duration round_trip{};
  /// The version of the controls that it enforces.
  std::int64_t controls_version = 0;
  std::vector<ActiveStrategy> active_strategies{};
  std::vector<Problem> problems{};
};

struct Process {
  ProcessInfo info;
  ProcessStatus status;

  /// Sidekiq keeps a killed process listed for a minute; Ruby beats at least every 10 s.
  bool seems_alive(Time now) const;
};

/// One entry of a process's work hash.
struct RunningJob {
  std::string thread;
  std::string queue;
  std::string payload;
  Time started_at;
};

struct JobCounts {
  std::int64_t processed = 0;
  std::int64_t failed = 0;
};

struct Beat {
  std::string_view identity;
  /// From `to_json`. It rarely changes, and with many workers it is long.
  std::string_view info_json;
  int concurrency = 0;
  ProcessStatus status;
  std::vector<RunningJob> running;
  Duration timeout;
  /// Since the process started; and what the last answered beat carried.
  JobCounts total;
  JobCounts counted;
  /// The signals in the last answer.
  std::vector<std::string> handled_signals;
};

struct BeatAnswer {
  Renewal renewal;
  /// The oldest first.
  std::vector<std::string> signals;
};

std::string to_json(const ProcessInfo& info);
BeatAnswer beat(Store& store, const Beat& beat);

/// Interlock's and Ruby's, by identity. Entries that cannot be read are left out.
std::vector<Process> read_processes(Store& store);
/// Those that are alive; and of these, those that are not Interlock servers. `now` is by Redis's
/// clock.
std::vector<Process> read_live_processes(Store& store, Time now);
std::vector<Process> read_ruby_processes(Store& store, Time now);
/// Goes on until `visit` returns false. Returns whether it got to the end.
bool for_each_running_job(Store& store, std::string_view identity,
                          const std::function<bool(RunningJob)>& visit);

/// `TSTP`, `TERM` or `TTIN`, as Sidekiq's API sends them.
void send_signal(Store& store, std::string_view identity, std::string_view signal);

}  // namespace interlock::store
