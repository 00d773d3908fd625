#include "cli/chaos.hpp"

#include <cstdlib>
#include <stdexcept>

#include <fmt/format.h>
#include <sys/prctl.h>

#include "job/json.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cli {
namespace {

/// Ruby callers send `5` and `"5"` alike.
Duration seconds_in(const std::optional<RawJson>& argument, std::size_t index = 0) {
  if (!argument) return {};
  const std::string& json = argument->text;
  const auto seconds = parse_number<double>(json.starts_with('"') ? job::unescape(json) : json);
  if (!(seconds >= 0)) detail::Argument{json, index}.mismatch("a number of seconds");
  return from_seconds(*seconds);
}

struct Sleep {
  static constexpr std::string_view name = "Chaos::SleepWorker";
  static WorkerOptions options() { return {.retry = 3, .loggable_arguments = {0}}; }
  static void perform(Context& job, const RawJson& seconds) { job.sleep_for(seconds_in(seconds)); }
};

struct CpuSpin {
  static constexpr std::string_view name = "Chaos::CpuSpinWorker";
  static WorkerOptions options() { return Sleep::options(); }
  static void perform(Context& job, const RawJson& seconds) {
    const SteadyTime end = steady_now() + seconds_in(seconds);
    while (steady_now() < end) job.throw_if_stopped();
  }
};

/// Fails its first `failures` attempts, or all of them.
struct Fail {
  static constexpr std::string_view name = "Chaos::FailWorker";
  static WorkerOptions options() {
    return {.retry = 3,
            .backoff = [](int, const std::exception&) { return std::chrono::seconds{1}; }};
  }
  static void perform(Context& job, std::optional<int> failures) {
    if (failures && job.attempt() > *failures) return;
    throw std::runtime_error{fmt::format("attempt {} failed on purpose", job.attempt())};
  }
};

struct Crash {
  static constexpr std::string_view name = "Chaos::CrashWorker";
  static void perform(Context& /*job*/) {
    ::prctl(PR_SET_DUMPABLE, 0);  // A crash on purpose needs no core dump.
    std::abort();
  }
};

/// Counts to `last`, with a checkpoint after each number.
struct Count {
  static constexpr std::string_view name = "Chaos::CountWorker";
  static void perform(Context& job, std::int64_t last, const std::optional<RawJson>& seconds_each) {
    for (auto counted = job.cursor<std::int64_t>().value_or(0); counted < last;) {
      job.sleep_for(seconds_in(seconds_each, 1));
      job.log(fmt::format("counted {} of {}", ++counted, last));
      job.checkpoint(counted);
    }
  }
};

}  // namespace

void add_chaos_workers(Workers& workers) {
  workers.add<Sleep>().add<CpuSpin>().add<Fail>().add<Crash>().add<Count>();
  workers.add({"Chaos::NoopWorker", {}, [](Context&) { return Outcome{}; }});
}

}  // namespace interlock::cli
