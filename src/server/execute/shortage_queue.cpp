#include "server/execute/shortage_queue.hpp"

#include <system_error>
#include <utility>

namespace interlock::server {
namespace {

/// Other code, and other processes, give things back without saying so.
constexpr Duration retry_interval = std::chrono::milliseconds{50};

}  // namespace

/// One thread's place in the queue.
class ShortageQueue::Place {
 public:
  explicit Place(ShortageQueue& queue) : queue_{queue} {
    const std::lock_guard lock{queue_.mutex_};
    waiter_ = queue_.waiters_.emplace(queue_.waiters_.end());
  }

  ~Place() {
    {
      const std::lock_guard lock{queue_.mutex_};
      queue_.waiters_.erase(waiter_);
    }
    queue_.notify();
  }

  /// Returns whether it is this thread's turn to try.
  bool wait(SteadyTime deadline, const std::stop_token& stop) {
    std::unique_lock lock{queue_.mutex_};
    const auto is_first = [this] { return queue_.waiters_.begin() == waiter_; };
    if (!waiter_->wait_until(lock, stop, deadline, is_first)) return false;
    waiter_->wait_for(lock, stop, retry_interval,
                      [this] { return std::exchange(queue_.released_, false); });
    return !stop.stop_requested() && steady_now() < deadline;
  }

 private:
  ShortageQueue& queue_;
  std::list<std::condition_variable_any>::iterator waiter_;
};

bool ShortageQueue::retry(const std::function<void()>& attempt,
                          const std::function<void()>& before_waiting, SteadyTime deadline,
                          const std::stop_token& stop) {
  const auto succeeds = [&] {
    try {
      attempt();
      return true;
    } catch (const std::system_error&) {
      const std::lock_guard lock{mutex_};
      shortage_ = std::current_exception();
      return false;
    }
  };
  const auto nobody_waits = [this] {
    const std::lock_guard lock{mutex_};
    return waiters_.empty();
  };
  if (nobody_waits() && succeeds()) return true;

  before_waiting();
  for (Place place{*this}; place.wait(deadline, stop);) {
    if (succeeds()) return true;
  }
  if (stop.stop_requested()) return false;
  const std::lock_guard lock{mutex_};
  std::rethrow_exception(shortage_);
}

void ShortageQueue::notify() {
  const std::lock_guard lock{mutex_};
  released_ = true;
  if (!waiters_.empty()) waiters_.front().notify_one();
}

}  // namespace interlock::server
