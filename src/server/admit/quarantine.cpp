#include "server/admit/quarantine.hpp"

#include <fmt/format.h>

#include "store/inflight/crashes.hpp"
#include "support/text.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

namespace {

std::optional<Ending> announce(Attempt& attempt, const Conclusion& conclusion,
                               Attempt::Start start) {
  try {
    attempt.announce(start);
    return std::nullopt;
  } catch (const Error& error) {
    return conclusion.postpone(attempt, job::Postponement::Reason::redis, error);
  }
}

}  // namespace

std::optional<Ending> admit_after_death(Attempt& attempt, const Conclusion& conclusion) {
  const WorkerDefinition* worker = attempt.job_class().worker;
  if (worker != nullptr && worker->runs_in_child) return std::nullopt;
  const job::CrashHistory& history = attempt.crash_history();
  const std::optional<std::size_t> most = history.most_suspects();
  if (most && !attempt.slot.most_suspects) {
    const std::string why =
        fmt::format("in quarantine, because {} processes died while it ran", history.deaths);
    if (!attempt.services.core.lock()->slots.admit_suspect(attempt.slot, *most)) {
      const Crashed error{why + "; it waits for other such jobs"};
      return conclusion.postpone(attempt, job::Postponement::Reason::quarantine, error);
    }
    attempt.log(why, LogLevel::warn);
    attempt.services.logger.flush();
  }
  return announce(attempt, conclusion,
                  most == 1 ? Attempt::Start::as_only_suspect : Attempt::Start::among_others);
}

std::optional<Ending> retract_start(Attempt& attempt, const Conclusion& conclusion) {
  if (!attempt.crash_history().has_seen_death) return std::nullopt;
  return announce(attempt, conclusion, Attempt::Start::not_yet);
}

Ending bury_crashed(Attempt& attempt, const Conclusion& conclusion) {
  const job::CrashHistory& history = attempt.crash_history();
  const std::optional<job::Crash> crash = job::CrashHistory::last_crash(attempt.fields);
  const bool is_proven = crash && history.crashes >= job::CrashHistory::most_crashes;
  const Crashed error{is_proven
                          ? fmt::format("it crashed the process {} times, the last with {}",
                                        history.crashes, crash->signal)
                          : fmt::format("the process died {} times while running it; it may "
                                        "exhaust memory, call exit, or crash on another thread",
                                        history.deaths)};
  // A crash was counted as it happened.
  if (!is_proven) count_against_class(attempt.services.store, attempt, attempt.services.logger);
  job::Failure failure{error};
  if (crash) failure.backtrace = crash->stack;
  // A hook may be what ends the process, and then gets one more chance to do so.
  if (history.has_outlasted_burial())
    return conclusion.bury_without_hooks(attempt, error, std::move(failure));
  if (auto ending = announce(attempt, conclusion, Attempt::Start::as_only_suspect))
    return std::move(*ending);
  return conclusion.bury(attempt, error, std::move(failure));
}

void count_against_class(store::Store& store, const Context& job, telemetry::Logger& logger) {
  constexpr int most_jobs = 5;
  const std::string name{job.class_name()};
  const std::string reason =
      fmt::format("{} of its jobs crashed a server within 10 minutes", most_jobs);
  try {
    const std::string_view id =
        job.jid().empty() ? first_characters(job.payload(), 255) : job.jid();
    if (!store::count_crashed_job(store, name, id, most_jobs, 10min)) return;
    const Time now = store::redis_now(store.home());
    store::set_control(store, {store::Control::Kind::pause, name, "interlock", reason, now},
                       store::AuditEntry{now, "interlock", "pause", name, reason});
    logger.write(LogLevel::error,
                 fmt::format("paused {}, because {}; `interlock resume` undoes that",
                             in_quotes(name), reason));
  } catch (const Error& error) {
    logger.write(LogLevel::error,
                 fmt::format("cannot count a crash of {}: {}", in_quotes(name), error.what()));
  }
}

}  // namespace interlock::server
