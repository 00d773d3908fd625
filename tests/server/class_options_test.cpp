// The options that a job has when it is enqueued, and what Ruby makes of them.

#include "cli/console.hpp"
#include "config/configuration.hpp"
#include "store/enqueue/cron_ticks.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using ::testing::UnorderedElementsAre;

struct Moved {
  static constexpr std::string_view name = "Moved";
  static WorkerOptions options() { return {.queue = "old", .retry = 5, .tags = {"compiled"}}; }
  void perform(Context&, int) {}
};

struct Elsewhere {
  static constexpr std::string_view name = "Elsewhere";
  static WorkerOptions options() { return {.queue = "old", .retry = 7}; }
  void perform(Context&) {}
};

class ClassOptions : public test::Engine {
 protected:
  ClassOptions() { options.queues = {{"parents"}}; }

  void configure(std::string_view yaml) {
    workers.add<Moved>();
    workers = config::load_configuration(folder_.write("interlock.yml", yaml), "test", workers, {})
                  .workers;
  }

  void run_in_a_job(const std::function<void(const Client&)>& body) {
    add("Parent", {.queue = "parents"}, [&](Context& job) { body(job.client()); });
    start();
    enqueue("Parent");
    ASSERT_EVENTUALLY(finished.size() == 1);
  }

  /// The arguments, `retry` and `tags` of each.
  std::vector<std::string> jobs_in(std::string_view queue) {
    std::vector<std::string> jobs = queued(queue);
    for (std::string& job : jobs)
      job = field(job, "args") + field(job, "retry") + field(job, "tags");
    return jobs;
  }

 private:
  test::Folder folder_;
};

TEST_F(ClassOptions, TheFileAppliesToWhatAJobEnqueues) {
  configure(R"(workers:
  Moved: {queue: new, retry: 2, idempotent: true, tags: []}
  Elsewhere: {queue: default}
  RubyJob: {queue: ruby})");
  run_in_a_job([](const Client& own) {
    own.enqueue<Moved>(1);
    EXPECT_FALSE(own.enqueue("Moved", 1));
    own.enqueue("Moved", 2);
    own.enqueue_bulk<Moved>(std::vector{3});
    own.enqueue(make_job("Moved", 4).apply(Moved::options()));
    own.enqueue<Elsewhere>();
    own.enqueue("RubyJob");
  });
  EXPECT_THAT(jobs_in("new"), UnorderedElementsAre("[1]2", "[2]2", "[3]2", "[4]2"));
  EXPECT_THAT(jobs_in("default"), UnorderedElementsAre("[]7"));
  EXPECT_THAT(jobs_in("ruby"), UnorderedElementsAre("[]"));
  EXPECT_TRUE(queued("old").empty());
}

TEST_F(ClassOptions, WhatTheCallerChoseStands) {
  configure("workers: {Moved: {queue: new, retry: 2}}");
  run_in_a_job([](const Client& own) {
    for (const char* queue : {"old", "default", "other"}) {
      for (Job job : {make_job<Moved>(1), make_job("Moved", 2)}) {
        job.queue = queue;
        job.retry = 9;
        own.enqueue(job.set("tags", std::vector{0}));
      }
    }
  });
  for (const char* queue : {"old", "default", "other"}) {
    EXPECT_THAT(jobs_in(queue), UnorderedElementsAre("[1]9[0]", "[2]9[0]")) << queue;
  }
}

TEST_F(ClassOptions, TheFileAppliesToTasksAndCronEntries) {
  workers.add_cron({"compiled", "* * * * * * UTC", make_job<Moved>(1)});
  workers.add_task({.activity = "enqueue", .step = [](const TaskContext& task) -> Duration {
                      task.client.enqueue<Moved>(2);
                      return 1h;
                    }});
  configure(R"(workers: {Moved: {queue: new, retry: 2, idempotent: true}}
cron: {own: {cron: '* * * * * * UTC', class: Moved, args: [3], queue: old, retry: 5}})");
  start();
  ASSERT_EVENTUALLY(queued("new").size() == 2 && queued("old").size() == 1);
  EXPECT_THAT(jobs_in("new"), UnorderedElementsAre(R"([1]2["compiled"])", R"([2]2["compiled"])"));
  EXPECT_THAT(jobs_in("old"), UnorderedElementsAre(R"([3]5["compiled"])"));
}

class EnqueueingForRuby : public test::Engine {
 protected:
  EnqueueingForRuby() { interlock.environment["REDIS_URL"] = redis.url(); }

  std::unique_ptr<test::Program> start_sidekiq() const {
    const std::string application = interlock.folder.write("application.rb", R"(
      require "active_job"
      ActiveJob::Base.queue_adapter = :sidekiq
      def note(list, text) = Sidekiq.redis { _1.sadd(list, text) }
      Sidekiq.death_handlers << ->(job, _error) { note("given_up", job["args"].inspect) }
      class Once
        include Sidekiq::Worker
        sidekiq_options retry: false
        def perform(*) = raise("no")
      end
      class Active < ActiveJob::Base
        def perform(*args) = note("ran", "#{queue_name} #{args.inspect} #{job_id.size} #{executions}")
      end
    )");
    return std::make_unique<test::Program>(ChildOptions{
        .argv = {"sidekiq", "-r", application, "-c", "1", "-q", "default", "-q", "mail"},
        .environment = {{"REDIS_URL", redis.url()}, {"LANG", "C.UTF-8"}}});
  }

  /// Has a server fire one overdue tick of the entry `late`.
  void fire(const std::string& entry) {
    interlock.configure("late: {cron: '@yearly UTC', " + entry + "}");
    redis.call("HSET", "interlock:cron", store::cron_id("late", "@yearly UTC"), 1'500'000'000);
    const auto server = interlock.serve({"-q", "none"});
    ASSERT_EVENTUALLY(server->printed("cron tick"));
  }

  test::Console interlock;
};

TEST_F(EnqueueingForRuby, LeavesRetryToTheClassUnlessItIsGiven) {
  fire("class: Once, args: [1]");
  interlock({"enqueue", "Once", "[2]"});
  client.enqueue("Once", 3);
  Job insistent = make_job("Once", 4);
  insistent.retry = true;
  client.enqueue(insistent);

  const auto sidekiq = start_sidekiq();
  ASSERT_EVENTUALLY(redis.call("SCARD", "given_up").integer + std::ssize(members("retry")) == 4)
      << sidekiq->output();
  EXPECT_THAT(redis.strings("SMEMBERS", "given_up"), UnorderedElementsAre("[1]", "[2]", "[3]"));
}

TEST_F(EnqueueingForRuby, ActiveJobsRun) {
  fire("class: Active, active_job: true, symbolize_args: true, queue: mail, args: {a: 1}");
  interlock({"enqueue", "Active", R"([{"b":2}])", "--active-job"});
  interlock.configure("workers: {Active: {active_job: true, queue: mail}}");
  interlock({"enqueue", "Active", "[3]"});
  client.enqueue(make_active_job("Active", 4, "é"));
  EXPECT_EQ(job::Payload{queued().back()}.class_name(), "Active");

  const auto sidekiq = start_sidekiq();
  ASSERT_EVENTUALLY(redis.call("SCARD", "ran").integer == 4) << sidekiq->output();
  EXPECT_THAT(redis.strings("SMEMBERS", "ran"),
              UnorderedElementsAre("mail [{:a=>1}] 36 1", R"(default [{"b"=>2}] 36 1)",
                                   "mail [3] 36 1", R"(default [4, "é"] 36 1)"));
}

}  // namespace
}  // namespace interlock
