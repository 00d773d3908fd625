// Every read from Redis is bounded in bytes, and a server's memory with it.

#include <fstream>
#include <random>

#include <fmt/format.h>

#include "cli/console.hpp"
#include "server/maintenance/recovery.hpp"
#include "store/inflight/exchange.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;

constexpr std::size_t large = 2'000'000;
constexpr std::int64_t mebibyte = 1 << 20;

// Sanitizers multiply a process's memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr std::int64_t memory_scale = 30;
#else
constexpr std::int64_t memory_scale = 1;
#endif

std::string job_of_size(std::size_t bytes, std::size_t number,
                        std::string_view name = "Chaos::NoopWorker") {
  return fmt::format(R"({{"class":"{}","jid":"{}","args":[0],"padding":"{}"}})", name, number,
                     std::string(bytes, 'x'));
}

/// A line of /proc/PID/status, in bytes.
std::int64_t memory_of(pid_t process, std::string_view name) {
  std::ifstream status{fmt::format("/proc/{}/status", process)};
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name)) return 1024 * std::stoll(line.substr(name.size() + 1));
  }
  throw std::runtime_error{"the process has ended"};
}

class Memory : public test::Engine {
 protected:
  Memory() { interlock.environment["REDIS_URL"] = redis.url(); }

  /// Pushes jobs of these sizes, numbered from 0, so that they come out in this order.
  void fill(const std::string& list, const std::vector<std::size_t>& sizes,
            const char* push = "LPUSH") {
    std::vector<redis::Command> pushes;
    for (std::size_t number = 0; number < sizes.size(); ++number) {
      pushes.emplace_back(push, list, job_of_size(sizes[number], number));
      if (sizes[number] < large && number + 1 < sizes.size()) continue;
      redis.database().call(std::exchange(pushes, {}));
    }
  }

  /// Small jobs, with runs of large ones at random places.
  static std::vector<std::size_t> mix(unsigned seed) {
    std::mt19937 random{seed};
    std::vector<std::size_t> sizes;
    for (int run = 0; run < 4; ++run) {
      sizes.insert(sizes.end(), random() % 1500, random() % 300);
      sizes.insert(sizes.end(), 1 + random() % 8, large >> random() % 4);
    }
    return sizes;
  }

  /// Takes all the jobs, in round trips that ask for far too many, and checks their size and order.
  void expect_bounded_round_trips(std::size_t jobs,
                                  const std::function<void(store::Exchange&)>& ask) {
    redis.call("ZADD", partition.keys.owners(), "+inf", "holder");
    for (std::size_t next = 0; next < jobs;) {
      store::Exchange exchange{partition, "holder", last_list};
      ask(exchange);
      store::Exchange::Answer answer = exchange.send();
      const store::InFlightList& list =
          answer.parked_queues.empty() ? answer.lists.at(0) : *answer.parked_queues[0].taken;
      ASSERT_LE(list.bytes->size(), 2 * mebibyte);
      for (const std::string_view payload : list.payloads) {
        ASSERT_EQ(field(payload, "jid"), fmt::format("\"{}\"", next++));
      }
    }
  }

  /// A server that takes 22 MiB when idle, as the optimised one does, would stay under 64.
  void expect_little_growth(const test::Program& server, std::int64_t idle) {
    EXPECT_LT(memory_of(server.pid(), "VmHWM") - idle, 42 * mebibyte * memory_scale);
  }

  bool has_processed(std::size_t jobs) {
    return redis.call("GET", "stat:processed").number() >= static_cast<double>(jobs);
  }

  test::Console interlock;
  std::int64_t last_list = 0;
};

TEST_F(Memory, AFetchIsBoundedInBytesWhateverTheMix) {
  for (const unsigned seed : {1, 2, 3}) {
    if (seed == 2) redis.call("ACL", "SETUSER", "default", "-memory");
    if (seed == 3) redis.call("ACL", "SETUSER", "default", "-sort");
    const std::vector<std::size_t> sizes = mix(seed);
    fill(partition.keys.queue("default"), sizes);
    expect_bounded_round_trips(sizes.size(), [](store::Exchange& exchange) {
      exchange.fetch(std::vector<QueueOption>{{"default"}}, 1000);
    });
  }
}

TEST_F(Memory, SoIsTheReleaseOfParkedJobs) {
  const auto parked_queue =
      std::make_shared<const store::ParkedQueue>(store::ParkedQueue::paused({"default", "A"}));
  const std::vector<std::size_t> sizes = mix(4);
  fill(partition.keys.parked_queue(*parked_queue), sizes);
  expect_bounded_round_trips(sizes.size(), [&](store::Exchange& exchange) {
    const store::ParkedQueueRequest request{
        .parked_queue = parked_queue, .limit = {}, .most_slots = 1000, .to_take = 1000};
    exchange.admit({&request, 1});
  });
}

TEST_F(Memory, ABurstOfLargeJobsAmongSmallOnes) {
  const auto server = interlock.serve({"--log-level", "info"});
  const std::int64_t idle = memory_of(server->pid(), "VmRSS");
  std::vector<std::size_t> sizes(5020, 10);
  sizes.insert(sizes.end(), 100, large);
  sizes.insert(sizes.end(), 2000, 10);
  fill(partition.keys.queue("aside"), sizes);
  redis.database().call(
      redis::Command{"RENAME", partition.keys.queue("aside"), partition.keys.queue("default")});
  ASSERT_EVENTUALLY(has_processed(sizes.size()));
  expect_little_growth(*server, idle);
}

TEST_F(Memory, LargeJobsThatRunFailAndComeDue) {
  const auto server = interlock.serve();
  const std::int64_t idle = memory_of(server->pid(), "VmRSS");
  std::string dense = "[0";
  while (dense.size() < large) dense += ",0";
  for (std::size_t number = 0; number < 12; ++number) {
    push_raw(fmt::format(R"({{"class":"Chaos::SleepWorker","args":[0.3],"rows":{}]}})", dense));
  }
  for (std::size_t number = 0; number < 20; ++number) {
    push_raw(fmt::format(R"({{"class":"Chaos::FailWorker","jid":"{}","args":[1],"text":"{}"}})",
                         number, std::string(large, 'x')));
  }
  ASSERT_EVENTUALLY(has_processed(12 + 2 * 20));
  expect_little_growth(*server, idle);
}

TEST_F(Memory, LargeJobsThatReachManyIdleQueuesAtOnce) {
  test::Words queues;
  std::vector<redis::Command> pushes{redis::Command{"MULTI"}};
  for (std::size_t number = 0; number < 60; ++number) {
    queues.insert(queues.end(), {"-q", fmt::format("q{}", number)});
    pushes.emplace_back("LPUSH", "queue:" + queues.back(), job_of_size(large, number));
  }
  pushes.emplace_back("EXEC");
  const auto server = interlock.serve(queues);
  ASSERT_EVENTUALLY(redis.call("INFO", "clients").text.find("blocked_clients:60") !=
                    std::string::npos);
  const std::int64_t idle = memory_of(server->pid(), "VmRSS");
  redis.database().call(pushes);
  ASSERT_EVENTUALLY(has_processed(60));
  expect_little_growth(*server, idle);
}

// An earlier release fetched such in-flight lists, and died of them.
TEST_F(Memory, AHugeListIsRecoveredInOrderAPageAtATime) {
  const auto server = interlock.serve({"-q", "other"});
  const std::int64_t idle = memory_of(server->pid(), "VmRSS");
  std::vector<std::size_t> sizes(900, 10);
  sizes.insert(sizes.begin() + 400, 50, large);
  fill(partition.keys.in_flight("ghost", 1), sizes, "RPUSH");
  redis.call("HSET", partition.keys.owned("ghost"), 1, partition.keys.queue("default"));
  redis.call("ZADD", partition.keys.owners(), 1, "ghost");
  ASSERT_EVENTUALLY(nothing_in_flight());
  expect_little_growth(*server, idle);
  const std::vector<std::string> jobs = queued();
  ASSERT_EQ(jobs.size(), sizes.size());
  for (std::size_t number = 0; number < jobs.size(); ++number) {
    ASSERT_EQ(field(jobs[number], "jid"), fmt::format("\"{}\"", number));
  }
}

TEST_F(Memory, ThreadsShareWhatIsKnownOfEachClass) {
  constexpr int classes = 2000;
  constexpr int round = 30'000;
  for (int number = 0; number < classes; ++number) {
    workers.add({fmt::format("Class{}", number), {}, [](Context& job) {
                   job.sleep_for(5ms);
                   return Outcome::done();
                 }});
  }
  options.concurrency = 300;
  options.log.level = LogLevel::error;
  std::mt19937 random{1};
  std::vector<Job> jobs;
  jobs.reserve(round);
  for (int number = 0; number < round; ++number) {
    jobs.push_back(make_job(fmt::format("Class{}", random() % classes)));
  }
  start();
  std::vector<std::int64_t> resident;
  for (std::size_t rounds = 1; rounds <= 4; ++rounds) {
    client.enqueue_bulk(jobs);
    ASSERT_EVENTUALLY(has_processed(rounds * round));
    resident.push_back(memory_of(::getpid(), "VmRSS"));
  }
  // The first two rounds warm up. A copy for each thread would add over 20 MiB in the last two.
  EXPECT_LT(resident[3] - resident[1], 8 * mebibyte * memory_scale);
}

}  // namespace
}  // namespace interlock
