#include "telemetry/outage.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace interlock::telemetry {

using namespace std::chrono_literals;

Duration OutageLog::failed(std::string_view cause) {
  if (!since_) {
    since_ = steady_now();
    logger_.write(level_, fmt::format("cannot {}, and will keep trying: {}", activity_, cause));
  }
  return std::clamp<Duration>(steady_now() - *since_, 10ms, 500ms);
}

void OutageLog::succeeded() {
  if (!since_) return;
  const Duration length = steady_now() - *std::exchange(since_, std::nullopt);
  logger_.write(LogLevel::warn,
                fmt::format("can {} again after {}", activity_, format_duration(length)));
}

}  // namespace interlock::telemetry
