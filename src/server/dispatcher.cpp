#include "server/dispatcher.hpp"

#include <algorithm>

namespace interlock::server {

Dispatcher::Dispatcher(Services& services, std::function<void()> on_unregistered)
    : services_{services},
      on_unregistered_{std::move(on_unregistered)},
      database_{services.options.redis_url},
      thread_{[this](const std::stop_token& stop) { work(stop); }} {}

void Dispatcher::work(const std::stop_token& stop) {
  name_this_thread("dispatcher");
  Floor& floor = services_.floor;
  const std::stop_callback wake{stop, [&] { floor.news().notify(); }};
  while (!stop.stop_requested()) {
    follow_sources();
    const Turns::Turn turn = turns_.next(steady_now());
    Agenda agenda = floor.plan(services_.policy.current().get(), turn.source);
    orders_.life = agenda.life;
    orders_.quiet = floor.is_quiet();
    orders_.has_room = agenda.has_room;

    for (Plan& plan : agenda.plans) {
      Source& source = *plan.source;
      if (plan.fetch > 0) turns_.taken(source);
      send(stations_[source.index], std::move(plan), stop);
    }
    if (agenda.plans.empty()) {
      attend_to_the_others(std::min(agenda.next_event, turn.patience_ends), stop);
    } else if (!is_alone()) {
      attend_to_the_others(SteadyTime{}, stop);
    }
  }
}

void Dispatcher::follow_sources() {
  auto queues = services_.queues.current();
  if (queues == orders_.queues && stations_.size() == services_.floor.source_count()) return;
  orders_.queues = std::move(queues);
  const std::vector<Source*> sources = services_.floor.sources();
  for (Source* source : std::span{sources}.subspan(stations_.size())) {
    stations_.emplace_back(services_, *source, database_, on_unregistered_);
  }
  turns_.follow(sources, *orders_.queues);
}

void Dispatcher::send(Station& station, std::optional<Plan> plan, const std::stop_token& stop) {
  if (is_alone()) return station.serve(orders_, plan ? &*plan : nullptr, stop);
  station.source.is_away = true;
  station.source.left_at = steady_now();
  const auto held = plan ? std::make_shared<Plan>(std::move(*plan)) : nullptr;
  couriers_.send([this, &station, orders = orders_, held, stop] {
    station.serve(orders, held.get(), stop);
    station.source.is_away = false;
    services_.floor.news().notify();
  });
}

/// Sends the stations that are due, or else waits for the deadline, a doorbell or news.
void Dispatcher::attend_to_the_others(SteadyTime deadline, const std::stop_token& stop) {
  const Wakeup& news = services_.floor.news();
  const SteadyTime now = steady_now();
  descriptors_.assign(1, {news.descriptor(), POLLIN, 0});
  listeners_.assign(1, nullptr);
  for (Station& station : stations_) {
    if (station.source.is_away) continue;
    const SteadyTime due = station.due(orders_);
    if (due <= now) {
      send(station, std::nullopt, stop);
      if (is_alone()) return;
      continue;
    }
    deadline = std::min(deadline, due);
    station.add_descriptors(descriptors_);
    listeners_.resize(descriptors_.size(), &station);
  }

  poll_until(descriptors_, deadline);
  if (descriptors_.front().revents != 0) news.clear();
  const Station* sent = nullptr;
  for (std::size_t index = 1; index < descriptors_.size(); ++index) {
    if (descriptors_[index].revents == 0 || listeners_[index] == sent) continue;
    sent = listeners_[index];
    send(*listeners_[index], std::nullopt, stop);
  }
}

}  // namespace interlock::server
