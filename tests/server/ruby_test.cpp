// Beside Debian's Ruby Sidekiq, in both directions.

#include "support/ruby.hpp"

#include <csignal>

#include <fmt/format.h>

#include "store/processes.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using ::testing::UnorderedElementsAre;

class BesideRuby : public test::Engine {
 protected:
  std::string ruby(std::string_view code) { return test::ruby(redis.url(), code); }

  /// A Ruby server whose one worker, `Echo`, pushes its arguments to the list `echoes`.
  void start_sidekiq() {
    const std::string application = folder_.write("application.rb", R"(
      Sidekiq.options[:poll_interval_average] = 0.1
      class Echo
        include Sidekiq::Worker
        def perform(*args) = Sidekiq.redis { |redis| redis.rpush("echoes", JSON.generate(args)) }
      end
    )");
    sidekiq_.emplace(
        ChildOptions{.argv = {"sidekiq", "-r", application, "-c", "1"},
                     .environment = {{"REDIS_URL", redis.url()}, {"LANG", "C.UTF-8"}}});
    ASSERT_EVENTUALLY(!store::read_ruby_processes(store, wall_now()).empty()) << sidekiq_->errors();
  }

  void stop_sidekiq() {
    sidekiq_->signal(SIGTERM);
    sidekiq_->wait();
  }

 private:
  test::Folder folder_;
  std::optional<test::Program> sidekiq_;
};

TEST_F(BesideRuby, RunsWhatRubyEnqueues) {
  test::Notes seen;
  add("Native", {},
      [&](Context& job) { seen.add(fmt::format("{}", fmt::join(job.arguments(), " "))); });
  start();
  ruby(R"(
    require "active_job"
    class Native < ActiveJob::Base
      self.queue_adapter = :sidekiq
      self.logger = Logger.new(nil)
    end
    Native.perform_later(4, "wrapped")
    Sidekiq::Client.push("class" => "Native", "args" => [2**64, "é\n", {"a" => nil}])
    Sidekiq::Client.push("class" => "Native", "args" => [1], "at" => Time.now.to_f + 0.2)
    Sidekiq::Client.push_bulk("class" => "Native", "args" => [[2], [3]])
  )");
  ASSERT_EVENTUALLY(seen.size() == 5);
  EXPECT_THAT(seen.all(), UnorderedElementsAre(R"(18446744073709551616 "é\n" {"a":null})", "1", "2",
                                               "3", R"(4 "wrapped")"));
}

TEST_F(BesideRuby, RubyRunsWhatWeEnqueueAndSchedule) {
  add("Native", {.queue = "native"});
  start();
  start_sidekiq();
  client.enqueue("Echo", 9007199254740993, 1.0, "é\"", std::vector<int>{});
  client.enqueue_in(50ms, make_job("Echo", "later"));
  ASSERT_EVENTUALLY(redis.call("LLEN", "echoes").integer == 2);
  EXPECT_THAT(redis.strings("LRANGE", "echoes", 0, -1),
              UnorderedElementsAre(R"([9007199254740993,1.0,"é\"",[]])", R"(["later"])"));
}

TEST_F(BesideRuby, ItsApiReadsAndRetriesOurFailures) {
  const auto fail_once = [&](Context& job) {
    if (started.count({job.arguments()[0]}) == 1) throw std::invalid_argument{"déclinée"};
  };
  add("Retried", {}, fail_once);
  add("Doomed", {.retry = 0}, fail_once);
  start();
  enqueue("Retried", 1);
  enqueue("Doomed", 2);
  client.enqueue_in(1h, make_job("Retried", 3, 0.1));
  ASSERT_EVENTUALLY(members("retry").size() == 1 && members("dead").size() == 1 &&
                    redis.call("GET", "stat:failed").text == "2");
  EXPECT_EQ(ruby(R"(
    stats = Sidekiq::Stats.new
    p [stats.processed, stats.failed, stats.retry_size, stats.dead_size, stats.scheduled_size]
    p Sidekiq::Stats::History.new(2).failed.values.sum
    (Sidekiq::RetrySet.new.to_a + Sidekiq::DeadSet.new.to_a).each do |job|
      recent = (Time.now - Time.at(job["failed_at"])).abs < 600
      puts [job.klass, job["retry_count"], job["error_class"], job["error_message"], recent].join(" ")
      job.retry
    end
    Sidekiq::ScheduledSet.new.first.reschedule(Time.now + 7200)
    p Sidekiq::ScheduledSet.new.size
  )"),
            "[2, 2, 1, 1, 1]\n2\n"
            "Retried 0 std::invalid_argument déclinée true\n"
            "Doomed 0 std::invalid_argument déclinée true\n1\n");
  ASSERT_EVENTUALLY(finished.size() == 2);
}

TEST_F(BesideRuby, ItsApiSeesQuietsAndStopsOurProcess) {
  add("A", {}, [&](Context&) { latch.wait(); });
  options.tag = "shop";
  options.shutdown_timeout = 1h;
  Server& server = start();
  enqueue("A", 7);
  ASSERT_EVENTUALLY(redis.call("HGET", server.identity(), "busy").text == "1");
  EXPECT_EQ(ruby(R"(
    process = Sidekiq::ProcessSet.new.first
    p [process.tag, process["concurrency"], process["busy"], process.queues, process.stopping?]
    p process["rss"] > 0
    Sidekiq::Workers.new.each { |_, _, work| p [work["queue"], work["payload"]["args"]] }
    process.quiet!
  )"),
            "[\"shop\", 10, 1, [\"default\"], false]\ntrue\n[\"default\", [7]]\n");
  ASSERT_EVENTUALLY(redis.call("HGET", server.identity(), "quiet").text == "true");
  enqueue("A", 8);
  ruby("Sidekiq::ProcessSet.new.first.stop!");
  latch.open();
  EXPECT_EQ(server.wait(), Server::Ending::clean);
  EXPECT_EQ(queued().size(), 1);
  EXPECT_EQ(ruby("p Sidekiq::ProcessSet.new.size"), "0\n");
}

TEST_F(BesideRuby, LeavesAQueueToRubyForAsLongAsRubyServesIt) {
  add("Native");
  Server& first = start();
  start_sidekiq();
  ASSERT_EVENTUALLY(log.count({"cannot take jobs from the queue", "serves it too"}) == 1);
  const Server& second = servers.emplace_back(workers, options);
  enqueue_numbers("Echo", 20);
  ASSERT_EVENTUALLY(redis.call("LLEN", "echoes").integer == 20);
  EXPECT_FALSE(first.ready() || second.ready());
  EXPECT_THAT(first.metrics(), ::testing::HasSubstr(R"(sidekiq_queue_size{name="default"} 0)"));

  stop_sidekiq();
  ASSERT_EVENTUALLY(first.ready() && second.ready());
  enqueue("Native");
  ASSERT_EVENTUALLY(finished.size() == 1);
}

TEST_F(BesideRuby, JobsThatWereForwardedToAServerThatIsGoneReachRuby) {
  add("Native");
  start_sidekiq();
  const store::ParkedQueue parked_queue = store::ParkedQueue::forwarded({"default", "Echo"});
  redis.call("LPUSH", partition.keys.parked_queue(parked_queue),
             R"({"class":"Echo","args":[1],"jid":"a"})");
  redis.call("ZADD", partition.keys.parked_queues(parked_queue.parked_class), 0, parked_queue.name);
  redis.call("SADD", partition.keys.parked_classes(), parked_queue.parked_class.id());
  servers.emplace_back(workers, options);
  ASSERT_EVENTUALLY(redis.call("LLEN", "echoes").integer == 1);
}

TEST_F(BesideRuby, RubysJobsOnASharedQueueReachRuby) {
  add("Native");
  options.queues = {{"default"}};
  Server& server = start();
  enqueue_numbers("Echo", 20);
  ASSERT_EVENTUALLY(log.count({"Echo JID", "exception.class"}) == 20);
  start_sidekiq();
  ASSERT_EVENTUALLY(redis.call("LLEN", "echoes").integer == 20);
  EXPECT_TRUE(server.ready());
  EXPECT_EQ(log.count({R"("job_status":"fail")"}), 0);
}

TEST_F(BesideRuby, TakesOverWhatSidekiq8Left) {
  add("Billing::ChargeJob", {}, [](Context&) { throw std::runtime_error{"again"}; });
  const std::string args = R"([9007199254740993,1.0,{"a":[],"b":{}},"é/ü",null])";
  redis.call("ZADD", "retry", 1,
             R"({"retry":4,"queue":"default","tags":["billing"],"args":)" + args +
                 R"(,"class":"Billing::ChargeJob","jid":"c26a865189d8e1d4740d2129",)"
                 R"("created_at":1798903076639,"enqueued_at":1798903076639,"error_message":"no",)"
                 R"("error_class":"ArgumentError","failed_at":1798903076933,"retry_count":0})");
  start();
  ASSERT_EVENTUALLY(started.size() == 1 && members("retry").size() == 1);
  const std::string job = members("retry")[0];
  EXPECT_EQ(field(job, "args"), args);
  EXPECT_EQ(field(job, "retry_count"), "1");
  EXPECT_EQ(field(job, "failed_at"), "1798903076933");
}

}  // namespace
}  // namespace interlock
