#include "postgres/embargo.hpp"

#include <exception>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "store/shards.hpp"
#include "support/text.hpp"

namespace interlock::postgres {

void Embargo::use(const std::string& redis_url) {
  const std::lock_guard lock{mutex_};
  if (!store_) store_.emplace(redis_url);
}

void Embargo::impose(std::string_view queue) {
  const std::lock_guard lock{mutex_};
  queues_.emplace(queue);
}

std::vector<std::string> Embargo::queues() const {
  const std::lock_guard lock{mutex_};
  return {queues_.begin(), queues_.end()};
}

void Embargo::review() {
  std::exception_ptr failure;
  for (const std::string& queue : queues()) {
    try {
      try_writing(queue);
      const std::lock_guard lock{mutex_};
      queues_.erase(queue);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// WAIT says nothing after a command that has changed nothing.
void Embargo::try_writing(const std::string& queue) {
  for (const store::Partition* partition : store::partitions_of(*store_, queue)) {
    const redis::Command write{"SET", partition->keys.probe(), "", "PX", 1};
    const redis::Answer answer = store_->database.send({.commands = {&write, 1}, .confirm = true});
    // Any other refusal is quick, and a push may fare better.
    if (redis::is_passing_refusal(answer.replies.front())) {
      redis::throw_if_refused(write, answer.replies.front());
    }
    if (!answer.confirmed) {
      throw RedisError{
          fmt::format("the replicas of the queue {} do not confirm writes", in_quotes(queue))};
    }
  }
}

}  // namespace interlock::postgres
