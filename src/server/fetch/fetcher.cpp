#include "server/fetch/fetcher.hpp"

#include <algorithm>

namespace interlock::server {

Fetcher::Fetcher(Services& services, std::function<void()> on_unregistered)
    : services_{services},
      on_unregistered_{std::move(on_unregistered)},
      database_{services.options.redis_url},
      thread_{[this](const std::stop_token& stop) { work(stop); }} {}

void Fetcher::work(const std::stop_token& stop) {
  name_this_thread("dispatcher");
  LocalQueue& floor = services_.floor;
  const std::stop_callback wake{stop, [&] { floor.news().notify(); }};
  while (!stop.stop_requested()) {
    follow_partitions();
    const PartitionPicker::Turn turn = turns_.next(steady_now());
    Agenda agenda = floor.plan(services_.policy.current().get(), turn.partition);
    orders_.epoch = agenda.epoch;
    orders_.quiet = floor.is_quiet();
    orders_.has_room = agenda.has_room;

    for (Plan& plan : agenda.plans) {
      PartitionState& partition = *plan.partition;
      if (plan.fetch > 0) turns_.taken(partition);
      send(fetchers_[partition.index], std::move(plan), stop);
    }
    if (agenda.plans.empty()) {
      attend_to_the_others(std::min(agenda.next_event, turn.patience_ends), stop);
    } else if (!is_alone()) {
      attend_to_the_others(SteadyTime{}, stop);
    }
  }
}

void Fetcher::follow_partitions() {
  auto queues = services_.queues.current();
  if (queues == orders_.queues && fetchers_.size() == services_.floor.partition_count()) return;
  orders_.queues = std::move(queues);
  const std::vector<PartitionState*> partitions = services_.floor.partitions();
  for (PartitionState* partition : std::span{partitions}.subspan(fetchers_.size())) {
    fetchers_.emplace_back(services_, *partition, database_, on_unregistered_);
  }
  turns_.follow(partitions, *orders_.queues);
}

void Fetcher::send(PartitionFetcher& fetcher, std::optional<Plan> plan,
                   const std::stop_token& stop) {
  if (is_alone()) return fetcher.serve(orders_, plan ? &*plan : nullptr, stop);
  fetcher.partition.is_away = true;
  fetcher.partition.left_at = steady_now();
  const auto held = plan ? std::make_shared<Plan>(std::move(*plan)) : nullptr;
  couriers_.send([this, &fetcher, orders = orders_, held, stop] {
    fetcher.serve(orders, held.get(), stop);
    fetcher.partition.is_away = false;
    services_.floor.news().notify();
  });
}

/// Sends the fetchers that are due, or else waits for the deadline, a watcher or news.
void Fetcher::attend_to_the_others(SteadyTime deadline, const std::stop_token& stop) {
  const Wakeup& news = services_.floor.news();
  const SteadyTime now = steady_now();
  descriptors_.assign(1, {news.descriptor(), POLLIN, 0});
  listeners_.assign(1, nullptr);
  for (PartitionFetcher& fetcher : fetchers_) {
    if (fetcher.partition.is_away) continue;
    const SteadyTime due = fetcher.due(orders_);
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
  if (descriptors_.front().revents != 0) news.clear();
  const PartitionFetcher* sent = nullptr;
  for (std::size_t index = 1; index < descriptors_.size(); ++index) {
    if (descriptors_[index].revents == 0 || listeners_[index] == sent) continue;
    sent = listeners_[index];
    send(*listeners_[index], std::nullopt, stop);
  }
}

}  // namespace interlock::server
