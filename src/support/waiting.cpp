#include "support/waiting.hpp"

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <mutex>

#include <pthread.h>
#include <sys/eventfd.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {

bool sleep_unless_stopped(const std::stop_token& stop, Duration duration) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, std::min(duration, Duration::max() / 2),
                                         [] { return false; });
  return !stop.stop_requested();
}

bool poll_until(std::span<pollfd> descriptors, SteadyTime deadline) {
  for (;;) {
    const SteadyTime now = steady_now();
    const std::int64_t nanoseconds = (std::max(deadline, now) - now).count();
    const timespec timeout{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    const int ready = ::ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) throw Error{"cannot poll: " + error_text(errno)};
  }
}

Wakeup::Wakeup() : event_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  if (!event_) throw Error{"cannot create an eventfd: " + error_text(errno)};
}

void Wakeup::notify() const {
  ::eventfd_write(event_.get(), 1);
}

void Wakeup::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(event_.get(), &count);
}

Repeater::Repeater(const char* thread_name, std::function<Duration()> step)
    : thread_{[this, thread_name, step = std::move(step)](const std::stop_token& stop) {
        name_this_thread(thread_name);
        const std::stop_callback wake{stop, [this] { hurry(); }};
        while (!stop.stop_requested()) {
          const Duration wait = step();
          pollfd hurried{wakeup_.descriptor(), POLLIN, 0};
          if (poll_until({&hurried, 1}, steady_now() + wait)) wakeup_.clear();
        }
      }} {}

void name_this_thread(const char* name) {
  ::pthread_setname_np(::pthread_self(), name);
}

}  // namespace interlock
