#include "server/simulation/simulated_server.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using server::Destination;
using server::StopReason;
using server::WorkerSlot;
using Kind = World::Kind;

constexpr Duration heartbeat_timeout = 400ms;

int number_of(const WorkerSlot& slot) {
  return std::stoi(std::string{slot.job->payload()});
}

}  // namespace

SimulatedServer::SimulatedServer(World& world, int id)
    : world_{world},
      id_{id},
      core_{static_cast<std::size_t>(world.between(1, 4)), heartbeat_timeout},
      threads_(core_.slots.size()) {
  if (world.scenario.is_cluster) {
    connections_.push_back({&core_.partitions.of(store::Keyspace::of_cluster())});
    connections_.push_back({&core_.partitions.of(store::Keyspace::of_shard("default", 0))});
  } else {
    connections_.push_back({&core_.partitions.of(store::Keyspace{})});
  }
  shard_ = &connections_.back();
}

/// What the core's lock does around each call.
SimulatedServer::Step SimulatedServer::step(std::function<void()> action) {
  return [this, action = std::move(action)] {
    core_.advance_to(world_.now);
    action();
    const server::Wakeups wakeups = std::exchange(core_.io.wakeups, {});
    for (const std::size_t slot : wakeups.slots) threads_[slot].state = Thread::State::taking;
    if (wakeups.fetcher) last_plan_.next_event = {};
  };
}

void SimulatedServer::add_steps(std::vector<Step>& steps, SteadyTime& next) {
  const auto at = [&](SteadyTime time, std::function<void()> action) {
    if (time <= world_.now) steps.push_back(step(std::move(action)));
    next = std::min(next, time);
  };
  at(next_beat_, [this] { beat(); });
  at(next_poll_, [this] { poll_parked(); });
  at(core_.first_expiry(), [] {});
  if (world_.scenario.recovers) {
    at(expires_in_redis_, [this] {
      world_.note(fmt::format("{} is taken for dead", id_));
      world_.redis.recover(id_);
      expires_in_redis_ = SteadyTime::max();
    });
  }
  add_fetcher_steps(steps, next);
  for (std::size_t number = 0; number < threads_.size(); ++number)
    add_thread_steps(number, steps, next);
}

void SimulatedServer::beat() {
  const bool was_alive = world_.redis.renew(id_);
  expires_in_redis_ = world_.now + heartbeat_timeout;
  std::vector<server::Core::Renewal> renewals;
  renewals.reserve(connections_.size());
  for (const Connection& each : connections_) renewals.push_back({each.partition, was_alive});
  core_.renew(renewals, expires_in_redis_);
  next_beat_ = world_.now + heartbeat_timeout / 4;
}

void SimulatedServer::go_silent() {
  world_.note(fmt::format("{} goes silent", id_));
  next_beat_ = world_.now + heartbeat_timeout + 10ms;
}

void SimulatedServer::quiet() {
  world_.note(fmt::format("{} goes quiet", id_));
  step([this] { core_.queue.quiet(); })();
}

void SimulatedServer::poll_parked() {
  next_poll_ = world_.now + 200ms;
  for (const auto& [parked_queue, jobs] : world_.redis.parked) {
    if (!jobs.empty() && world_.policy->release_limit(parked_queue))
      core_.queue.notice({&parked_queue, 1});
  }
}

// The fetcher, and the network.

void SimulatedServer::add_fetcher_steps(std::vector<Step>& steps, SteadyTime& next) {
  for (Connection& each : connections_) {
    if (each.trip && !each.answer) steps.push_back(step([&] { run_in_redis(each); }));
    if (each.answer) steps.push_back(step([&] { apply(each); }));
  }
  if (watcher_ && !watcher_->has_run && !world_.redis.queue.empty()) {
    steps.emplace_back([this] {
      watcher_->has_run = true;
      watcher_->list = world_.redis.run_watcher(id_, watcher_->number, watcher_->newest_seen);
      world_.note(fmt::format("{} watches, and takes {}", id_,
                              watcher_->list ? *watcher_->list->bytes : "nothing"));
    });
  }
  if (watcher_ && watcher_->has_run && !shard_->trip)
    steps.push_back(step([this] { answer_watcher(); }));
  // With a single Redis, the fetcher's own thread makes the round trips.
  if (connections_.size() == 1 && shard_->trip) return;
  if (last_plan_.next_event <= world_.now) steps.push_back(step([this] { plan(); }));
  next = std::min(next, last_plan_.next_event);
}

void SimulatedServer::plan() {
  for (Connection& each : connections_) each.partition->is_idle = !each.trip;
  server::PartitionState& partition = *shard_->partition;
  const bool may_fetch = partition.is_idle && partition.has_jobs && partition.is_alive;
  last_plan_ = core_.planner.plan(world_.policy.get(), may_fetch ? &partition : nullptr);
  for (server::RoundTrip& trip : last_plan_.round_trips) {
    Connection& connection = connections_[trip.partition->index];
    connection.trip = std::move(trip);
    connection.request = {id_, &*connection.trip, last_number_ + 1, newest_seen_};
    connection.sent = world_.now;
    last_number_ += std::ssize(connection.trip->admissions) + 1;
    last_plan_.next_event = {};
  }
  if (!watcher_ && !shard_->trip && partition.should_watch(last_plan_.has_room) &&
      !core_.queue.is_quiet()) {
    watcher_ = {++last_number_, last_plan_.epoch, newest_seen_};
  }
}

void SimulatedServer::run_in_redis(Connection& connection) {
  connection.answer = world_.redis.run(connection.request);
  std::string taken;
  for (const auto& list : connection.answer->lists) taken += " fetched " + *list.bytes;
  for (const auto& each : connection.answer->parked_queues)
    taken += each.taken ? " unparked " + *each.taken->bytes : " asked";
  world_.note(
      fmt::format("{} in Redis:{}; queue {}", id_, taken, fmt::join(world_.redis.queue, " ")));
  world_.check_redis();
  if (world_.has_faults && world_.one_in(10)) {
    world_.note("the reply is lost");
    connection.answer.reset();
    connection.request.is_repeat = true;
  }
}

void SimulatedServer::apply(Connection& connection) {
  ModelRedis::Answer answer = *std::exchange(connection.answer, std::nullopt);
  if (connection.trip->fetch > 0) {
    const std::size_t fetched = answer.lists.empty() ? 0 : answer.lists.front().payloads.size();
    connection.partition->has_jobs =
        fetched == connection.trip->fetch || answer.was_cut_short || answer.unregistered;
  }
  if (!answer.lists.empty()) newest_seen_ = answer.lists.back().number;
  const std::optional<std::int64_t> unseen = answer.unseen_list;
  world_.note(fmt::format("{} has its answer", id_));
  core_.planner.apply(*connection.trip, std::move(answer), world_.now - connection.sent);
  connection.trip.reset();
  if (unseen) catch_up_with(*unseen);
  last_plan_.next_event = {};
  // The audit and a watcher of another queue both say so now and then.
  if (world_.one_in(8)) shard_->partition->has_jobs = true;
}

void SimulatedServer::answer_watcher() {
  Watcher watcher = *std::exchange(watcher_, std::nullopt);
  shard_->partition->has_jobs = true;
  last_plan_.next_event = {};
  if (world_.has_faults && world_.one_in(10)) {
    world_.note("the watcher's reply is lost");
    return audit();
  }
  if (!watcher.list) return;
  newest_seen_ = watcher.number;
  core_.planner.receive(*shard_->partition, std::move(*watcher.list), watcher.epoch);
}

void SimulatedServer::catch_up_with(std::int64_t list) {
  if (watcher_ && watcher_->has_run && world_.one_in(2)) answer_watcher();
  newest_seen_ = list;
  if (shard_->partition->acks.owns(list)) return;
  if (watcher_ && watcher_->number == list) watcher_.reset();
  audit();
}

void SimulatedServer::audit() {
  for (const auto& [number, jobs] : world_.redis.owners[id_].lists) {
    if (shard_->partition->acks.owns(number) || (watcher_ && watcher_->number == number)) continue;
    core_.planner.receive(*shard_->partition, world_.redis.read(id_, number), std::nullopt);
  }
}

// The job threads.

void SimulatedServer::add_thread_steps(std::size_t number, std::vector<Step>& steps,
                                       SteadyTime& next) {
  const Thread& thread = threads_[number];
  WorkerSlot& slot = core_.slots.at(number);
  if (thread.state == Thread::State::taking) steps.push_back(step([&] { take(slot); }));
  if (thread.state == Thread::State::admitting) steps.push_back(step([&] { admit(slot); }));
  if (thread.state != Thread::State::running) return;
  if (thread.done_at <= world_.now || slot.stop_reason != StopReason::none)
    steps.push_back(step([&] { finish(slot); }));
  next = std::min(next, thread.done_at);
}

void SimulatedServer::take(WorkerSlot& slot) {
  const bool has_job = core_.queue.take(slot);
  threads_[slot.number].state = has_job ? Thread::State::admitting : Thread::State::idle;
  if (!has_job) return;
  log("takes", slot);
  world_.job_was_taken(number_of(slot));
}

void SimulatedServer::admit(WorkerSlot& slot) {
  const int number = number_of(slot);
  const World::Job& job = world_.jobs.at(number);
  const gates::Rules rules = world_.policy->rules_for("default", World::class_of(job.kind));
  const auto parked_queue = [&](bool is_paused) {
    return std::make_shared<const store::ParkedQueue>(world_.parked_queue(job.kind, is_paused));
  };
  log("admits", slot);
  Thread& thread = threads_[slot.number];
  thread.state = Thread::State::taking;
  if (rules.paused_by) {
    const bool was_parked = slot.job->list->parked_queue != nullptr;
    return core_.queue.commit(
        slot, was_parked ? handed_back(*slot.job)
                         : move_to(Destination::back, parked_queue(true), *slot.job));
  }
  if (job.kind == Kind::limited && slot.job->bucket == nullptr &&
      !core_.queue.enter_limit(slot, parked_queue(false), rules.limit))
    return;
  if (job.kind == Kind::deduplicated && !slot.job->key_freed) {
    job::DeduplicationKey key{};
    key.jid = std::to_string(number);
    return core_.queue.await_key(slot, key);
  }
  if (slot.stop_reason != StopReason::none) return finish(slot);
  const auto& lists = world_.redis.owners[id_].lists;
  world_.require(lists.contains(slot.job->position().list),
                 "a server starts only jobs that it owns");
  log("runs", slot);
  slot.stage = WorkerSlot::Stage::running_here;
  thread = {Thread::State::running, world_.now + job.length};
  world_.job_runs(number);
}

void SimulatedServer::finish(WorkerSlot& slot) {
  const bool was_stopped = slot.stop_reason != StopReason::none;
  log(was_stopped ? "stops" : "finishes", slot);
  World::Job& job = world_.jobs.at(number_of(slot));
  job.was_interrupted = job.was_interrupted || was_stopped;
  job.completions += was_stopped ? 0 : 1;
  core_.queue.commit(slot, was_stopped ? handed_back(*slot.job) : nullptr);
  take(slot);
}

int SimulatedServer::limited_running() {
  step([] {})();
  return static_cast<int>(std::ranges::count_if(core_.slots, [&](const WorkerSlot& slot) {
    return threads_[slot.number].state == Thread::State::running &&
           slot.stop_reason == StopReason::none &&
           world_.jobs.at(number_of(slot)).kind == Kind::limited;
  }));
}

void SimulatedServer::log(std::string_view what, const WorkerSlot& slot) {
  const int job = number_of(slot);
  world_.note(fmt::format("{}.{} {} {} {}", id_, slot.number, what,
                          World::class_of(world_.jobs.at(job).kind), job));
}

}  // namespace interlock::test
