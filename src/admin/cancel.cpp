#include "admin/cancel.hpp"

#include <algorithm>
#include <array>
#include <thread>
#include <variant>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/fleet.hpp"
#include "admin/selection_changes.hpp"
#include "server/maintenance/recovery.hpp"
#include "store/cancels.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using namespace std::chrono_literals;

/// Ruby's iterable jobs look for a cancel every five seconds, and servers far more often.
constexpr Duration usual_patience = 8s;
/// For a silent server, if its heartbeat runs out by then.
constexpr Duration longest_patience = 45s;

bool delete_waiting(Store& store, const FoundJob& job, const std::string& jid) {
  JobFilter filter{.set = job.set, .jid = jid};
  if (!job.queue.empty()) filter.queue = job.queue;
  std::int64_t deleted = 0;
  BulkProgress unwatched;
  delete_selection(store, {{filter}}, unwatched, [&](std::int64_t count) { deleted += count; });
  return deleted > 0;
}

/// Follows a job whose cancel is stored, until it is certain not to start again.
class PendingCancel {
 public:
  PendingCancel(Store& store, std::string jid, const FoundJob& job)
      : store_{store},
        jid_{std::move(jid)},
        partition_{job.partition != nullptr ? *job.partition : store.home()},
        version_{store::add_cancel(store, partition_, jid_)},
        if_gone_{job.set, job.set == JobSet::busy ? job.place : ""} {}

  Cancelled await() {
    for (const SteadyTime start = steady_now();; std::this_thread::sleep_for(50ms)) {
      const Finding finding = look();
      if (const auto* cancelled = std::get_if<Cancelled>(&finding)) {
        remove_if_spent();
        return *cancelled;
      }
      const auto& [reason, patience] = std::get<Doubt>(finding);
      if (steady_now() - start >= patience) {
        throw Error{fmt::format("the cancel of job {} is stored, but is not certain to hold: {}",
                                jid_, reason)};
      }
    }
  }

 private:
  struct Doubt {
    std::string reason;
    /// From the start of the wait.
    Duration patience = usual_patience;
  };
  using Finding = std::variant<Cancelled, Doubt>;

  bool is_gone() const { return !store::are_cancelled(partition_, {&jid_, 1}).front(); }
  void remove_if_spent() { store::remove_spent_cancels(store_, {{jid_, partition_.keys}}); }

  Finding look() {
    if (is_gone()) return if_gone_;
    const std::optional<FoundJob> job = find_job(store_, jid_);
    if (!job) {
      if (is_gone()) return if_gone_;
      return Doubt{"the job cannot be found any more; it may have finished, or Ruby has taken it",
                   2s};
    }
    if (job->set == JobSet::busy) {
      if_gone_ = {JobSet::busy, job->place};
      return job->partition != nullptr ? look_at_server(job->place) : look_at_ruby(job->place);
    }
    if (delete_waiting(store_, *job, jid_)) return Cancelled{job->set};
    return Doubt{"the job moves too quickly to be deleted; pause its class first"};
  }

  Finding look_at_server(const std::string& owner) {
    const auto expiring = store::expiring_owners(std::array{&partition_}, longest_patience).front();
    const auto heartbeat = std::ranges::find(expiring, owner, &store::ExpiringOwner::identity);
    if (heartbeat != expiring.end() && heartbeat->is_overdue) {
      server::recover(partition_, owner);
      if_gone_ = {JobSet::busy};
      return Doubt{fmt::format("{} has died with the job", owner), longest_patience + 1s};
    }

    bool has_confirmed = false;
    for (const FleetMember& member : read_fleet(store_)) {
      if (member.is_ruby() || !member.alive) continue;
      const std::string& identity = member.info.identity;
      if (identity == owner) has_confirmed = member.status.controls_version >= version_;
      if (member.info.obeys_cancels) continue;
      const bool holds_it = identity == owner;
      return Doubt{fmt::format("{} {}, and is of an earlier release, which ignores stored cancels",
                               identity, holds_it ? "holds the job" : "could recover the job"),
                   holds_it ? 0s : usual_patience};
    }
    // One that is not running may yet be handed back, to a queue that Ruby serves.
    if (has_confirmed && is_running_in(owner)) return if_gone_;
    return Doubt{fmt::format("{} holds the job, and has not confirmed the cancel", owner),
                 heartbeat != expiring.end() ? longest_patience : usual_patience};
  }

  bool is_running_in(const std::string& process) {
    const JobFilter filter{.set = JobSet::busy, .jid = jid_};
    return !store::for_each_running_job(store_, process, [&](const store::RunningJob& job) {
      return !filter.matches(job.payload, job.queue);
    });
  }

  Finding look_at_ruby(const std::string& process) {
    // Ruby goes on listing a job for some seconds after it has failed.
    for (const FoundJob& job : list_jobs(store_, {.set = JobSet::retry, .jid = jid_}, 0, 1)) {
      if (delete_waiting(store_, job, jid_)) return Cancelled{job.set};
    }
    const bool may_stop = std::ranges::any_of(read_fleet(store_), [&](const FleetMember& member) {
      return member.info.identity == process && member.alive && member.info.obeys_cancels;
    });
    return Doubt{
        fmt::format("Ruby's Sidekiq ({}) has not stopped the job. It cannot cancel a job "
                    "that is not iterable, or any job before version 7.3.3, and may retry it",
                    process),
        may_stop ? usual_patience : 0s};
  }

  Store& store_;
  const std::string jid_;
  const store::Partition& partition_;
  const std::int64_t version_;
  /// What has happened, if the job turns out to have gone from where it was last seen.
  Cancelled if_gone_;
};

}  // namespace

std::string Cancelled::describe(const std::string& jid) const {
  return process.empty() ? fmt::format("Deleted job {} from {}.", jid, to_string(set))
                         : fmt::format("Told {} to stop job {}.", process, jid);
}

Cancelled cancel_job(Store& store, const Author& author, const std::string& jid) {
  // Every job without a jid would match.
  if (jid.empty()) throw ConfigError{"a job's id must not be empty"};
  const std::optional<FoundJob> job = find_job(store, jid);
  if (!job) throw Error{fmt::format("there is no job {}; it may have finished", in_quotes(jid))};
  if (job->set == JobSet::dead) {
    throw Error{fmt::format("job {} is dead, so it will not run; `jobs delete` removes it", jid)};
  }
  const auto record = [&](std::string details) {
    store::record_change(store, author.entry("jobs cancel", jid, std::move(details)));
  };
  if (job->set != JobSet::busy && delete_waiting(store, *job, jid)) {
    record(fmt::format("deleted from {}", to_string(job->set)));
    return {job->set};
  }
  PendingCancel pending{store, jid, *job};
  record(job->set == JobSet::busy ? "signalled " + job->place : "stored");
  return pending.await();
}

}  // namespace interlock::admin
