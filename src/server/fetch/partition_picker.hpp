#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <interlock/server.hpp>

#include "server/fetch/partition_state.hpp"

namespace interlock::server {

/// Decides which partition is fetched from next. Within one partition the fetch script keeps the
/// queues' order and weights; this keeps them between the partitions of a Cluster, and passes over
/// a primary that is slow or does not answer. Only the fetcher's thread uses it.
class PartitionPicker {
 public:
  struct Turn {
    /// Null if no partition has jobs, or the one whose turn it is has to be waited for.
    const PartitionState* partition = nullptr;
    /// When that wait ends at the latest.
    SteadyTime patience_ends = SteadyTime::max();
  };

  void follow(std::span<PartitionState* const> partitions, std::span<const QueueOption> queues);
  /// Also sets each partition's `is_idle` and `response`.
  Turn next(SteadyTime now);
  void taken(const PartitionState& partition);

 private:
  struct Contender {
    PartitionState* partition;
    /// Its queue's position, unless that is not served.
    std::optional<std::size_t> queue;
    std::uint64_t last_turn = 0;

    bool contends() const;
  };

  SteadyTime judge_responses(SteadyTime now);
  std::optional<std::size_t> choose_queue();

  std::vector<Contender> contenders_;
  /// Empty for a strict order.
  std::vector<int> weights_;
  /// A draw stands until it has been used, or weights would favour whoever is idle.
  std::optional<std::size_t> drawn_;
  std::uint64_t turns_ = 0;
};

}  // namespace interlock::server
