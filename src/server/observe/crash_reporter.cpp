#include "server/observe/crash_reporter.hpp"

#include <cstring>

#include <fmt/format.h>

#include "server/admit/quarantine.hpp"
#include "store/inflight/crashes.hpp"
#include "support/stack_trace.hpp"
#include "support/text.hpp"

namespace interlock::server {

void CrashReporter::report(const FatalSignal& signal) {
  job::Crash crash{fmt::format("SIG{}", ::sigabbrev_np(signal.number)), ""};
  const auto* attempt = dynamic_cast<const Attempt*>(signal.job);
  if (attempt != nullptr && (!attempt->slot.job || !attempt->has_read_job())) attempt = nullptr;
  // Naming the frames is the likeliest step to hang, so the blame does not wait for it.
  const bool records = attempt != nullptr && attempt->job().partition().liveness.is_in_touch();
  if (records) {
    record(*attempt, crash);
    count_against_class(store_, *attempt, monitor_.logger);
  }
  crash.stack = describe_stack(FatalSignal::await_stack());
  log(attempt, crash);
  if (records) record(*attempt, crash);
  monitor_.logger.flush();
}

void CrashReporter::log(const Attempt* attempt, const job::Crash& crash) {
  telemetry::Fields fields = monitor_.logger.fields();
  std::string message = "the process crashed outside any job, with " + crash.signal;
  if (attempt != nullptr) {
    const std::string_view name = first_characters(attempt->class_name(), 255);
    const std::string_view jid = first_characters(attempt->jid(), 255);
    message = fmt::format("{} JID-{}: crashed the process with {}", name, jid, crash.signal);
    fields.text("class", name)
        .text("jid", jid)
        .text("queue", attempt->queue())
        .text("job_status", "crashed");
  }
  monitor_.logger.write(LogLevel::error, message,
                        fields.text("signal", crash.signal).text("stack", crash.stack));
}

void CrashReporter::record(const Attempt& attempt, const job::Crash& crash) {
  // By then the process is surely gone.
  constexpr Duration delay = FatalSignalHandler::longest_report + std::chrono::seconds{1};
  try {
    const store::Partition& own = store_.partition(attempt.job().partition().keys);
    store::record_crash(own, identity_, std::pair{attempt.job().position(), crash}, delay);
    for (const store::Partition* other : partitions_.reachable(store_)) {
      if (other != &own && crash.stack.empty())
        store::record_crash(*other, identity_, std::nullopt, delay);
    }
  } catch (const Error& error) {
    monitor_.logger.write(LogLevel::error,
                          fmt::format("cannot record the crash: {}", error.what()));
  }
}

}  // namespace interlock::server
