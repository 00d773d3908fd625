// Walks and changes that take many steps, while the sets change between the steps.

#include <random>
#include <sstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <interlock/client.hpp>

#include "admin/classes.hpp"
#include "admin/job_changes.hpp"
#include "admin/selection_changes.hpp"
#include "admin/transfer.hpp"
#include "support/redis_server.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using Payloads = std::vector<std::string>;

std::string numbered(int number, std::string_view more = "") {
  return fmt::format(R"({{"jid":"{}","class":"{}","args":[]{}}})", number,
                     number % 3 == 0 ? "Third" : "Other", more);
}

int number_of(std::string_view payload) {
  return std::stoi(std::string{payload.substr(8, 10)});
}

struct LargeSets : ::testing::Test {
  void push(int count) {
    redis::Command command{"LPUSH", redis.key("queue:default")};
    while (count-- > 0) command.add(numbered(pushed++));
    redis.database().call(command);
  }

  void add(std::string_view set, int count, std::string_view score, std::string_view more = "") {
    redis::Command command{"ZADD", redis.key(set)};
    while (count-- > 0) command.add(score, numbered(pushed++, more));
    redis.database().call(command);
  }

  /// The oldest first.
  std::vector<int> queued() {
    std::vector<int> numbers;
    for (const std::string& payload : redis.strings("LRANGE", "queue:default", 0, -1))
      numbers.push_back(number_of(payload));
    std::ranges::reverse(numbers);
    return numbers;
  }

  test::RedisServer redis;
  Store store{redis.url()};
  const Author author{"test"};
  const JobFilter queue{.set = JobSet::queue, .queue = "default"};
  int pushed = 0;
};

TEST_F(LargeSets, AWalkThroughAMovingQueueSeesEachStayingJobOnce) {
  std::mt19937 random{1};
  push(10'000);
  std::vector<int> seen;
  for_each_page(store, queue, [&](std::span<FoundJob> page) {
    for (const FoundJob& job : page) seen.push_back(number_of(job.payload));
    redis.call("RPOP", "queue:default", random() % (random() % 8 == 0 ? 900 : 150));
    push(300);
    return true;
  });
  EXPECT_EQ(std::ranges::adjacent_find(seen, std::greater_equal{}), seen.end());
  std::vector<int> stayed = queued();
  std::erase_if(stayed, [](int number) { return number >= 10'000; });
  ASSERT_FALSE(stayed.empty());
  EXPECT_TRUE(std::ranges::includes(seen, stayed));
}

TEST_F(LargeSets, AWalkThroughEqualScoresSurvivesRemovals) {
  add("schedule", 3000, "5");
  const Payloads all = redis.strings("ZRANGE", "schedule", 0, -1);
  EXPECT_EQ(list_jobs(store, {JobSet::schedule}, 2000, 1).at(0).payload, all[2000]);
  Payloads seen;
  for_each_page(store, {JobSet::schedule}, [&](std::span<FoundJob> page) {
    for (const FoundJob& job : page) seen.push_back(job.payload);
    redis.call("ZREM", "schedule", page.front().payload, page.back().payload);
    return true;
  });
  EXPECT_TRUE(seen == all);
}

TEST_F(LargeSets, AWalkSeesEachJobOnceWhereverRunsOfEqualScoresEnd) {
  std::mt19937 random{7};
  for (int score = 0; score < 60; ++score) {
    add("retry", 1 + static_cast<int>(random() % (score % 6 == 5 ? 600 : 9)),
        std::to_string(score));
  }
  const Payloads all = redis.strings("ZRANGE", "retry", 0, -1);
  Payloads seen;
  for_each_page(store, {JobSet::retry}, [&](std::span<FoundJob> page) {
    for (const FoundJob& job : page) seen.push_back(job.payload);
    if (random() % 2 == 0) redis.call("ZREM", "retry", page.back().payload);
    return true;
  });
  EXPECT_TRUE(seen == all);
}

TEST_F(LargeSets, ADiagnosisCountsTheJobsOfManyQueues) {
  const Client client{redis.url()};
  for (int number = 0; number < 40; ++number) {
    const Job job{.class_name = "Mail", .queue = fmt::format("queue{}", number)};
    client.enqueue_bulk(std::vector(number == 35 ? 600 : 10, job));
  }
  const Diagnosis whole = diagnose(store, "Mail", nullptr, 600);
  EXPECT_EQ(whole.waiting.enqueued, 990);
  EXPECT_TRUE(whole.waiting.exact);
  EXPECT_FALSE(diagnose(store, "Mail", nullptr, 300).waiting.exact);
}

TEST_F(LargeSets, AnExportedLineMayBeLongerThanAPayload) {
  std::string quotes;
  while (quotes.size() < max_payload_bytes * 3 / 5) quotes += R"(\")";
  add("dead", 1, "5", fmt::format(R"(,"queue":"default","text":"{}")", quotes));
  const Payloads before = redis.strings("ZRANGE", "dead", 0, -1, "WITHSCORES");
  std::stringstream file;
  export_jobs(store, {JobSet::dead}, file);
  ASSERT_GT(file.view().size(), max_payload_bytes);
  redis.call("DEL", "dead");
  std::istringstream checked{file.str()};
  EXPECT_EQ(import_jobs(store, author, check_import(checked), file, {"a file"}).now, 1);
  EXPECT_TRUE(redis.strings("ZRANGE", "dead", 0, -1, "WITHSCORES") == before);
}

TEST_F(LargeSets, AStoppedDeletionReadsNoFurtherAndKeepsTheOrder) {
  push(50'000);
  BulkProgress progress;
  const auto stop_in_the_middle = [&](const FoundJob& job) {
    return number_of(job.payload) == 25'000 && progress.stop.request_stop();
  };
  delete_selection(store, {{queue, stop_in_the_middle}}, progress, [](std::int64_t) {});
  EXPECT_LT(progress.read.load(), 26'000);
  EXPECT_EQ(queued().size(), 49'999);
  EXPECT_TRUE(std::ranges::is_sorted(queued()));
}

TEST_F(LargeSets, ADeletionFromAQueueEndsAndSparesWhatAFasterProducerPushes) {
  push(2000);
  BulkProgress progress;
  delete_selection(store, {{queue}}, progress, [&](std::int64_t) {
    ASSERT_LT(pushed, 50'000);
    push(1000);
    redis.call("RPOP", "queue:default", 3);
  });
  const std::vector<int> left = queued();
  ASSERT_FALSE(left.empty());
  // The last pop may have taken new jobs.
  EXPECT_THAT(left.front(), ::testing::AllOf(::testing::Ge(2000), ::testing::Le(2006)));
  EXPECT_EQ(std::ssize(left), pushed - left.front());
}

TEST_F(LargeSets, AListsNewcomersAreToldByTheirPlaceAndNotByTheirTimes) {
  for (const char* name : {"default", "other"}) {
    Client{redis.url()}.enqueue(Job{.class_name = "Mail", .queue = name});
  }
  const std::string fast =
      R"(,"enqueued_at":)" + epoch_seconds(wall_now() + std::chrono::seconds{4});
  const std::array lists{redis.key("queue:default"), redis.key("queue:other", "other")};
  const auto push_to_each = [&](const std::string& job) {
    for (const std::string& list : lists) redis.database().call(redis::Command{"LPUSH", list, job});
  };
  push_to_each(numbered(1, fast));
  push_to_each(numbered(2, fast));
  BulkProgress progress;
  std::int64_t deleted = 0;
  delete_selection(store, {{JobSet::queue}}, progress, [&](std::int64_t count) {
    if (std::exchange(deleted, deleted + count) == 0) push_to_each(numbered(3));
  });
  EXPECT_EQ(deleted, 6);
  EXPECT_EQ(count_jobs(store, {JobSet::queue}), 2);
}

TEST_F(LargeSets, ADeletionCountsTheJobsThatTheirTimesSpare) {
  add("retry", 250, "5");
  add("retry", 2, "7");
  BulkProgress progress;
  delete_selection(store, {{JobSet::retry}}, progress, [&](std::int64_t) {
    if (pushed == 252) add("retry", 3, "6", R"(,"retried_at":)" + epoch_seconds(wall_now()));
  });
  EXPECT_EQ(progress.spared, 3);
}

TEST_F(LargeSets, ADeletionFromASetSparesJobsThatComeMeanwhile) {
  Client{redis.url()}.enqueue(Job{.class_name = "Mail"});
  const auto delete_while = [&](JobSet set, const std::function<void()>& arrive) {
    BulkProgress progress;
    std::int64_t steps = 0;
    delete_selection(store, {{set}}, progress, [&](std::int64_t) {
      ASSERT_LT(++steps, 100);
      arrive();
    });
    EXPECT_EQ(count_jobs(store, {set}), steps * 300);
  };
  add("dead", 900, "5");
  delete_while(JobSet::dead, [&] { add("dead", 300, "6"); });

  add("retry", 900, "5");
  add("retry", 1, "7", R"(,"retried_at":4000000000)");
  delete_while(JobSet::retry,
               [&] { add("retry", 300, "6", R"(,"retried_at":)" + epoch_seconds(wall_now())); });
}

TEST_F(LargeSets, ARetryEnqueuesEveryReadableJob) {
  add("retry", 900, "5", R"(,"queue":"default","enqueued_at":1800.0)");
  redis.call("ZADD", "retry", 6, "unreadable");
  const Retried retried = retry_jobs(store, author, {JobSet::retry});
  EXPECT_EQ(retried.enqueued, 900);
  EXPECT_EQ(retried.unusable, 1);
  EXPECT_EQ(count_jobs(store, {JobSet::queue, "Third"}), 300);
  EXPECT_EQ(store::read_audit(store, 1).at(0).details, "900 jobs");
}

TEST_F(LargeSets, DeferredJobsAreSpreadAtTheRateEvenPastTheirOwnTime) {
  const std::string soon = epoch_seconds(wall_now() + std::chrono::minutes{1});
  add("schedule", 1800, soon, R"(,"deferred":true,"deferred_by":"feature_flag")");
  add("schedule", 3, soon, R"(,"deferred":true,"deferred_by":"database")");
  EXPECT_EQ(bring_forward(store, author, "Third", Rate{1, std::chrono::minutes{1}}), 600);
  std::vector<Time> times;
  for (const FoundJob& job : list_jobs(store, {JobSet::schedule, "Third"}, 0, 1000)) {
    if (job.payload.find("feature_flag") != std::string::npos) times.push_back(*job.at);
  }
  ASSERT_EQ(times.size(), 600);
  EXPECT_LE(times.front(), wall_now());
  EXPECT_NEAR(to_seconds(times.back() - times.front()), 599 * 60, 60);
  EXPECT_EQ(redis.call("ZCOUNT", "schedule", soon, soon).integer, 1203);
}

}  // namespace
}  // namespace interlock::admin
