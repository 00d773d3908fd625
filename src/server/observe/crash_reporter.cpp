#include "server/observe/crash_reporter.hpp"

#include <cstring>

#include <fmt/format.h>

#include "server/admit/quarantine.hpp"
#include "store/inflight/crashes.hpp"
#include "support/stack_trace.hpp"
#include "support/text.hpp"

namespace interlock::server {

void CrashReporter::report(const FatalSignal& signal) {
  // By then the process is surely gone.
  constexpr Duration delay = FatalSignalHandler::longest_report + std::chrono::seconds{1};
  const job::Crash crash{fmt::format("SIG{}", ::sigabbrev_np(signal.number)),
                         describe_stack(signal.stack)};
  const auto* attempt = dynamic_cast<const Attempt*>(signal.job);
  if (attempt != nullptr && (!attempt->slot.job || !attempt->has_read_job())) attempt = nullptr;

  telemetry::Logger& logger = monitor_.logger;
  telemetry::Fields fields = logger.fields();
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
  logger.write(LogLevel::error, message,
               fields.text("signal", crash.signal).text("stack", crash.stack));
  try {
    if (attempt != nullptr) {
      const store::Partition& own = store_.partition(attempt->job().partition().keys);
      store::record_crash(own, identity_, std::pair{attempt->job().position(), crash}, delay);
      count_against_class(store_, *attempt, logger);
      for (const store::Partition* other : partitions_.reachable(store_)) {
        if (other != &own) store::record_crash(*other, identity_, std::nullopt, delay);
      }
    }
  } catch (const Error& error) {
    logger.write(LogLevel::error, fmt::format("cannot record the crash: {}", error.what()));
  }
  logger.flush();
}

}  // namespace interlock::server
