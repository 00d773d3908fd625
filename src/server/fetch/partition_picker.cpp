#include "server/fetch/partition_picker.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "store/queue_weights.hpp"
#include "support/random.hpp"

namespace interlock::server {

using namespace std::chrono_literals;
using enum PartitionState::Response;

void PartitionPicker::follow(std::span<PartitionState* const> partitions,
                             std::span<const QueueOption> queues) {
  std::map<std::string_view, std::size_t> positions;
  for (const QueueOption& queue : queues) positions.emplace(queue.name, positions.size());
  contenders_.clear();
  for (PartitionState* partition : partitions) {
    const auto found = partition->keys.is_whole() ? positions.begin()
                                                  : positions.find(partition->keys.only_queue());
    contenders_.push_back(
        {partition, found != positions.end() ? std::optional{found->second} : std::nullopt});
  }
  weights_ = partitions.size() > 1 ? store::weights_of(queues) : std::vector<int>{};
  drawn_.reset();
}

bool PartitionPicker::Contender::contends() const {
  return queue && partition->has_jobs && partition->is_alive && !partition->is_clogged &&
         (partition->is_idle || partition->response == prompt);
}

PartitionPicker::Turn PartitionPicker::next(SteadyTime now) {
  Turn turn{.patience_ends = judge_responses(now)};
  const std::optional<std::size_t> queue = choose_queue();
  const Contender* chosen = nullptr;
  for (const Contender& each : contenders_) {
    if (each.queue != queue || !each.partition->is_idle || !each.contends()) continue;
    if (chosen == nullptr || each.last_turn < chosen->last_turn) chosen = &each;
  }
  if (chosen != nullptr) turn.partition = chosen->partition;
  return turn;
}

void PartitionPicker::taken(const PartitionState& partition) {
  contenders_.at(partition.index).last_turn = ++turns_;
  drawn_.reset();
}

/// Returns when the next verdict will change.
SteadyTime PartitionPicker::judge_responses(SteadyTime now) {
  Duration best = Duration::max();
  for (const Contender& each : contenders_) {
    if (const Duration took = each.partition->round_trip; took > 0s) best = std::min(best, took);
  }
  const Duration usual = best == Duration::max() ? 0s : 4 * best;

  SteadyTime next = SteadyTime::max();
  for (const Contender& each : contenders_) {
    PartitionState& partition = *each.partition;
    partition.is_idle = !partition.is_busy;
    partition.response = partition.round_trip.load() > usual + 2ms ? slow : prompt;
    if (partition.is_idle) continue;
    const SteadyTime overdue = partition.busy_since + usual + 50ms;
    const SteadyTime given_up = overdue + 1s;
    if (now >= overdue) partition.response = now >= given_up ? absent : stalled;
    if (now < given_up) next = std::min(next, now < overdue ? overdue : given_up);
  }
  return next;
}

std::optional<std::size_t> PartitionPicker::choose_queue() {
  std::optional<std::size_t> first;
  bool draw_stands = false;
  for (const Contender& each : contenders_) {
    if (!each.contends()) continue;
    if (!first || each.queue < first) first = each.queue;
    draw_stands = draw_stands || each.queue == drawn_;
  }
  if (weights_.empty() || !first) return first;
  if (draw_stands) return drawn_;

  std::vector<double> bounds(weights_.size());
  for (const Contender& each : contenders_) {
    if (each.contends()) bounds[*each.queue] = weights_[*each.queue];
  }
  std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
  const auto hit = std::ranges::upper_bound(bounds, random_fraction() * bounds.back());
  drawn_ = hit != bounds.end() ? std::optional<std::size_t>{hit - bounds.begin()} : first;
  return drawn_;
}

}  // namespace interlock::server
