#include "server/fetch/served_queues.hpp"

#include <algorithm>

#include "server/worker_registry.hpp"
#include "store/queue_weights.hpp"

namespace interlock::server {
namespace {

Names declared_by(const Workers& workers) {
  Names names;
  for (const auto& [name, worker] : registry_of(workers).definitions) {
    names.insert(worker.options.queue);
    if (worker.options.retry_queue) names.insert(*worker.options.retry_queue);
  }
  return names;
}

std::vector<QueueOption> with_equal_weights(const Names& names) {
  std::vector<QueueOption> queues;
  queues.reserve(names.size());
  for (const std::string& name : names) queues.push_back({name, 1});
  return queues;
}

std::vector<QueueOption> without_repeats(const std::vector<QueueOption>& named) {
  std::vector<QueueOption> queues;
  for (const QueueOption& queue : named) store::add_queue(queues, queue);
  return queues;
}

}  // namespace

ServedQueues::ServedQueues(const Workers& workers, const ServerOptions& options,
                           std::function<void()> on_change)
    : all_{options.queues.empty() ? with_equal_weights(declared_by(workers))
                                  : without_repeats(options.queues)},
      on_change_{std::move(on_change)},
      declared_{declared_by(workers)} {
  if (registry_of(workers).definitions.empty()) {
    for (const QueueOption& queue : all_) left_.insert(queue.name);
  }
  publish();
}

std::vector<std::string> ServedQueues::names() const {
  std::vector<std::string> names;
  std::ranges::transform(all_, std::back_inserter(names), &QueueOption::name);
  return names;
}

ServedQueues::List ServedQueues::current() const {
  const std::lock_guard lock{mutex_};
  return current_;
}

bool ServedQueues::takes_from(std::string_view queue) const {
  const List queues = current();
  return std::ranges::find(*queues, queue, &QueueOption::name) != queues->end();
}

void ServedQueues::leave(const std::string& queue) {
  const std::lock_guard lock{mutex_};
  if (left_.insert(queue).second) publish();
}

bool ServedQueues::leave_if_undeclared(const std::string& queue) {
  const std::lock_guard lock{mutex_};
  if (declared_.contains(queue)) return false;
  if (left_.insert(queue).second) publish();
  return true;
}

void ServedQueues::take_back(const std::string& queue) {
  const std::lock_guard lock{mutex_};
  declared_.insert(queue);
  if (left_.erase(queue) > 0) publish();
}

void ServedQueues::publish() {
  std::vector<QueueOption> queues = all_;
  std::erase_if(queues, [&](const QueueOption& queue) { return left_.contains(queue.name); });
  current_ = std::make_shared<const std::vector<QueueOption>>(std::move(queues));
  on_change_();
}

}  // namespace interlock::server
