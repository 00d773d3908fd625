#include "postgres/blocked_queues.hpp"

#include <exception>

#include <interlock/errors.hpp>

#include "store/placement.hpp"

namespace interlock::postgres {

void BlockedQueues::use(const std::string& redis_url) {
  const std::lock_guard lock{mutex_};
  if (!store_) store_.emplace(redis_url);
}

void BlockedQueues::add(std::string_view queue) {
  const std::lock_guard lock{mutex_};
  queues_.emplace(queue);
}

std::vector<std::string> BlockedQueues::queues() const {
  const std::lock_guard lock{mutex_};
  return {queues_.begin(), queues_.end()};
}

void BlockedQueues::review() {
  std::exception_ptr failure;
  for (const std::string& queue : queues()) {
    try {
      store::require_confirmed_writes(*store_, queue);
      const std::lock_guard lock{mutex_};
      queues_.erase(queue);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace interlock::postgres
