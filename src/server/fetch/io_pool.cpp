#include "server/fetch/io_pool.hpp"

#include <utility>

#include "support/waiting.hpp"

namespace interlock::server {

void IoPool::send(std::function<void()> errand) {
  {
    const std::lock_guard lock{mutex_};
    errands_.push_back(std::move(errand));
    if (errands_.size() > idle_) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
      ++idle_;
    }
  }
  wakeup_.notify_one();
}

void IoPool::work(const std::stop_token& stop) {
  name_this_thread("courier");
  std::unique_lock lock{mutex_};
  while (wakeup_.wait(lock, stop, [this] { return !errands_.empty(); }) && !stop.stop_requested()) {
    std::function<void()> errand = std::move(errands_.front());
    errands_.pop_front();
    --idle_;
    lock.unlock();
    std::exchange(errand, nullptr)();
    lock.lock();
    ++idle_;
  }
}

}  // namespace interlock::server
