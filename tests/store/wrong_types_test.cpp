// A key of the wrong type for one limit or parked queue holds up only the jobs of its class.

#include <fmt/format.h>

#include "store/inflight/exchange.hpp"
#include "store/parking/parking.hpp"
#include "support/engine.hpp"

namespace interlock::store {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

class WrongTypes : public test::Engine {
 protected:
  WrongTypes() { redis.call("ZADD", keys.owners(), "+inf", "owner"); }

  static std::shared_ptr<const ParkedQueue> limited(const std::string& name) {
    return std::make_shared<const ParkedQueue>(ParkedQueue::limited({"default", name}, ""));
  }
  void spoil(const std::string& key) {
    redis.call("DEL", key);
    redis.call("SADD", key, "somebody else's");
  }
  Exchange::Answer send(const std::function<void(Exchange&)>& ask) {
    Exchange exchange{partition, "owner", last_list};
    ask(exchange);
    return exchange.send();
  }
  /// Fetches a job for each transition, and acknowledges them together.
  std::function<void(Exchange&)> acknowledging(std::vector<Transition>& transitions) {
    for (const Transition& transition : transitions) push_raw(transition.payload);
    const Exchange::Answer fetched = send([&](Exchange& exchange) {
      exchange.fetch(std::vector<QueueOption>{{"default"}}, transitions.size());
    });
    Ack ack{.list = fetched.lists.at(0).number, .queue = "default", .ends_list = true};
    for (std::uint32_t index = 0; const Transition& transition : transitions) {
      ack.entries.push_back({index++, &transition});
    }
    return [ack](Exchange& exchange) { exchange.ack({&ack, 1}); };
  }
  std::int64_t length_of(const ParkedQueue& parked_queue) {
    return redis.database().call(redis::Command{"LLEN", keys.parked_queue(parked_queue)}).integer;
  }

  const Keyspace& keys = partition.keys;
  const std::shared_ptr<const ParkedQueue> broken = limited("Broken");
  const std::shared_ptr<const ParkedQueue> sound = limited("Sound");
  const std::vector<std::string> keys_of_broken{keys.slots(*broken), keys.rate(*broken),
                                                keys.parked_queue(*broken),
                                                keys.parked_queues(broken->parked_class)};
  const Limit limit{.concurrency = 2, .rate = Rate{10'000, 1s}};
  std::int64_t last_list = 0;
};

TEST_F(WrongTypes, AnAdmissionNamesTheKeyAndServesTheOthers) {
  std::vector<ParkedQueueRequest> requests;
  for (const auto& parked_queue : {broken, sound}) {
    requests.push_back({.parked_queue = parked_queue, .limit = limit, .fresh = 1, .most_slots = 1});
  }
  for (const std::string& key : keys_of_broken) {
    spoil(key);
    const bool is_limits = key == keys.slots(*broken) || key == keys.rate(*broken);
    for (const bool only_grants : {false, is_limits}) {
      redis.call("DEL", keys.rate(*sound));
      const Exchange::Answer answer = send([&](Exchange& exchange) {
        only_grants ? exchange.ask_for_grants(requests) : exchange.admit(requests);
      });
      EXPECT_EQ(answer.refusal, std::nullopt);
      EXPECT_THAT(answer.wrong_types, ElementsAre(Field(&WrongType::key, key)));
      const auto slots = [&](std::size_t index) {
        return only_grants ? answer.grants.at(index).slots : answer.parked_queues.at(index).slots;
      };
      EXPECT_EQ(slots(1), 1);
      EXPECT_TRUE(!is_limits || slots(0) == 0);
    }
    redis.call("DEL", key);
  }
}

TEST_F(WrongTypes, JobsThatCannotBeParkedWaitInScheduleAndOthersAreParked) {
  for (int round = 1; const std::string& key : std::span{keys_of_broken}.last(2)) {
    spoil(key);
    std::vector<Transition> transitions{
        {.destination = Transition::Destination::back, .payload = "1", .parked_queue = sound},
        {.destination = Transition::Destination::back, .payload = key, .parked_queue = broken}};
    const Exchange::Answer answer = send(acknowledging(transitions));
    EXPECT_EQ(answer.unacked, std::nullopt);
    EXPECT_THAT(answer.wrong_types, ElementsAre(Field(&WrongType::key, key)));
    EXPECT_THAT(members("schedule"), ::testing::Contains(key));
    EXPECT_EQ(length_of(*sound), round++);
    EXPECT_TRUE(nothing_in_flight());
    redis.call("DEL", key);
  }
}

TEST_F(WrongTypes, ARefusedAcknowledgementNamesTheKeyAndParksNoJobTwice) {
  std::vector<Transition> transitions{
      {.destination = Transition::Destination::back, .payload = "1", .parked_queue = sound},
      {.destination = Transition::Destination::back, .payload = "2"}};
  const auto acknowledge = acknowledging(transitions);
  spoil(keys.queue("default"));
  EXPECT_THAT(send(acknowledge).unacked.value_or(""), HasSubstr("queue:default"));
  redis.call("DEL", keys.queue("default"));
  EXPECT_EQ(send(acknowledge).unacked, std::nullopt);
  EXPECT_EQ(length_of(*sound), 1);
  EXPECT_THAT(queued(), ElementsAre("2"));
}

TEST_F(WrongTypes, ParkedJobsAreFoundWithoutTheirIndex) {
  redis.call("LPUSH", keys.parked_queue(*broken), "1");
  spoil(keys_of_broken.back());
  wake_parked_queues(partition, broken->parked_class);
  EXPECT_THAT(parked_queues_to_try(partition, broken->parked_class, 10), ElementsAre(*broken));
  redis.call("DEL", keys_of_broken.back());
  EXPECT_THAT(parked_queues_to_try(partition, broken->parked_class, 10), ElementsAre(*broken));
}

class WrongTypeBesideAServer : public WrongTypes, public ::testing::WithParamInterface<int> {};

TEST_P(WrongTypeBesideAServer, HoldsUpOneClassUntilItIsDeleted) {
  constexpr int jobs = 40;
  for (const char* name : {"Broken", "Sound"}) {
    add(name, {.limit = limit}, [](Context& job) { job.sleep_for(2ms); });
  }
  redis.call("ZREM", keys.owners(), "owner");
  const std::string& key = keys_of_broken.at(GetParam());
  spoil(key);
  for (int number = 0; number < jobs; ++number) {
    for (const char* name : {"Broken", "Sound"}) enqueue(name, fmt::format("{} {}", name, number));
  }
  servers.emplace_back(workers, options);
  ASSERT_EVENTUALLY(finished.count({"Sound"}) == jobs);
  redis.call("DEL", key);
  ASSERT_EVENTUALLY(
      (make_due("schedule"), finished.count({"Broken"}) >= jobs && nothing_in_flight()));
  EXPECT_EQ(started.size(), 2 * jobs);
}

INSTANTIATE_TEST_SUITE_P(Keys, WrongTypeBesideAServer, ::testing::Range(0, 4));

}  // namespace
}  // namespace interlock::store
