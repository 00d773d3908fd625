#include <set>
#include <thread>

#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using ::testing::MatchesRegex;
using Enqueueing = test::Engine;

struct Resize {
  static constexpr std::string_view name = "Images::ResizeWorker";
  static WorkerOptions options() { return {.queue = "images", .retry = 5, .tags = {"media"}}; }
  void perform(Context&, std::int64_t, const std::string&) {}
};

TEST_F(Enqueueing, WritesSidekiqsFormat) {
  const Receipt receipt = client.enqueue<Resize>(42, "small");
  EXPECT_THAT(receipt.jid, MatchesRegex("[0-9a-f]{24}"));
  EXPECT_EQ(redis.strings("SMEMBERS", redis.key("queues", "images")),
            std::vector<std::string>{"images"});
  EXPECT_THAT(queued("images").at(0),
              MatchesRegex(R"(\{"class":"Images::ResizeWorker","args":\[42,"small"\],)"
                           R"("queue":"images","retry":5,"jid":")" +
                           receipt.jid +
                           R"(","correlation_id":"[0-9a-f]{32}","tags":\["media"\],)"
                           R"("created_at":[0-9]{10}\.[0-9]+,"enqueued_at":[0-9]{10}\.[0-9]+\})"));
}

TEST_F(Enqueueing, SchedulesOnlyWhatIsInTheFuture) {
  client.enqueue_at<Resize>(Time{4'000'000'000s + 250ms}, 1, "later");
  client.enqueue_in<Resize>(-1s, 2, "now");
  const std::string later = members("schedule").at(0);
  EXPECT_EQ(redis.call("ZSCORE", redis.key("schedule", "images"), later).number(),
            4'000'000'000.25);
  EXPECT_EQ(field(later, "enqueued_at") + field(later, "at"), "");
  EXPECT_EQ(queued("images").size(), 1);
}

TEST_F(Enqueueing, InBulkKeepsTheOrderOfEachQueue) {
  std::vector<Job> jobs;
  for (int number = 0; number < 6000; ++number) {
    jobs.push_back(make_job("A", number));
    if (number >= 4500 && number % 2 == 1) jobs.back().queue = "odd";
  }
  EXPECT_EQ(client.enqueue_bulk(jobs).size(), 6000);
  for (const char* queue : {"default", "odd"}) {
    std::vector<std::string> expected;
    std::vector<std::string> found;
    for (const Job& job : jobs) {
      if (job.queue == queue) expected.push_back(job.args);
    }
    for (const std::string& payload : queued(queue)) found.push_back(field(payload, "args"));
    EXPECT_EQ(found, expected);
  }
  client.enqueue_bulk<Resize>(std::vector{std::tuple{1, "a"}, std::tuple{2, "b"}});
  EXPECT_EQ(field(queued("images").at(1), "args"), R"([2,"b"])");
}

TEST_F(Enqueueing, InBulkSendsNothingIfOneJobIsInvalid) {
  EXPECT_REFUSED(client.enqueue_bulk({make_job("A"), Job{.class_name = "B", .args = "[1,"}}),
                 InvalidJob, "cannot enqueue \"B\"");
  EXPECT_TRUE(keys("*").empty());
}

TEST_F(Enqueueing, FromManyThreadsLosesAndDoublesNothing) {
  {
    std::vector<std::jthread> threads(16);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        for (int count = 0; count < 100; ++count) client.enqueue("A");
      }};
    }
  }
  std::set<std::string> jids;
  for (const std::string& payload : queued()) jids.insert(field(payload, "jid"));
  EXPECT_EQ(jids.size(), 1600);
  EXPECT_EQ(queued().size(), 1600);
}

TEST_F(Enqueueing, MiddlewareChangesJobsAndHoldsThemBack) {
  const Client guarded{redis.url(), {[](Job& job) { return job.set("tenant", 7).args != "[0]"; }}};
  const auto receipts =
      guarded.enqueue_bulk({make_job("A", 1), make_job("A", 0), make_job("A", 2)});
  EXPECT_EQ(receipts.at(1).status, Receipt::Status::held_back);
  EXPECT_EQ('"' + receipts.at(2).jid + '"', field(queued().at(1), "jid"));
  EXPECT_EQ(field(queued().at(0), "tenant"), "7");
  EXPECT_FALSE(guarded.enqueue("A", 0));
}

TEST_F(Enqueueing, ALostReplyIsAnErrorAndOneCopy) {
  proxy.drop_reply_to("LPUSH");
  EXPECT_REFUSED(Client{proxy.url()}.enqueue("A"), OutcomeUnknown, "outcome is unknown");
  EXPECT_EQ(queued().size(), 1);
}

TEST_F(Enqueueing, ARefusedPushTakesNoDeduplicationKey) {
  add("Once", {.idempotent = true});
  redis.call("SET", "queue:default", "not a list");
  EXPECT_REFUSED(enqueue("Once"), RedisError, "WRONGTYPE");
  redis.call("DEL", "queue:default");
  EXPECT_TRUE(enqueue("Once"));
}

}  // namespace
}  // namespace interlock
