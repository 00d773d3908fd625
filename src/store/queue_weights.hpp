#pragma once

// Sidekiq's rules for the order of a server's queues.

#include <algorithm>
#include <span>
#include <vector>

#include <interlock/server.hpp>

namespace interlock::store {

inline constexpr int most_weight = 1'000'000;

/// One for each queue, or none if their order is strict.
inline std::vector<int> weights_of(std::span<const QueueOption> queues) {
  std::vector<int> weights;
  if (std::ranges::none_of(queues, [](auto& queue) { return queue.weight.has_value(); }))
    return weights;
  for (const QueueOption& queue : queues) weights.push_back(std::max(queue.weight.value_or(1), 1));
  return weights;
}

/// Naming a queue again adds to its weight.
inline void add_queue(std::vector<QueueOption>& queues, QueueOption queue) {
  const auto same = std::ranges::find(queues, queue.name, &QueueOption::name);
  if (same == queues.end()) {
    queues.push_back(std::move(queue));
  } else if (same->weight || queue.weight) {
    same->weight = std::min(most_weight, same->weight.value_or(1) + queue.weight.value_or(1));
  }
}

}  // namespace interlock::store
