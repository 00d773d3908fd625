#include "server/dispatcher.hpp"

#include <algorithm>

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// Each takes a connection. Further queues are polled.
constexpr std::size_t most_doorbells = 64;
constexpr Duration poll_interval = 50ms;
constexpr Duration audit_interval = 5s;

}  // namespace

Dispatcher::Dispatcher(Services& services, std::function<void()> on_unregistered)
    : services_{services},
      on_unregistered_{std::move(on_unregistered)},
      store_{services.options.redis_url},
      next_audit_{steady_now() + audit_interval},
      trouble_{"fetch and settle jobs", services.logger},
      fullness_{"store failed and postponed jobs", services.logger},
      thread_{[this](const std::stop_token& stop) { work(stop); }} {}

void Dispatcher::work(const std::stop_token& stop) {
  name_this_thread("dispatcher");
  const std::stop_callback wake{stop, [this] { services_.floor.news().notify(); }};
  while (!stop.stop_requested()) {
    follow_queues();
    const std::shared_ptr<const gates::Policy> policy = services_.policy.current();
    Plan plan = services_.floor.plan(policy.get(), queues_have_jobs_ && !queues_->empty());
    if (plan.is_empty()) {
      wait(plan);
    } else {
      exchange(std::move(plan), stop);
      const auto is_armed = [](const auto& doorbell) { return doorbell.first.is_armed(); };
      if (std::ranges::any_of(doorbells_, is_armed)) answer_doorbells(SteadyTime{});
    }
    do_housekeeping();
  }
}

void Dispatcher::follow_queues() {
  const bool quiet = services_.floor.is_quiet();
  auto queues = services_.queues();
  if (queues == queues_ && (!quiet || doorbells_.empty())) return;
  // One may have rung just now.
  if (!doorbells_.empty()) next_audit_ = steady_now();
  doorbells_.clear();
  queues_ = std::move(queues);
  for (const QueueOption& queue : *queues_) {
    if (!quiet && doorbells_.size() < most_doorbells)
      doorbells_.emplace_back(store::Doorbell{store_, queue.name}, 0);
  }
}

void Dispatcher::exchange(Plan plan, const std::stop_token& stop) {
  store::Exchange exchange{store_, services_.identity, last_batch_};
  exchange.settle(plan.report.settlements());
  exchange.free_keys(plan.keys);
  if (plan.trial) exchange.announce(*plan.trial);
  exchange.admit(plan.lots);
  exchange.fetch(*queues_, plan.fetch);

  const SteadyTime start = steady_now();
  std::optional<store::Exchange::Answer> answer = send_until_answered(exchange, stop);
  if (!answer) return;

  if (plan.fetch > 0) {
    std::size_t fetched = 0;
    for (const store::Batch& batch : answer->batches) fetched += batch.payloads.size();
    // If that is wrong, a doorbell rings as soon as it is armed.
    queues_have_jobs_ =
        fetched == plan.fetch || (fetched > 0 && queues_->size() > doorbells_.size());
    next_poll_ = SteadyTime::max();
  }
  if (answer->unsettled) {
    fullness_.failed(*answer->unsettled + "; they stay in flight meanwhile");
  } else if (plan.report.grows()) {
    fullness_.succeeded();
    dead_has_grown_ = dead_has_grown_ || plan.report.buries();
  }
  const std::optional<std::string> refusal =
      answer->unregistered ? "Redis has forgotten this process" : answer->refusal;
  if (answer->unregistered) on_unregistered_();
  services_.floor.apply(plan, std::move(*answer), steady_now() - start);

  if (refusal) {
    sleep_unless_stopped(stop, trouble_.failed(*refusal));
  } else {
    trouble_.succeeded();
  }
}

std::optional<store::Exchange::Answer> Dispatcher::send_until_answered(
    store::Exchange& exchange, const std::stop_token& stop) {
  for (;;) {
    try {
      return exchange.send();
    } catch (const std::exception& error) {
      if (!sleep_unless_stopped(stop, trouble_.failed(error.what()))) return std::nullopt;
    }
  }
}

void Dispatcher::do_housekeeping() {
  try {
    if (std::exchange(dead_has_grown_, false)) services_.trim_dead(store_);
    if (steady_now() < next_audit_) return;
    next_audit_ = steady_now() + audit_interval;
    // A failover or a restart can undo the end of a batch, and a doorbell's reply can be lost.
    for (auto& [number, queue] : store::read_holdings(store_, services_.identity).batches) {
      const auto expects = [&, batch = number](const auto& doorbell) {
        return doorbell.first.expects(batch);
      };
      if (services_.floor.holds(number) || std::ranges::any_of(doorbells_, expects)) continue;
      services_.floor.disown(store::read_batch(store_, services_.identity, number, queue));
    }
    // In case a doorbell's connection has died unnoticed.
    queues_have_jobs_ = true;
  } catch (const Error&) {
    // ignored: the heartbeat reports an outage, and both are tried again.
  }
}

void Dispatcher::wait(const Plan& plan) {
  const bool listens = plan.has_room && !queues_have_jobs_;
  if (listens) arm_doorbells(plan.life);
  answer_doorbells(
      std::min({plan.next_event, next_audit_, listens ? next_poll_ : SteadyTime::max()}));
  if (steady_now() >= next_poll_) queues_have_jobs_ = true;
}

/// Waits until the deadline, a doorbell or news from the floor.
void Dispatcher::answer_doorbells(SteadyTime deadline) {
  const Wakeup& news = services_.floor.news();
  descriptors_.assign(1, {news.descriptor(), POLLIN, 0});
  for (const auto& [doorbell, life] : doorbells_)
    descriptors_.push_back({doorbell.descriptor(), POLLIN, 0});
  poll_until(descriptors_, deadline);

  for (std::size_t index = 1; auto& [doorbell, life] : doorbells_) {
    if (descriptors_[index++].revents == 0) continue;
    store::Doorbell::Ring ring = doorbell.answer();
    for (store::Batch& batch : ring.batches) services_.floor.deliver(std::move(batch), life);
    queues_have_jobs_ = true;
    if (ring.worked) continue;
    next_audit_ = steady_now();
    doorbells_rest_until_ = next_audit_ + poll_interval;
  }
  if (descriptors_.front().revents != 0) news.clear();
}

void Dispatcher::arm_doorbells(std::uint64_t life) {
  const SteadyTime now = steady_now();
  try {
    for (auto& [doorbell, armed_in] : doorbells_) {
      if (doorbell.is_armed() || now < doorbells_rest_until_) continue;
      // It fetches from all the queues, so that their order holds whichever one rings.
      auto fetch = std::make_unique<store::Exchange>(store_, services_.identity, last_batch_);
      fetch->fetch_once(*queues_);
      doorbell.arm(std::move(fetch));
      armed_in = life;
    }
  } catch (const Error&) {
    doorbells_rest_until_ = steady_now() + 1s;
  }
  if (now < doorbells_rest_until_ || queues_->size() > doorbells_.size()) {
    next_poll_ = std::min(next_poll_, now + poll_interval);
  }
}

}  // namespace interlock::server
