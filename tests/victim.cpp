// A server for tests to kill and freeze. Its jobs leave their argument in the Redis sets `started`
// and `finished`.

#include <cstdlib>

#include <sys/resource.h>

#include <interlock/server.hpp>

#include "redis/database.hpp"

namespace {

std::time_t clock_skew = 0;

}  // namespace

// The linker sends the program's calls of std::chrono::system_clock::now here.
extern "C" std::int64_t __wrap__ZNSt6chrono3_V212system_clock3nowEv() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return (now.tv_sec + clock_skew) * 1'000'000'000 + now.tv_nsec;
}

int main(int argc, char** argv) {
  using namespace interlock;
  using namespace std::chrono_literals;
  using redis::Command;

  const rlimit no_core_files{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core_files);

  redis::Database database{argv[1]};
  Workers workers;
  const auto add = [&](const char* name, WorkerOptions options, auto body) {
    workers.add({name, std::move(options), [&database, body](Context& job) {
                   database.call(Command{"SADD", "started", job.arguments()[0]});
                   body(job);
                   database.call(Command{"SADD", "finished", job.arguments()[0]});
                   return Outcome::done();
                 }});
  };
  const auto told_to_go = [&] { return database.call(Command{"EXISTS", "go"}).integer == 1; };
  const auto wait = [&](Context& job) {
    while (!told_to_go()) job.sleep_for(5ms);
  };
  add("Trace", {}, [](Context&) {});
  add("Wait", {}, wait);
  add("Limited", {.limit = {.concurrency = 2}}, wait);
  add("Unique",
      {.idempotent = true, .deduplication = {.strategy = Deduplication::Strategy::until_executed}},
      wait);
  add("Crash", {}, [](Context& job) {
    job.sleep_for(100ms);
    std::abort();
  });

  if (argc > 2) {
    clock_skew = std::stoi(argv[2]);
    workers.add_cron({.name = "tick",
                      .cron = "* * * * * *",
                      .job = {.class_name = "Tick", .queue = "ticks"},
                      .date_as_argument = true});
  }

  Server{std::move(workers),
         {.redis_url = argv[1], .heartbeat_timeout = 2s, .release_rate = {}, .listen = {}}}
      .wait();
}
