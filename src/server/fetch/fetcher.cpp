#include "server/fetch/fetcher.hpp"

#include <algorithm>

namespace interlock::server {

Fetcher::Fetcher(PartitionFetcher::Parts parts, std::string_view redis_url,
                 const ServedQueues& queues, const PolicySource& policy)
    : parts_{std::move(parts)},
      queues_{queues},
      policy_{policy},
      database_{redis_url},
      thread_{[this](const std::stop_token& stop) { work(stop); }} {}

void Fetcher::work(const std::stop_token& stop) {
  name_this_thread("fetcher");
  const std::stop_callback wake{stop, [&] { core_.fetcher_wakeup.notify(); }};
  while (!stop.stop_requested()) {
    follow_partitions();
    const PartitionPicker::Turn turn = picker_.next(steady_now());
    const std::shared_ptr<const gates::Policy> policy = policy_.current();
    FetchPlan plan = core_.lock()->planner.plan(policy.get(), turn.partition);
    state_.epoch = plan.epoch;
    state_.quiet = core_.is_quiet();
    state_.has_room = plan.has_room;

    for (RoundTrip& trip : plan.round_trips) {
      PartitionState& partition = *trip.partition;
      if (trip.fetch > 0) picker_.taken(partition);
      send(fetchers_[partition.index], std::move(trip), stop);
    }
    if (plan.round_trips.empty()) {
      serve_idle_partitions(std::min(plan.next_event, turn.patience_ends), stop);
    } else if (!is_alone()) {
      serve_idle_partitions(SteadyTime{}, stop);
    }
  }
}

void Fetcher::follow_partitions() {
  auto queues = queues_.current();
  if (queues == state_.queues && fetchers_.size() == core_.partition_count()) return;
  state_.queues = std::move(queues);
  const std::vector<PartitionState*> partitions = core_.lock()->partitions.list();
  for (PartitionState* partition : std::span{partitions}.subspan(fetchers_.size())) {
    fetchers_.emplace_back(parts_, *partition, database_);
  }
  picker_.follow(partitions, *state_.queues);
}

void Fetcher::send(PartitionFetcher& fetcher, std::optional<RoundTrip> trip,
                   const std::stop_token& stop) {
  if (is_alone()) return fetcher.serve(state_, trip ? &*trip : nullptr, stop);
  fetcher.partition.is_busy = true;
  fetcher.partition.busy_since = steady_now();
  const auto shared = trip ? std::make_shared<RoundTrip>(std::move(*trip)) : nullptr;
  io_pool_.send([this, &fetcher, state = state_, shared, stop] {
    fetcher.serve(state, shared.get(), stop);
    fetcher.partition.is_busy = false;
    core_.fetcher_wakeup.notify();
  });
}

/// Serves those that are due, or else waits for the deadline, a watcher or the core.
void Fetcher::serve_idle_partitions(SteadyTime deadline, const std::stop_token& stop) {
  const Wakeup& wakeup = core_.fetcher_wakeup;
  const SteadyTime now = steady_now();
  descriptors_.assign(1, {wakeup.descriptor(), POLLIN, 0});
  listeners_.assign(1, nullptr);
  for (PartitionFetcher& fetcher : fetchers_) {
    if (fetcher.partition.is_busy) continue;
    const SteadyTime due = fetcher.due(state_);
    if (due <= now) {
      send(fetcher, std::nullopt, stop);
      if (is_alone()) return;
      continue;
    }
    deadline = std::min(deadline, due);
    fetcher.add_descriptors(descriptors_);
    listeners_.resize(descriptors_.size(), &fetcher);
  }

  poll_until(descriptors_, deadline);
  if (descriptors_.front().revents != 0) wakeup.clear();
  const PartitionFetcher* sent = nullptr;
  for (std::size_t index = 1; index < descriptors_.size(); ++index) {
    if (descriptors_[index].revents == 0 || listeners_[index] == sent) continue;
    sent = listeners_[index];
    send(*listeners_[index], std::nullopt, stop);
  }
}

}  // namespace interlock::server
