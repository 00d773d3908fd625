// Reads of long lists stay bounded in bytes, and need few walks into the list.

#include <fmt/format.h>

#include "store/inflight/exchange.hpp"
#include "store/inspect/list_deletion.hpp"
#include "store/inspect/list_reader.hpp"
#include "support/engine.hpp"

namespace interlock::store {
namespace {

constexpr std::size_t large = 2'000'000;

class LongLists : public test::Engine {
 protected:
  /// Jobs that begin with their number, padded to `bytes`.
  void push(int count, std::size_t bytes = 0) {
    redis::Command command{"LPUSH", key};
    while (count-- > 0) command.add(fmt::format("{:<{}}", pushed++, bytes));
    redis.database().call(command);
  }
  int calls_of(std::string_view command) {
    const std::string statistics = redis.call("INFO", "commandstats").text;
    const std::string label = fmt::format("cmdstat_{}:calls=", command);
    const std::size_t start = statistics.find(label);
    return start == std::string::npos ? 0 : std::stoi(statistics.substr(start + label.size()));
  }
  /// Reads every job once and in order, and calls `between` after each page.
  void expect_whole_pass(const std::function<void()>& between) {
    const int jobs = pushed;
    int next = 0;
    ListReader reader{partition, key};
    for (auto page = reader.next(); !page.empty(); page = reader.next()) {
      std::size_t bytes = 0;
      for (const std::string& job : page) {
        ASSERT_EQ(std::stoi(job), next++);
        bytes += job.size();
      }
      ASSERT_LT(bytes, PageSize::most_bytes + large);
      between();
    }
    EXPECT_EQ(next, jobs);
  }

  const std::string key = partition.keys.queue("default");
  int pushed = 0;
};

TEST_F(LongLists, APassKeepsItsBoundWhereLargeJobsFollowSmallOnes) {
  push(30'100);
  push(8, large);
  push(2'000);
  expect_whole_pass([] {});
}

TEST_F(LongLists, APassKeepsItsPlaceWhileJobsComeAndGo) {
  push(40'000);
  expect_whole_pass([&, pages = 0]() mutable {
    if (++pages % 2 == 0) push(7);
    if (pages % 3 == 0) redis.database().call(redis::Command{"RPOP", key, 5});
  });
}

TEST_F(LongLists, TheMiddleIsReadAPageAtATime) {
  push(100'000);
  constexpr int pages = 100;
  ListReader reader{partition, key, 30'000};
  for (int page = 0; page < pages; ++page) reader.next();
  EXPECT_LT(calls_of("lrange"), pages + 20);

  int seen = 0;
  const auto count_from_here = [&](std::string_view) {
    if (++seen == 30'000) redis.call("CONFIG", "RESETSTAT");
    return false;
  };
  delete_from_list(
      partition, key,
      {count_from_here, [](std::int64_t) {}, [&] { return seen < 30'000 + pages * 250; }});
  EXPECT_LT(calls_of("lrange"), pages + 20);
}

// From Redis 7.4 on, SORT's copy is compressed too, and the large jobs in it weigh next to nothing.
TEST_F(LongLists, CompressedOnesAreNotFetchedByWeight) {
  for (const int depth : {0, 1, 100}) {
    redis.call("CONFIG", "SET", "list-compress-depth", depth);
    redis.call("CONFIG", "RESETSTAT");
    push(30);
    if (depth > 0) push(8, large);
    push(962);
    const std::string owner = fmt::format("owner {}", depth);
    redis.call("ZADD", partition.keys.owners(), "+inf", owner);
    std::int64_t last_list = 0;
    Exchange exchange{partition, owner, last_list};
    exchange.fetch(std::vector<QueueOption>{{"default"}}, 1000);
    EXPECT_EQ(exchange.send().lists.at(0).payloads.size(), depth > 0 ? 30 : 992);
    EXPECT_EQ(calls_of("sort"), depth > 0 ? 0 : 1);
    redis.call("DEL", key);
  }
}

}  // namespace
}  // namespace interlock::store
