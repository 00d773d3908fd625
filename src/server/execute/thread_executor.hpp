#pragma once

#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>

#include <interlock/workers.hpp>

#include "server/execute/executor.hpp"

namespace interlock::server {

/// Runs each job, inside the server's middleware, on a thread that it has to itself.
class ThreadExecutor final : public Executor {
 public:
  ThreadExecutor(std::size_t count, std::span<const ServerMiddleware> middleware)
      : middleware_{middleware}, threads_(count) {}

  std::size_t capacity() const override { return threads_.size(); }
  void start(std::deque<Processor>& processors) override;
  void wake(std::size_t slot) override { threads_[slot].wake(); }

 private:
  struct Thread {
    void wake();
    void wait();

    std::mutex mutex;
    std::condition_variable woken;
    bool is_woken = false;
    std::jthread thread;
  };

  void work(Thread& self, Processor& processor, const std::stop_token& stop) const;

  std::span<const ServerMiddleware> middleware_;
  std::deque<Thread> threads_;
};

}  // namespace interlock::server
