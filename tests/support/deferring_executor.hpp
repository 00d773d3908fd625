#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "server/launcher.hpp"

namespace interlock::test {

/// As a pool of processes would, it admits every job on one thread and hears of their ends later,
/// on another: that of the test.
class DeferringExecutor final : public server::Executor {
 public:
  explicit DeferringExecutor(std::size_t capacity) : capacity_{capacity} {}

  std::size_t capacity() const override { return capacity_; }

  void start(std::deque<server::Processor>& processors) override {
    processors_ = &processors;
    thread_ = std::jthread{[this](const std::stop_token& stop) {
      std::unique_lock lock{mutex_};
      while (changed_.wait(lock, stop, [this] { return !woken_.empty(); })) {
        const std::size_t slot = woken_.back();
        woken_.pop_back();
        lock.unlock();
        server::Attempt* attempt = processors_->at(slot).next();
        lock.lock();
        if (attempt != nullptr) begun_.push_back(attempt);
      }
    }};
  }

  void wake(std::size_t slot) override {
    const std::lock_guard lock{mutex_};
    woken_.push_back(slot);
    changed_.notify_all();
  }

  std::size_t begun() const {
    const std::lock_guard lock{mutex_};
    return begun_.size();
  }

  /// Runs the code of the job that began last, and ends it.
  void finish_latest() {
    std::unique_lock lock{mutex_};
    server::Attempt& attempt = *begun_.back();
    begun_.pop_back();
    lock.unlock();
    server::Processor& processor = processors_->at(attempt.slot.number);
    try {
      processor.finish(attempt.perform({}), {.until = steady_now()});
    } catch (const std::exception& error) {
      processor.finish(error, {.until = steady_now()});
    }
    wake(attempt.slot.number);
  }

 private:
  std::size_t capacity_;
  std::deque<server::Processor>* processors_ = nullptr;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::size_t> woken_;
  std::vector<server::Attempt*> begun_;
  std::jthread thread_;
};

}  // namespace interlock::test
