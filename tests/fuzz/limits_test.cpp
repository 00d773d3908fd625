// Payloads past the limits, in real processes whose memory is capped.

#include <csignal>

#include <fmt/format.h>

#include <interlock/job.hpp>

#include "cli/console.hpp"
#include "support/digest.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

constexpr std::size_t huge = 100'000'000;
constexpr std::size_t many_brackets = 1'000'000;

// Sanitizers map terabytes for their own use, so under them these tests run without a cap.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool can_cap = false;
#else
constexpr bool can_cap = true;
#endif

/// RLIMIT_DATA counts the heap and the threads' stacks, whether or not they are touched.
ChildOptions capped(std::size_t mebibytes, ChildOptions options) {
  if (can_cap) {
    options.argv.insert(options.argv.begin(), {"prlimit", "--core=0", "--stack=1048576",
                                               fmt::format("--data={}", mebibytes << 20)});
  }
  return options;
}

std::string list_of_size(std::size_t size) {
  return "[\"" + std::string(size - 4, 'x') + "\"]";
}

std::string job_with(std::string_view arguments, int jid) {
  return fmt::format(R"({{"class":"Chaos::NoopWorker","jid":"{}","args":{}}})", jid, arguments);
}

struct PayloadLimits : ::testing::Test {
  PayloadLimits() { interlock.environment["REDIS_URL"] = redis.url(); }

  Console::Result attempt(std::size_t mebibytes, Words words, std::string_view input = "") const {
    Program running{capped(mebibytes, interlock.command(std::move(words))), input};
    const int code = running.wait().code.value_or(-1);
    return {code, running.output(), running.errors()};
  }
  std::int64_t queued() { return redis.call("LLEN", "queue:default").integer; }

  RedisServer redis;
  Console interlock;
};

TEST_F(PayloadLimits, TheLibraryRefusesWithoutMakingACopy) {
  const ChildOptions client =
      capped(128, {{INTERLOCK_BINARY_DIR "/tests/fuzz/interlock_greedy_client", redis.url()}});
  EXPECT_EQ(output_of(client, list_of_size(huge)),
            "cannot encode a string of 100000000 bytes: the limit is 16777216\n"
            "cannot enqueue \"A\": its argument list is refused: it has 100000000 bytes, and the "
            "limit is 16777216\n"
            "enqueued\n");
  EXPECT_EQ(output_of(client, std::string(many_brackets, '[')),
            "enqueued\n"
            "cannot enqueue \"A\": its argument list is refused: it is nested more than 100 deep\n"
            "enqueued\n");
  EXPECT_EQ(queued(), 3);
}

TEST_F(PayloadLimits, EnqueueRefusesWithoutReadingItAll) {
  const Words enqueue{"enqueue", "A", "-"};
  EXPECT_THAT(attempt(64, enqueue, list_of_size(huge)), FailsWith(2, "the limit is 16777216"));
  EXPECT_THAT(attempt(64, enqueue, std::string(many_brackets, '[')),
              FailsWith(2, "nested more than 100 deep"));
  EXPECT_EQ(queued(), 0);
}

TEST_F(PayloadLimits, ImportRefusesTheWholeFile) {
  const auto import_with = [&](const std::string& line) {
    interlock.folder.write("jobs", job_with("[]", 1) + '\n' + line + '\n' + job_with("[]", 3));
    return attempt(512, {"jobs", "import", "jobs", "--yes"});
  };
  EXPECT_THAT(import_with(job_with(list_of_size(huge), 2)),
              FailsWith(2, "line 2: it has 100000047 bytes"));
  EXPECT_THAT(import_with(std::string(2 * huge, 'x')), FailsWith(2, "line 2: it is longer than"));
  EXPECT_THAT(import_with(job_with(std::string(many_brackets, '['), 2)),
              FailsWith(2, "line 2: it is nested"));
  EXPECT_EQ(queued(), 0);
}

/// Jobs that another program has put in Redis.
struct PlantedJobs : PayloadLimits {
  PlantedJobs() { redis.call("SADD", "queues", "default"); }

  void plant(const std::string& payload) {
    if (key.starts_with("queue:")) {
      redis.call("LPUSH", key, payload);
    } else {
      redis.call("ZADD", key, planted, payload);
    }
    ++planted;
  }
  void plant_good() {
    good.push_back(planted);
    plant(job_with("[]", planted));
  }
  void plant_bad(std::string_view arguments) {
    const std::string payload = job_with(arguments, planted);
    bad_digests.push_back(sha256_hex(payload));
    plant(payload);
  }

  /// By default with less memory than one huge job takes.
  void serve(std::size_t mebibytes = 64) {
    server.emplace(
        capped(mebibytes, interlock.command({"run", "--chaos", "--listen", "off", "-c", "2"})));
  }

  void expect_good_to_run_and_bad_to_die() {
    const auto has_run = [&](int jid) { return server->printed(fmt::format("JID-{}: done", jid)); };
    ASSERT_EVENTUALLY(!server->running() ||
                      (redis.call("ZCARD", "dead").integer == std::ssize(bad_digests) &&
                       std::ranges::all_of(good, has_run) &&
                       redis.strings("KEYS", "interlock:batch:*").empty()))
        << server->output();
    server->signal(SIGTERM);
    ASSERT_TRUE(server->wait().success()) << server->output() << server->errors();
    EXPECT_THAT(server->output(), AllOf(HasSubstr(" to dead"), Not(HasSubstr("keep trying"))));

    EXPECT_EQ(redis.call("EXISTS", key).integer, 0);
    Words digests;
    for (const std::string& payload : redis.strings("ZRANGE", "dead", 0, -1)) {
      digests.push_back(sha256_hex(payload));
    }
    EXPECT_THAT(digests, ::testing::UnorderedElementsAreArray(bad_digests));
  }

  std::string key = "queue:default";
  int planted = 0;
  std::vector<int> good;
  Words bad_digests;
  std::optional<Program> server;
};

struct PlantedAnywhere : PlantedJobs, ::testing::WithParamInterface<std::string> {
  PlantedAnywhere() { key = GetParam() == "queue" ? key : GetParam(); }
};

TEST_P(PlantedAnywhere, HugeDeepAndManyOversizedJobsGoToDeadAsTheyAre) {
  plant_good();
  plant_bad(list_of_size(huge));
  plant_good();
  plant_bad(std::string(many_brackets, '['));
  plant_good();
  const std::string oversized = list_of_size(max_payload_bytes);
  for (int count = 0; count < 5; ++count) plant_bad(oversized);
  plant_good();
  serve();
  expect_good_to_run_and_bad_to_die();
}

INSTANTIATE_TEST_SUITE_P(PayloadLimits, PlantedAnywhere,
                         ::testing::Values("queue", "schedule", "retry"),
                         [](const auto& set) { return set.param; });

TEST_F(PlantedJobs, AHugeJobWakesAnIdleServerAndCanBeListed) {
  serve();
  ASSERT_EVENTUALLY(redis.call("CLIENT", "LIST").text.find("cmd=blmove") != std::string::npos);
  plant_bad(list_of_size(huge));
  ASSERT_EVENTUALLY(server->printed(R"("job_status":"unreadable","payload_bytes":100000047)"));
  plant_good();
  expect_good_to_run_and_bad_to_die();

  const Console::Result listing = attempt(512, {"jobs", "list", "--set", "dead"});
  EXPECT_THAT(listing.output, AllOf(HasSubstr("100000047 bytes"), SizeIs(::testing::Lt(1000))))
      << listing.errors;
}

TEST_F(PlantedJobs, TheLimitIsExact) {
  const std::size_t room = max_payload_bytes - job_with("", 0).size();
  plant_bad(list_of_size(room + 1));
  good.push_back(planted);
  plant(job_with(list_of_size(room), planted));
  serve(256);
  expect_good_to_run_and_bad_to_die();
}

TEST_F(PlantedJobs, WithoutMemoryUsageTheServerBuriesThemItself) {
  redis.call("ACL", "SETUSER", "default", "-memory");
  plant_bad(list_of_size(max_payload_bytes));
  plant_good();
  serve(256);
  expect_good_to_run_and_bad_to_die();
}

}  // namespace
}  // namespace interlock::test
