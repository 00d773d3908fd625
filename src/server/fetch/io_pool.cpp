#include "server/fetch/io_pool.hpp"

#include <utility>

#include "support/waiting.hpp"

namespace interlock::server {

void IoPool::send(std::function<void()> call) {
  {
    const std::lock_guard lock{mutex_};
    calls_.push_back(std::move(call));
    if (calls_.size() > idle_) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
      ++idle_;
    }
  }
  wakeup_.notify_one();
}

void IoPool::work(const std::stop_token& stop) {
  name_this_thread("io");
  std::unique_lock lock{mutex_};
  while (wakeup_.wait(lock, stop, [this] { return !calls_.empty(); }) && !stop.stop_requested()) {
    std::function<void()> call = std::move(calls_.front());
    calls_.pop_front();
    --idle_;
    lock.unlock();
    std::exchange(call, nullptr)();
    lock.lock();
    ++idle_;
  }
}

}  // namespace interlock::server
