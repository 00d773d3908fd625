#include "server/chore.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

Duration Trouble::failed(std::string_view cause) {
  if (!since_) {
    since_ = steady_now();
    logger_.write(LogLevel::error,
                  fmt::format("cannot {}, and will keep trying: {}", activity_, cause));
  }
  return std::clamp<Duration>(steady_now() - *since_, 10ms, 500ms);
}

void Trouble::succeeded() {
  if (!since_) return;
  const Duration length = steady_now() - *std::exchange(since_, std::nullopt);
  logger_.write(LogLevel::warn,
                fmt::format("can {} again after {}", activity_, format_duration(length)));
}

Chore::Chore(const char* thread_name, const char* activity, telemetry::Logger& logger,
             std::function<Duration()> step)
    : trouble_{activity, logger}, repeater_{thread_name, [this, step = std::move(step)] {
                                              try {
                                                const Duration wait = step();
                                                trouble_.succeeded();
                                                return wait;
                                              } catch (const std::exception& error) {
                                                return trouble_.failed(error.what());
                                              }
                                            }} {}

std::string current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return std::string{first_characters(error.what(), 1000)};
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

}  // namespace interlock::server
