#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include <interlock/errors.hpp>

#include "lease/store.hpp"
#include "support/time.hpp"
#include "testing/memory_store.hpp"

namespace interlock::lease {

/// Runs actors one at a time, on a clock of its own. A seed decides who goes on at each step.
class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_{seed} {}

  void run(const std::vector<std::function<void()>>& actors) {
    turns_ = std::vector<std::condition_variable>(actors.size());
    for (std::size_t actor = 0; actor < actors.size(); ++actor) alive_.push_back(actor);
    std::vector<std::jthread> threads;
    threads.reserve(actors.size());
    for (std::size_t actor = 0; actor < actors.size(); ++actor) {
      threads.emplace_back([&, actor] {
        await_turn(actor);
        actors[actor]();
        std::erase(alive_, actor);
        if (!alive_.empty()) give_turn(alive_[below(alive_.size())]);
      });
    }
  }

  /// Others may run here, and time may pass: for a frozen process, a lot of it.
  void step() {
    if (one_in(8)) now_ += std::chrono::seconds{below(one_in(4) ? 12 : 4)};
    if (!one_in(3)) return;
    const std::size_t self = running_;
    give_turn(alive_[below(alive_.size())]);
    await_turn(self);
  }

  SteadyTime now() const { return now_; }
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

 private:
  void give_turn(std::size_t actor) {
    const std::lock_guard lock{mutex_};
    running_ = actor;
    turns_[actor].notify_one();
  }

  void await_turn(std::size_t actor) {
    std::unique_lock lock{mutex_};
    turns_[actor].wait(lock, [&] { return running_ == actor; });
  }

  std::mt19937 random_;
  SteadyTime now_{std::chrono::hours{1}};
  std::mutex mutex_;
  std::vector<std::condition_variable> turns_;
  std::vector<std::size_t> alive_;
  std::size_t running_ = 0;
};

/// A store over a network. It joins no steps, so it allows every interleaving that a Cluster does.
/// Its requests can fail, arrive after their caller has given up, or lose their replies.
class SimulatedStore : public Store {
 public:
  explicit SimulatedStore(Simulation& simulation)
      : memory{[&simulation] { return simulation.now(); }}, simulation_{simulation} {}

  bool write(const Claim& claim) override { return request(&Store::write, claim); }
  bool extend(const Claim& claim) override { return request(&Store::extend, claim); }
  bool erase(std::string_view key, std::string_view uuid) override {
    return request(&Store::erase, std::string{key}, std::string{uuid});
  }
  std::optional<Copy> read(std::string_view key) override {
    return request(&Store::read, std::string{hides_leases ? "" : key});
  }
  std::vector<std::string> keys() override {
    return hides_keys ? std::vector<std::string>{} : request(&Store::keys);
  }
  Draw draw(std::int64_t floor) override {
    return request(&Store::draw, ignores_floor ? 0 : floor);
  }
  MarkerState marker() override { return request(&Store::marker); }
  void extend_marker(Duration at_least) override {
    request(&Store::extend_marker, ignores_marker ? Duration::zero() : at_least);
  }
  void fix_marker(Marker marker) override { request(&Store::fix_marker, marker); }
  bool has_taken_over() override { return request(&Store::has_taken_over); }
  void take_over() override { request(&Store::take_over); }

  interlock::testing::MemoryStore memory;
  // Each takes one protection away.
  bool ignores_marker = false;
  bool hides_leases = false;
  bool hides_keys = false;
  bool ignores_floor = false;

 private:
  template <class Result, class... Parameters, class... Arguments>
  Result request(Result (Store::*step)(Parameters...), const Arguments&... arguments) {
    const auto effect = [this, step, arguments...] { return (memory.*step)(arguments...); };
    travel_out(effect);
    if constexpr (std::is_void_v<Result>) {
      effect();
      travel_back();
    } else {
      Result result = effect();
      travel_back();
      return result;
    }
  }

  void travel_out(std::function<void()> effect) {
    simulation_.step();
    if (!delayed_.empty() && simulation_.one_in(4)) {
      delayed_.back()();
      delayed_.pop_back();
    }
    if (simulation_.one_in(60)) throw RedisUnavailable{"not sent"};
    if (simulation_.one_in(60)) {
      delayed_.push_back(std::move(effect));
      throw OutcomeUnknown{"timed out"};
    }
  }

  void travel_back() {
    simulation_.step();
    if (simulation_.one_in(60)) throw OutcomeUnknown{"reply lost"};
  }

  Simulation& simulation_;
  std::vector<std::function<void()>> delayed_;
};

}  // namespace interlock::lease
