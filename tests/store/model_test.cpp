// Random moves by two owners, a scheduler and a recoverer, checked after each step against a
// model that says where every job should be.

#include <map>
#include <random>

#include <fmt/format.h>

#include "server/maintenance/recovery.hpp"
#include "store/enqueue/sorted_sets.hpp"
#include "store/inflight/ack.hpp"
#include "store/inflight/exchange.hpp"
#include "support/engine.hpp"

namespace interlock::store {
namespace {

using Destination = Transition::Destination;

class JobStates : public test::Engine, public ::testing::WithParamInterface<unsigned> {
 protected:
  struct Owner {
    std::string name;
    std::int64_t last_list = 0;
    /// What it believes it holds, which after a recovery is wrong. Acknowledged jobs are empty.
    std::vector<InFlightList> lists{};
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

  void fetch(Owner& owner, bool from_parked_queue) {
    redis.call("ZADD", partition.keys.owners(), "+inf", owner.name);
    Exchange exchange{partition, owner.name, owner.last_list};
    const std::size_t count = 1 + pick(6);
    const ParkedQueueRequest request{
        .parked_queue = parked_queue_, .limit = {}, .most_slots = 9, .to_take = count};
    from_parked_queue ? exchange.admit({&request, 1}) : exchange.fetch(queues_, count);
    Exchange::Answer answer = send(exchange);
    if (from_parked_queue && answer.parked_queues.at(0).taken)
      answer.lists.push_back(*answer.parked_queues[0].taken);
    for (InFlightList& list : answer.lists) {
      for (const std::string_view payload : list.payloads) {
        std::string& place = model_.at(id_of(payload));
        ASSERT_EQ(place, from_parked_queue ? plain(partition.keys.parked_queue(*parked_queue_))
                                           : "queue:default");
        place = plain(partition.keys.in_flight(owner.name, list.number));
      }
      owner.lists.push_back(std::move(list));
    }
  }

  void ack(Owner& owner) {
    if (owner.lists.empty()) return;
    InFlightList& list = owner.lists[pick(owner.lists.size())];
    std::list<Transition> transitions;
    Ack ack{.list = list.number, .queue = list.queue, .ends_list = true};
    for (std::uint32_t index = 0; std::string_view & payload : list.payloads) {
      if (!payload.empty() && pick(3) > 0) {
        Transition& transition = transitions.emplace_back(
            Transition{static_cast<Destination>(pick(6)), std::string{std::exchange(payload, "")}});
        if (pick(2) == 0) transition.parked_queue = parked_queue_;
        ack.entries.push_back({index, &transition});
        const auto job = model_.find(id_of(transition.payload));
        if (job != model_.end() &&
            job->second == plain(partition.keys.in_flight(owner.name, list.number))) {
          transition.destination == Destination::nowhere ? void(model_.erase(job))
                                                         : void(job->second = key_for(transition));
        }
      }
      ack.ends_list = ack.ends_list && payload.empty();
      ++index;
    }
    Exchange exchange{partition, owner.name, owner.last_list};
    exchange.ack({&ack, 1});
    send(exchange);
    if (ack.ends_list) {
      std::erase_if(owner.lists, [&](auto& each) { return each.number == ack.list; });
    }
  }

  std::string key_for(const Transition& transition) {
    if (transition.destination <= Destination::back)
      return transition.parked_queue ? plain(partition.keys.parked_queue(*parked_queue_))
                                     : "queue:default";
    return transition.destination == Destination::schedule ? "schedule"
           : transition.destination == Destination::retry  ? "retry"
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

  void try_to_recover(const Owner& owner) {
    const bool is_overdue = pick(2) == 0;
    redis.call("ZADD", partition.keys.owners(), is_overdue ? "1" : "+inf", owner.name);
    server::recover(partition, owner.name);
    for (auto& [id, place] : model_) {
      if (is_overdue && place.starts_with("interlock:batch:" + owner.name)) place = "queue:default";
    }
  }

  std::multimap<std::string, std::string> places_in_redis() {
    std::multimap<std::string, std::string> places;
    for (const std::string& key : keys("*")) {
      const bool is_set = key == "schedule" || key == "retry" || key == "dead";
      if (!is_set && redis.call("TYPE", key).text != "list") continue;
      for (const std::string& payload : redis.strings(is_set ? "ZRANGE" : "LRANGE", key, 0, -1)) {
        if (!InFlightList::is_acked(payload)) places.emplace(id_of(payload), key);
      }
    }
    return places;
  }

  void step() {
    Owner& owner = owners_.at(pick(2));
    const std::size_t roll = pick(20);
    if (roll < 4) return push();
    if (roll < 10) return fetch(owner, roll >= 8);
    if (roll < 16) return ack(owner);
    return roll < 19 ? promote_some() : try_to_recover(owner);
  }

  std::map<std::string, std::string> model_;

 private:
  std::mt19937 random_{GetParam()};
  int next_id_ = 0;
  std::array<Owner, 2> owners_{Owner{"one"}, Owner{"two"}};
  std::vector<QueueOption> queues_{{"default"}};
  std::shared_ptr<const ParkedQueue> parked_queue_ =
      std::make_shared<const ParkedQueue>(ParkedQueue::paused({"default", "A"}));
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
