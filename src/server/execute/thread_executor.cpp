#include "server/execute/thread_executor.hpp"

#include <algorithm>
#include <system_error>

#include <fmt/format.h>

#include "server/processor.hpp"
#include "support/fatal_signals.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

/// Measures what this thread uses for one job after another.
class UsageMeter {
 public:
  void begin(SteadyTime now) {
    cpu_lap(now);
    before_ = redis::Usage::of_this_thread();
  }

  ResourceUsage read() {
    const SteadyTime now = steady_now();
    const redis::Usage& total = redis::Usage::of_this_thread();
    return {now,
            cpu_lap(now),
            {total.calls - before_.calls, total.duration - before_.duration,
             total.lost_replies - before_.lost_replies}};
  }

 private:
  // Asking the kernel costs as much as a whole quick job, so a lap too short to have held a wait
  // counts as all processor time.
  Duration cpu_lap(SteadyTime now) {
    const Duration elapsed = now - std::exchange(lap_start_, now);
    if (elapsed < std::chrono::microseconds{20}) {
      cpu_ += elapsed;
      return elapsed;
    }
    const Duration before = std::exchange(cpu_, thread_cpu_time());
    return std::clamp(cpu_ - before, Duration::zero(), elapsed);
  }

  SteadyTime lap_start_{};
  Duration cpu_{};
  redis::Usage before_;
};

}  // namespace

void ThreadExecutor::start(std::deque<Processor>& processors) {
  for (std::size_t slot = 0; slot < threads_.size(); ++slot) {
    try {
      threads_[slot].thread = std::jthread{[this, &processors, slot](const std::stop_token& stop) {
        work(threads_[slot], processors[slot], stop);
      }};
    } catch (const std::system_error& cause) {
      throw Error{fmt::format("cannot start more than {} job threads: {}", slot, cause.what())};
    }
  }
}

void ThreadExecutor::work(Thread& self, Processor& processor, const std::stop_token& stop) const {
  name_this_thread("job");
  const SignalStack for_stack_overflows;
  const std::stop_callback wake_to_end{stop, [&] { self.wake(); }};
  UsageMeter meter;
  for (self.wait(); !stop.stop_requested(); self.wait()) {
    while (Attempt* attempt = processor.next()) {
      meter.begin(attempt->slot.started);
      std::optional<Outcome> outcome;
      try {
        outcome = attempt->perform(middleware_);
      } catch (const std::exception& error) {
        processor.finish(error, meter.read());
      } catch (...) {
        processor.finish(Error{current_exception_text()}, meter.read());
      }
      if (outcome) processor.finish(std::move(*outcome), meter.read());
    }
  }
}

void ThreadExecutor::Thread::wake() {
  {
    const std::lock_guard lock{mutex};
    is_woken = true;
  }
  woken.notify_one();
}

void ThreadExecutor::Thread::wait() {
  std::unique_lock lock{mutex};
  woken.wait(lock, [this] { return std::exchange(is_woken, false); });
}

}  // namespace interlock::server
