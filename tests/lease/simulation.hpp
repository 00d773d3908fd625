#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include <interlock/errors.hpp>

#include "lease/store.hpp"
#include "support/time.hpp"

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

/// A store in memory. It joins no steps, so it allows every interleaving that a Cluster does. Its
/// requests can fail, arrive after their caller has given up, or lose their replies.
class SimulatedStore : public Store {
 public:
  SimulatedStore(Simulation& simulation, std::int64_t last_token)
      : simulation_{simulation}, last_token_{last_token} {}

  bool write(const Claim& claim) override {
    return request([this, claim] {
      const Entry entry{claim.uuid, simulation_.now() + claim.ttl};
      return entries_.try_emplace(claim.key, entry).first->second.uuid == claim.uuid;
    });
  }

  bool extend(const Claim& claim) override {
    return request([this, claim] {
      if (!holds(claim.key, claim.uuid)) return false;
      SteadyTime& expiry = entries_[claim.key].expiry;
      expiry = std::max(expiry, simulation_.now() + claim.ttl);
      return true;
    });
  }

  bool erase(std::string_view key, std::string_view uuid) override {
    return request([this, name = std::string{key}, value = std::string{uuid}] {
      return holds(name, value) && entries_.erase(name) == 1;
    });
  }

  std::optional<Copy> read(std::string_view key) override {
    return request([this, name = std::string{key}]() -> std::optional<Copy> {
      const auto entry = entries_.find(name);
      if (entry == entries_.end() || hides_leases) return std::nullopt;
      return Copy{entry->second.uuid, entry->second.expiry - simulation_.now()};
    });
  }

  std::vector<std::string> keys() override {
    return request([this] {
      std::vector<std::string> names;
      for (const auto& entry : entries_) {
        if (!hides_keys) names.push_back(entry.first);
      }
      return names;
    });
  }

  Draw draw(std::int64_t floor) override {
    return request([this, floor] {
      last_token_ = std::max(last_token_ + 1, ignores_floor ? 0 : floor);
      return Draw{last_token_, marker_};
    });
  }

  MarkerState marker() override {
    return request([this] {
      if (marker_ > Marker::moving) return MarkerState{marker_, std::nullopt};
      return MarkerState{marker_, std::max(marker_expiry_ - simulation_.now(), Duration::zero())};
    });
  }

  void extend_marker(Duration at_least) override {
    request([this, at_least] {
      if (ignores_marker) return false;
      marker_ = std::max(marker_, Marker::moving);
      marker_expiry_ = std::max(marker_expiry_, simulation_.now() + at_least);
      return true;
    });
  }

  void fix_marker(Marker marker) override {
    request([this, marker] { return marker_ = std::max(marker_, marker); });
  }

  bool has_taken_over() override {
    return request([this] { return taken_over; });
  }

  void take_over() override {
    request([this] { return taken_over = true; });
  }

  bool taken_over = false;
  // Each takes one protection away.
  bool ignores_marker = false;
  bool hides_leases = false;
  bool hides_keys = false;
  bool ignores_floor = false;

 private:
  struct Entry {
    std::string uuid;
    SteadyTime expiry;
  };

  template <class Effect>
  std::invoke_result_t<Effect> request(const Effect& effect) {
    simulation_.step();
    expire();
    if (!delayed_.empty() && simulation_.one_in(4)) {
      delayed_.back()();
      delayed_.pop_back();
    }
    if (simulation_.one_in(60)) throw RedisUnavailable{"not sent"};
    if (simulation_.one_in(60)) {
      delayed_.emplace_back(effect);
      throw OutcomeUnknown{"timed out"};
    }
    auto result = effect();
    simulation_.step();
    if (simulation_.one_in(60)) throw OutcomeUnknown{"reply lost"};
    return result;
  }

  void expire() {
    const SteadyTime now = simulation_.now();
    std::erase_if(entries_, [&](const auto& entry) { return entry.second.expiry <= now; });
    if (marker_ == Marker::moving && marker_expiry_ <= now) marker_ = Marker::none;
  }

  bool holds(const std::string& key, const std::string& uuid) const {
    return entries_.contains(key) && entries_.at(key).uuid == uuid;
  }

  Simulation& simulation_;
  std::map<std::string, Entry> entries_;
  std::int64_t last_token_;
  Marker marker_ = Marker::none;
  SteadyTime marker_expiry_{};
  std::vector<std::function<void()>> delayed_;
};

}  // namespace interlock::lease
