// What the binary makes of people's files and environments.

#include <csignal>

#include <gmock/gmock.h>

#include "cli/console.hpp"
#include "support/engine.hpp"
#include "support/time.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(SidekiqsFile, LoadsAndSaysWhichKeysHaveNoEffect) {
  const Console interlock;
  interlock.folder.write("sidekiq.yml", R"(:concurrency: 2
:scheduler:
  :schedule:
    nightly: {cron: '0 2 * * *', class: Export}
:limits: {default: 1}
retry: 3
timeuot: 5
:pidfile: tmp/sidekiq.pid
qa:
  :process_limits: {default: 1}
)");
  EXPECT_THAT(
      interlock.attempt({"cron", "list", "-C", "sidekiq.yml"}),
      AllOf(FailsWith(
                0, "sidekiq.yml:2: scheduler: has no effect here; put its entries under `cron:`"),
            FailsWith(0, ":5: limits: has no effect here; give each class a `limit:`"),
            FailsWith(0, ":6: retry: has no effect here; set `max_retries:`"),
            FailsWith(0,
                      R"(:7: timeuot: unknown, so it has no effect here; did you mean "timeout"?)"),
            FailsWith(0, "no need for a replacement: pidfile")));
}

TEST(SidekiqsFile, WhatRubyWouldReadOtherwiseIsRefused) {
  const Console interlock;
  for (const auto& [yaml, message] : std::vector<std::pair<std::string, std::string>>{
           {":queues:\n  - critical,2", "as one name"},
           {"# <% if ENV['A'] %>\n:concurrency: 2\n# <% end %>", ":1: ERB"},
           {":tag: 'shop #1 <%= ENV[\"A\"] %>'", ":1: ERB"},
           {"a: {cron: '@daily', class: A, args: [.inf]}", "put it in quotes"},
           {"a: {cron: '@daily', class: A, queue_name_prefix: shop}", "add `active_job: true`"},
           {"a:\n  cron: */5 * * * *\n  class: A", ":2: put the cron expression in quotes"},
           {"a:\n  cron: * * * * *\n  class: A", ":2: put the cron expression in quotes"},
           {"A: {every: 5m}", "every: this is a key of sidekiq-scheduler"},
           {"cron: {A: {at: '3001/01/01'}}", "at: this is a key of sidekiq-scheduler"},
           {"a: {cron: '@daily', class: A}\nb: {corn: '@daily', class: B}", "corn: unknown key"},
       }) {
    interlock.configure(yaml);
    EXPECT_THAT(interlock.attempt({"cron", "list"}), FailsWith(2, message)) << yaml;
  }
}

TEST(SidekiqsFile, AChoiceMayBeASymbol) {
  const Console interlock;
  interlock.configure(R"(:log_level: :warn
log_format: :json
workers:
  A:
    idempotent: true
    deduplication: :until_executed)");
  EXPECT_EQ(interlock.attempt({"cron", "list"}).code, 0);
}

TEST(Schedule, ItsListHidesArgumentsAndNamesWhatSidekiqCronHasDisabled) {
  RedisServer redis{{}};
  redis.call("HSET", "cron_job:a", "klass", "A", "status", "disabled");
  Console interlock;
  interlock.environment["REDIS_URL"] = redis.url();
  interlock.configure(
      "cron: {a: {cron: '@daily', class: A, args: [secret, open]}}\n"
      "workers: {A: {loggable_arguments: [1]}}");
  EXPECT_THAT(interlock({"cron", "list"}),
              AllOf(HasSubstr(R"(["[FILTERED]","open"])"), HasSubstr("disabled in sidekiq-cron")));
  EXPECT_THAT(interlock({"cron", "list", "--reveal"}), HasSubstr("secret"));
}

TEST(Schedule, MayBeTheWholeFileAndHaveASectionForEachEnvironment) {
  const Console interlock;
  interlock.folder.write("list.yml", "- {name: listed, cron: '@daily', class: A}");
  EXPECT_THAT(interlock({"cron", "list", "-C", "list.yml"}), HasSubstr("listed"));

  interlock.folder.write("schedule.yml", R"(defaults: &defaults {queue: slow}
always: {<<: *defaults, cron: '@daily', class: Everywhere}
backup: {cron: '@daily', class: Rare}
production: &production
  backup: {cron: '@hourly', class: Frequent}
qa:
  <<: *production
  reset: {cron: '@daily', class: Reset}
staging:
  - {name: seed, cron: '@daily', class: Seed}
test:
)");
  interlock.configure("cron: schedule.yml");
  for (const char* file : {"schedule.yml", "interlock.yml"}) {
    const auto list = [&](const char* name) {
      return interlock({"cron", "list", "-C", file, "-e", name});
    };
    EXPECT_THAT(list("production"),
                AllOf(HasSubstr("Everywhere"), HasSubstr("slow"), HasSubstr("Frequent"),
                      Not(HasSubstr("Rare")), Not(HasSubstr("Reset"))));
    EXPECT_THAT(list("qa"), AllOf(HasSubstr("Frequent"), HasSubstr("Reset")));
    EXPECT_THAT(list("staging"), AllOf(HasSubstr("Rare"), HasSubstr("seed")));
    EXPECT_THAT(list("test"), AllOf(HasSubstr("Rare"), Not(HasSubstr("Seed"))));
    EXPECT_THAT(interlock.attempt({"cron", "list", "-C", file}),
                FailsWith(0, R"(no section for "development"; -e chooses among production, qa)"));
  }
}

TEST(Environment, OnlyDevelopmentAndTestMayHaveAPrivateRedis) {
  for (const char* variable : {"APP_ENV", "RAILS_ENV", "RACK_ENV"}) {
    Console interlock;
    interlock.environment = {{"APP_ENV", ""}, {"RAILS_ENV", ""}, {"REDIS_URL", ""}};
    interlock.environment[variable] = "production";
    EXPECT_THAT(interlock.attempt({"run", "--chaos"}), FailsWith(2, "set REDIS_URL"));
    EXPECT_FALSE(std::filesystem::exists(interlock.folder / ".interlock"));
  }
  Console interlock;
  interlock.environment["REDIS_URL"] = "";
  const auto server = interlock.serve({"-e", "test"});
  interlock({"enqueue", "A"});
  EXPECT_THAT(interlock.attempt({"enqueue", "A", "-e", "staging"}), FailsWith(2, R"("staging")"));
  server->signal(SIGTERM);
  EXPECT_TRUE(server->wait().success());
}

TEST(Environment, TzIsFollowedOrRefused) {
  Console interlock;
  const Words noon{"cron", "next", "@noon", "--from", "2027-01-02", "-n", "1"};
  for (const auto& [zone, time] : std::vector<std::pair<std::string, std::string>>{
           {"JST-9", "03:00"},
           {"<+0530>-5:30", "06:30"},
           {"EST5", "17:00"},
           {"UTC0", "12:00"},
           {"", "12:00"},
           {":Asia/Tokyo", "03:00"},
           {":/usr/share/zoneinfo/Europe/Paris", "11:00"}}) {
    interlock.environment["TZ"] = zone;
    EXPECT_EQ(interlock(noon), "2027-01-02T" + time + ":00Z") << zone;
  }
  for (const char* zone :
       {"Asia/Tokio", "Tokyo", "CET-1CEST,M3.5.0,M10.5.0/3", "CET-1CEST", "/none"}) {
    interlock.environment["TZ"] = zone;
    EXPECT_THAT(interlock.attempt(noon), FailsWith(2, "correct TZ")) << zone;
    EXPECT_EQ(interlock.attempt({"cron", "next", "@noon UTC"}).code, 0);
  }
}

struct ServersZones : Engine {
  ServersZones() { interlock.environment["REDIS_URL"] = redis.url(); }

  std::unique_ptr<Program> serve_in(const char* zone) {
    interlock.environment["TZ"] = zone;
    auto server = interlock.serve({"-q", "none"});
    interlock.environment["TZ"] = "Europe/Paris";
    return server;
  }

  Console interlock;
};

TEST_F(ServersZones, TheFirstOneFiresAndIsNamedAndDoctorWarns) {
  // In Tokyo, only `near` has ticks at this time of day, and in Lima only `far`.
  const auto hours_around = [](int offset) {
    const auto hour = std::chrono::floor<std::chrono::hours>(wall_now()).time_since_epoch().count();
    return std::to_string((hour + offset) % 24) + ',' + std::to_string((hour + offset + 1) % 24);
  };
  interlock.configure("near: {class: Near, cron: '* * " + hours_around(9) + " * * *'}\n" +
                      "far: {class: Far, cron: '* * " + hours_around(-5) + " * * *'}");
  const auto tokyo = serve_in("Asia/Tokyo");
  ASSERT_EVENTUALLY(!queued().empty());
  EXPECT_THAT(interlock.attempt({"doctor"}).output, HasSubstr("fire in Asia/Tokyo"));

  const auto lima = serve_in("America/Lima");
  ASSERT_EVENTUALLY(interlock.attempt({"doctor"})
                        .output.find("different time zones (America/Lima, Asia/Tokyo)") !=
                    std::string::npos);
  const std::size_t so_far = queued().size();
  ASSERT_EVENTUALLY(queued().size() >= so_far + 2);
  for (const std::string& job : queued()) EXPECT_EQ(field(job, "class"), R"("Near")");
  EXPECT_THAT(interlock({"cron", "list"}), HasSubstr("Asia/Tokyo (the servers')"));

  tokyo->signal(SIGTERM);
  ASSERT_EVENTUALLY(lima->printed(R"("class":"Far")"));
  EXPECT_THAT(interlock({"cron", "list", "--json"}), HasSubstr(R"("zone":"America/Lima")"));
}

}  // namespace
}  // namespace interlock::test
