#pragma once

#include <algorithm>
#include <utility>

#include "support/host.hpp"
#include "support/time.hpp"

namespace interlock::server {

/// Measures a thread's processor time from lap to lap. Asking the kernel costs as much as a whole
/// quick job, so a lap too short to have held a wait counts as all processor time.
class CpuMeter {
 public:
  Duration lap(SteadyTime now) {
    const Duration elapsed = now - std::exchange(lap_start_, now);
    if (elapsed < std::chrono::microseconds{20}) {
      used_ += elapsed;
      return elapsed;
    }
    const Duration before = std::exchange(used_, thread_cpu_time());
    return std::clamp(used_ - before, Duration::zero(), elapsed);
  }

 private:
  SteadyTime lap_start_{};
  Duration used_{};
};

}  // namespace interlock::server
