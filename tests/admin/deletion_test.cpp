// Deletions from long queues, while everything else goes on between their steps.

#include <csignal>
#include <random>

#include <fmt/format.h>

#include "admin/selection_changes.hpp"
#include "cli/console.hpp"
#include "store/inflight/ack.hpp"
#include "store/inspect/list_deletion.hpp"
#include "support/redis_server.hpp"

namespace interlock::admin {
namespace {

using ::testing::IsEmpty;
using Numbers = std::vector<int>;

/// Its middle is out of reach from both ends, also once a third is deleted.
constexpr int long_queue = 60'000;

std::string numbered(int number) {
  return fmt::format(R"({{"jid":"{}","class":"C{}","args":[]}})", number, number % 3);
}

int number_of(std::string_view payload) {
  return std::stoi(std::string{payload.substr(8, 10)});
}

Numbers numbers_below(int end, const std::function<bool(int)>& wanted) {
  Numbers numbers;
  for (int number = 0; number < end; ++number) {
    if (wanted(number)) numbers.push_back(number);
  }
  return numbers;
}

struct Deleting : ::testing::Test {
  Deleting() {
    interlock.environment["REDIS_URL"] = redis.url();
    redis.call("SADD", "queues", "default");
    push(long_queue);
  }

  void push(int count) {
    redis::Command command{"LPUSH", key};
    while (count-- > 0) command.add(numbered(pushed++));
    redis.database().call(command);
  }

  /// The oldest first.
  Numbers queued() {
    Numbers numbers;
    for (const std::string& job : redis.strings("LRANGE", "queue:default", 0, -1)) {
      numbers.push_back(number_of(job));
    }
    std::ranges::reverse(numbers);
    return numbers;
  }

  bool is_copying() { return !redis.keys("interlock:kept:*").empty(); }

  /// `between` runs before each step but the first.
  std::int64_t delete_where(const std::function<bool(int)>& doomed,
                            const std::function<void()>& between) {
    std::int64_t deleted = 0;
    store::delete_from_list(store.partition("default"), key,
                            {[&](std::string_view job) { return doomed(number_of(job)); },
                             [&](std::int64_t more) { deleted += more; },
                             [&] {
                               between();
                               return true;
                             }});
    return deleted;
  }

  test::Words delete_class(const std::string& name) const {
    return {"jobs", "delete", "--set", "queue", "--queue", "default", "--class", name, "--yes"};
  }

  test::RedisServer redis;
  Store store{redis.url()};
  test::Console interlock;
  const std::string key = redis.key("queue:default");
  int pushed = 0;
};

bool is_third(int number) {
  return number % 3 == 0 && number < long_queue;
}

TEST_F(Deleting, ServersAndProducersSeeTheQueueInOrderThroughout) {
  for (const unsigned appetite : {20U, 400U}) {
    std::mt19937 random{appetite};
    redis.call("DEL", "queue:default");
    pushed = 0;
    push(76'000);
    const auto is_doomed = [](int number) { return number % 3 == 0 && number < 76'000; };
    Numbers taken;
    bool has_copied = false;
    const std::int64_t deleted = delete_where(is_doomed, [&] {
      has_copied = has_copied || is_copying();
      const auto jobs = redis.strings("RPOP", "queue:default", 1 + random() % appetite);
      const std::size_t started = random() % (jobs.size() + 1);
      for (std::size_t job = 0; job < started; ++job) taken.push_back(number_of(jobs[job]));
      redis::Command hand_back{"RPUSH", key};
      for (std::size_t job = jobs.size(); job-- > started;) hand_back.add(jobs[job]);
      if (started < jobs.size()) redis.database().call(hand_back);
      push(1 + static_cast<int>(random() % 100));
    });
    EXPECT_TRUE(has_copied);
    Numbers all = queued();
    EXPECT_TRUE(std::ranges::none_of(all, is_doomed));
    all.insert(all.begin(), taken.begin(), taken.end());
    EXPECT_EQ(std::ssize(all) + deleted, pushed);
    EXPECT_TRUE(std::ranges::is_sorted(all));
    std::erase_if(all, is_doomed);
    EXPECT_TRUE(all == numbers_below(pushed, std::not_fn(is_doomed)));
    EXPECT_THAT(redis.keys("interlock:*:*queue:default"), IsEmpty());
    EXPECT_EQ(redis.call("TTL", "queue:default").integer, -1);
  }
}

TEST_F(Deleting, ServersThatOvertakeItGetNoJobTwice) {
  int steps = 0;
  delete_where(is_third, [&] {
    if (is_copying() && ++steps == 30) redis.call("LTRIM", "queue:default", 0, -26'001);
  });
  EXPECT_TRUE(queued() ==
              numbers_below(pushed, [](int job) { return job >= 26'000 && !is_third(job); }));
}

TEST_F(Deleting, JobsThatComeBackInThePlacesOfOthersAreKept) {
  // So far from the newest job that the copy reaches the oldest one first.
  constexpr int doomed = 20'500;
  constexpr int stranger = 999'999;
  constexpr int taken = 600;
  push(20'000);
  int steps = 0;
  const auto is_doomed = [](int job) { return job == doomed; };
  delete_where(is_doomed, [&] {
    if (!is_copying() || ++steps != 95) return;
    std::vector<store::Transition> transitions;
    for (const std::string& job : redis.strings("RPOP", "queue:default", taken)) {
      transitions.push_back({.destination = store::Transition::Destination::front, .payload = job});
    }
    transitions.back().payload = numbered(stranger);
    store::Ack back{1, "default", {}, true};
    for (std::uint32_t index = 0; index < taken; ++index)
      back.entries.push_back({index, &transitions[index]});
    redis.database().call(
        store::ack_command(store.partition("default").keys, "holder", 2, {&back, 1}));
  });
  ASSERT_GT(steps, 95);
  Numbers expected = numbers_below(pushed, std::not_fn(is_doomed));
  expected[taken - 1] = stranger;
  EXPECT_TRUE(queued() == expected);
}

TEST_F(Deleting, WhatAnotherProgramRemovesStaysRemoved) {
  int steps = 0;
  const Numbers removed{25'003, 50'000, long_queue - 2};
  delete_where(is_third, [&] {
    if (!is_copying()) return;
    ++steps;
    if (steps % 45 != 0 || steps / 45 > std::ssize(removed)) return;
    ASSERT_EQ(redis.call("LREM", "queue:default", 1, numbered(removed[steps / 45 - 1])).integer, 1);
    push(1);
  });
  ASSERT_GE(steps, 45 * std::ssize(removed));
  EXPECT_TRUE(queued() == numbers_below(pushed, [&](int job) {
                return !is_third(job) && std::ranges::count(removed, job) == 0;
              }));
}

TEST_F(Deleting, APickedJobIsFoundAgainIfTheCopyIsLost) {
  bool has_lost = false;
  const auto name_of = [&](const FoundJob& job) {
    if (!has_lost && number_of(job.payload) == 10'000) {
      has_lost = redis.call("DEL", redis.keys("interlock:kept:*").at(0)).integer == 1;
    }
    return std::to_string(number_of(job.payload));
  };
  redis.call("HSET", "it-23000", "c", "1");
  BulkProgress progress;
  const BulkChange change{{{JobSet::queue, {}, "default"}}, "", Picks{{"23000", "5"}, name_of}};
  delete_selection(store, change, progress, [](std::int64_t) {});
  EXPECT_TRUE(has_lost);
  EXPECT_TRUE(queued() == numbers_below(pushed, [](int job) { return job != 23'000 && job != 5; }));
  EXPECT_THAT(redis.keys("it-*"), IsEmpty());
}

TEST_F(Deleting, AFullRedisIsGivenNoCopy) {
  redis.database().ask_primaries(redis::Command{"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_EQ(delete_where(is_third, [&] { EXPECT_FALSE(is_copying()); }), long_queue / 3);
  EXPECT_TRUE(queued() == numbers_below(pushed, std::not_fn(is_third)));
}

TEST_F(Deleting, TwoAtOnceAreBothComplete) {
  test::Program first{interlock.command(delete_class("C0"))};
  test::Program second{interlock.command(delete_class("C1"))};
  EXPECT_TRUE(first.wait().success()) << first.errors();
  EXPECT_TRUE(second.wait().success()) << second.errors();
  EXPECT_EQ(first.output() + second.output(), "Deleted 20000 jobs.\nDeleted 20000 jobs.\n");
  EXPECT_TRUE(queued() == numbers_below(pushed, [](int job) { return job % 3 == 2; }));
}

TEST_F(Deleting, AnInterruptedDeletionOrRetrySaysHowFarItGot) {
  for (const auto& [verb, done] : {std::pair{"delete", "Deleted"}, {"retry", "Enqueued"}}) {
    redis::Command fill{"ZADD", redis.key("dead")};
    for (int number = 0; number < long_queue; ++number) fill.add(number, numbered(number));
    redis.database().call(fill);
    const auto gone = [&] { return long_queue - redis.call("ZCARD", "dead").integer; };
    test::Program running{interlock.command({"jobs", verb, "--set", "dead", "--yes"})};
    ASSERT_EVENTUALLY(gone() > 1);
    running.signal(SIGINT);
    EXPECT_EQ(running.wait().code, 1);
    EXPECT_THAT(running.errors(), ::testing::HasSubstr(fmt::format("{} {} jobs", done, gone())));
    EXPECT_EQ(store::read_audit(store, 1).at(0).details,
              fmt::format("{} jobs, and then it was stopped", gone()));
  }
}

TEST_F(Deleting, AKilledOneLeavesTheOrderAndARerunCompletesIt) {
  test::Program killed{interlock.command(delete_class("C0"))};
  ASSERT_EVENTUALLY(is_copying() || !killed.running());
  killed.signal(SIGKILL);
  killed.wait();
  Numbers left = queued();
  EXPECT_TRUE(std::ranges::is_sorted(left));
  std::erase_if(left, [](int job) { return job % 3 == 0; });
  EXPECT_TRUE(left == numbers_below(pushed, [](int job) { return job % 3 != 0; }));

  interlock(delete_class("C0"));
  EXPECT_TRUE(queued() == left);
  EXPECT_THAT(redis.keys("interlock:*:*queue:default"), IsEmpty());
}

}  // namespace
}  // namespace interlock::admin
