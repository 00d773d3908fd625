#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace interlock::server {

/// Threads for calls that may block. None waits behind another: if all are busy, there is one
/// more. The destructor drops those that have not begun, and waits for the rest.
class IoPool {
 public:
  void send(std::function<void()> call);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wakeup_;
  std::deque<std::function<void()>> calls_;
  std::size_t idle_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace interlock::server
