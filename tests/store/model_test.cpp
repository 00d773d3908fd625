// Random moves by two holders, a scheduler and a recoverer, checked after each step against a
// model that says where every job should be.

#include <map>
#include <random>

#include <fmt/format.h>

#include "server/recovery.hpp"
#include "store/exchange.hpp"
#include "store/settle.hpp"
#include "store/sorted_sets.hpp"
#include "support/engine.hpp"

namespace interlock::store {
namespace {

using Place = Fate::Place;

class JobStates : public test::Engine, public ::testing::WithParamInterface<unsigned> {
 protected:
  struct Holder {
    std::string name;
    std::int64_t last_batch = 0;
    /// What it believes it holds, which after a recovery is wrong. Settled jobs are empty.
    std::vector<Batch> batches{};
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  /// Without its hash tag, if it has one.
  static std::string plain(const std::string& key) { return key.substr(key.find("interlock:")); }
  static std::string id_of(std::string_view payload) { return test::field(payload, "args"); }

  void push() {
    const Job job = make_job("A", next_id_++);
    const bool later = pick(4) == 0;
    client.enqueue_in(std::chrono::hours{later ? 1 : 0}, job);
    model_[job.args] = later ? "schedule" : "queue:default";
  }

  /// Sends once or, as after a lost reply, twice.
  Exchange::Answer send(Exchange& exchange) {
    if (pick(3) == 0) exchange.send();
    return exchange.send();
  }

  void fetch(Holder& holder, bool from_lot) {
    redis.call("ZADD", partition.keys.holders(), "+inf", holder.name);
    Exchange exchange{partition, holder.name, holder.last_batch};
    const std::size_t count = 1 + pick(6);
    const LotRequest request{.lot = lot_, .limit = {}, .most_slots = 9, .to_take = count};
    from_lot ? exchange.admit({&request, 1}) : exchange.fetch(queues_, count);
    Exchange::Answer answer = send(exchange);
    if (from_lot && answer.lots.at(0).taken) answer.batches.push_back(*answer.lots[0].taken);
    for (Batch& batch : answer.batches) {
      for (const std::string_view payload : batch.payloads) {
        std::string& place = model_.at(id_of(payload));
        ASSERT_EQ(place, from_lot ? plain(partition.keys.lot(*lot_)) : "queue:default");
        place = plain(partition.keys.batch(holder.name, batch.number));
      }
      holder.batches.push_back(std::move(batch));
    }
  }

  void settle(Holder& holder) {
    if (holder.batches.empty()) return;
    Batch& batch = holder.batches[pick(holder.batches.size())];
    std::list<Fate> fates;
    Settlement settlement{.batch = batch.number, .queue = batch.queue, .ends_batch = true};
    for (std::uint32_t index = 0; std::string_view & payload : batch.payloads) {
      if (!payload.empty() && pick(3) > 0) {
        Fate& fate = fates.emplace_back(
            Fate{static_cast<Place>(pick(6)), std::string{std::exchange(payload, "")}});
        if (pick(2) == 0) fate.lot = lot_;
        settlement.entries.push_back({index, &fate});
        const auto job = model_.find(id_of(fate.payload));
        if (job != model_.end() &&
            job->second == plain(partition.keys.batch(holder.name, batch.number))) {
          fate.place == Place::nowhere ? void(model_.erase(job))
                                       : void(job->second = key_for(fate));
        }
      }
      settlement.ends_batch = settlement.ends_batch && payload.empty();
      ++index;
    }
    Exchange exchange{partition, holder.name, holder.last_batch};
    exchange.settle({&settlement, 1});
    send(exchange);
    if (settlement.ends_batch) {
      std::erase_if(holder.batches, [&](auto& each) { return each.number == settlement.batch; });
    }
  }

  std::string key_for(const Fate& fate) {
    if (fate.place <= Place::back)
      return fate.lot ? plain(partition.keys.lot(*lot_)) : "queue:default";
    return fate.place == Place::schedule ? "schedule"
           : fate.place == Place::retry  ? "retry"
                                         : "dead";
  }

  void promote_some() {
    const auto set = static_cast<SortedSet>(pick(3));
    make_due("schedule");
    const DueJobs due = read_due(partition, set, 3);
    std::vector<Promotion> promotions;
    for (const std::string& member : due.payloads) {
      promotions.push_back({member, "default", member});
      model_.at(id_of(member)) = "queue:default";
    }
    // A second scheduler has read the same jobs.
    for (std::size_t count = 1 + pick(2); count > 0; --count) promote(partition, set, promotions);
  }

  void try_to_recover(const Holder& holder) {
    const bool is_overdue = pick(2) == 0;
    redis.call("ZADD", partition.keys.holders(), is_overdue ? "1" : "+inf", holder.name);
    server::recover(partition, holder.name);
    for (auto& [id, place] : model_) {
      if (is_overdue && place.starts_with("interlock:batch:" + holder.name))
        place = "queue:default";
    }
  }

  std::multimap<std::string, std::string> places_in_redis() {
    std::multimap<std::string, std::string> places;
    for (const std::string& key : keys("*")) {
      const bool is_set = key == "schedule" || key == "retry" || key == "dead";
      if (!is_set && redis.call("TYPE", key).text != "list") continue;
      for (const std::string& payload : redis.strings(is_set ? "ZRANGE" : "LRANGE", key, 0, -1)) {
        if (!Batch::is_settled(payload)) places.emplace(id_of(payload), key);
      }
    }
    return places;
  }

  void step() {
    Holder& holder = holders_.at(pick(2));
    const std::size_t roll = pick(20);
    if (roll < 4) return push();
    if (roll < 10) return fetch(holder, roll >= 8);
    if (roll < 16) return settle(holder);
    return roll < 19 ? promote_some() : try_to_recover(holder);
  }

  std::map<std::string, std::string> model_;

 private:
  std::mt19937 random_{GetParam()};
  int next_id_ = 0;
  std::array<Holder, 2> holders_{Holder{"one"}, Holder{"two"}};
  std::vector<QueueOption> queues_{{"default"}};
  std::shared_ptr<const Lot> lot_ = std::make_shared<const Lot>(Lot::paused({"default", "A"}));
};

TEST_P(JobStates, EveryJobIsInExactlyOnePlace) {
  for (int count = 0; count < 500; ++count) {
    ASSERT_NO_FATAL_FAILURE(step());
    ASSERT_EQ(places_in_redis(), (std::multimap{model_.begin(), model_.end()})) << "step " << count;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, JobStates, ::testing::Values(1, 2, 3));

}  // namespace
}  // namespace interlock::store
