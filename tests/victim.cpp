// A server for tests to kill and freeze. Its jobs leave their argument in the Redis sets `started`
// and `finished`.

#include <array>
#include <csignal>
#include <cstdlib>

#include <sys/resource.h>
#include <unistd.h>

#include <interlock/server.hpp>

#include "redis/database.hpp"

namespace {

std::time_t clock_skew = 0;
int* volatile nowhere = nullptr;

[[gnu::noinline, gnu::no_sanitize("undefined", "thread")]] void write_through_null() {
  *nowhere = 1;
}

[[gnu::noinline, gnu::no_sanitize("undefined")]] void call_garbage() {
  reinterpret_cast<void (*)()>(nowhere + 1024)();
}

[[gnu::noinline, gnu::no_sanitize("thread")]] int overflow_the_stack(int depth) {
  const volatile std::array<int, 256> frame{depth};
  if (nowhere != nullptr) return 0;
  return overflow_the_stack(depth + 1) + *reinterpret_cast<const volatile int*>(&frame);
}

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
  add("Abort", {}, [](Context&) { std::abort(); });
  add("WriteThroughNull", {}, [](Context&) { write_through_null(); });
  add("Overflow", {}, [](Context&) { overflow_the_stack(0); });
  add("Trap", {}, [](Context&) { static_cast<void>(std::raise(SIGTRAP)); });
  add("CallGarbage", {}, [](Context&) { call_garbage(); });
  add("CrashInHook", {}, [](Context&) { throw std::runtime_error{"no"}; });
  workers.on_error([](const Context& job, const std::exception&) {
    if (job.class_name() == "CrashInHook") std::abort();
  });
  // As the kernel answers that.
  add("ExhaustMemory", {}, [](Context&) { ::kill(::getpid(), SIGKILL); });
  WorkerDefinition in_child = *workers.find("Wait");
  in_child.name = "InChild";
  in_child.runs_in_child = true;
  workers.add(in_child);

  const bool is_patient = argc > 2 && std::string_view{argv[2]} == "patient";
  if (argc > 2 && !is_patient) {
    clock_skew = std::stoi(argv[2]);
    workers.add_cron({.name = "tick",
                      .cron = "* * * * * *",
                      .job = {.class_name = "Tick", .queue = "ticks"},
                      .date_as_argument = true});
  }

  Server{std::move(workers),
         {.redis_url = argv[1],
          .heartbeat_timeout = is_patient ? 3600s : 2s,
          .release_rate = {},
          .listen = {},
          .catch_crashes = true}}
      .wait();
}
