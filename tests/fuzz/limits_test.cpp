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

  const Console::Result listing = attempt(64, {"jobs", "list", "--set", "dead"});
  EXPECT_THAT(listing.output, AllOf(HasSubstr("100000047 bytes"), SizeIs(::testing::Lt(1000))))
      << listing.errors;
}

/// Small jobs, then large ones, oversized ones and small ones again, for the operator's commands.
struct MixedJobs : PlantedAnywhere {
  MixedJobs() {
    const auto plant_many = [&](int count, const std::string& arguments) {
      // One score, so that readers have to find their place by the jobs themselves.
      for (int job = 0; job < count; ++job) {
        const std::string payload = job_with(arguments, planted++);
        key.starts_with("queue:") ? redis.call("LPUSH", key, payload)
                                  : redis.call("ZADD", key, 4'000'000'000, payload);
      }
    };
    plant_many(1000, "[]");
    plant_many(40, list_of_size(2'000'000));
    // The export's first mebibyte of it ends within a character.
    std::string oversized = list_of_size(max_payload_bytes);
    for (int count = 0; count < 100; ++count) oversized.replace(1'048'400 + 3 * count, 3, "€");
    plant_many(1, oversized);
    plant_many(10, "[]");
  }

  std::string succeeds(Words words) const {
    const Console::Result result = attempt(64, std::move(words));
    EXPECT_EQ(result.code, 0) << result.errors;
    return result.output;
  }
  std::string on_set(const std::string& verb, Words words = {}) const {
    words.insert(words.begin(), {"jobs", verb, "--set", GetParam()});
    return succeeds(std::move(words));
  }
};

TEST_P(MixedJobs, EveryCommandStaysWithin64MiB) {
  EXPECT_THAT(on_set("list", {"--limit", "2000", "--reveal"}), HasSubstr("16777266 bytes"));
  EXPECT_THAT(succeeds({"jobs", "show", "1050"}), HasSubstr("1050"));
  EXPECT_THAT(attempt(64, {"why", "Chaos::NoopWorker"}).output, HasSubstr("Chaos::NoopWorker"));
  EXPECT_THAT(succeeds({"resume", "Chaos::NoopWorker", "--yes"}), Not(HasSubstr("memory")));

  const std::string exported = on_set("export");
  EXPECT_EQ(std::ranges::count(exported, '\n'), planted);
  EXPECT_THAT(exported, Not(HasSubstr("payload_hex")));
  EXPECT_GT(exported.size(), 80'000'000 + max_payload_bytes);
  EXPECT_THAT(succeeds({"jobs", "cancel", "1039"}), HasSubstr("Deleted"));
  EXPECT_EQ(on_set("delete", {"--yes"}), fmt::format("Deleted {} jobs.\n", planted - 1));
  EXPECT_THAT(redis.keys("interlock:*:*"), Not(::testing::Contains(HasSubstr("export"))));
}

INSTANTIATE_TEST_SUITE_P(PayloadLimits, MixedJobs, ::testing::Values("queue", "schedule"),
                         [](const auto& set) { return set.param; });

TEST_F(PayloadLimits, AnOversizedJobComesBackFromAnExportByteForByte) {
  const std::string payload = std::string(max_payload_bytes, 'x') + "é\xff";
  redis.call("ZADD", "dead", 5, payload);
  interlock.folder.write("jobs", attempt(64, {"jobs", "export", "--set", "dead"}).output);
  redis.call("DEL", "dead");
  interlock({"jobs", "import", "jobs", "--yes"});
  EXPECT_TRUE(redis.strings("ZRANGE", "dead", 0, -1) == Words{payload});
}

TEST_F(PayloadLimits, ManyQueuesOfLargeJobsAreNotReadAtOnce) {
  const std::string payload = job_with(list_of_size(2'000'000), 1).insert(1, R"("enqueued_at":5,)");
  for (int queue = 0; queue < 40; ++queue) {
    redis.call("SADD", "queues", queue);
    redis.call("LPUSH", fmt::format("queue:{}", queue), payload);
  }
  const Console::Result queues = attempt(64, {"queues", "--json"});
  EXPECT_THAT(queues.output, AllOf(HasSubstr("latency_s"), Not(HasSubstr(R"("latency_s":0)"))))
      << queues.errors;
  EXPECT_THAT(attempt(64, {"why", "Chaos::NoopWorker", "--json"}).output,
              HasSubstr(R"("enqueued":40)"));
}

TEST_F(PayloadLimits, LargeJobsThatRubyOrADeadServerHoldsAreNotReadAtOnce) {
  redis.call("SADD", "processes", "ruby:1:a");
  redis.call("HSET", "ruby:1:a", "info", R"({"identity":"ruby:1:a"})", "beat", 1, "busy", 40);
  redis.call("ZADD", "interlock:holders", 1, "gone:1:a");
  redis.call("HSET", "interlock:held:gone:1:a", 1, "queue:default");
  for (int job = 0; job < 40; ++job) {
    const std::string payload = job_with(list_of_size(2'000'000), job);
    redis.call("HSET", "ruby:1:a:work", job,
               R"({"payload":")" + std::string(2'000'000, 'x') + "\"}");
    redis.call("RPUSH", "interlock:batch:gone:1:a:1", payload);
  }
  const Console::Result busy = attempt(64, {"jobs", "list", "--set", "busy", "--limit", "100"});
  EXPECT_EQ(std::ranges::count(busy.output, '\n'), 81) << busy.errors;
  EXPECT_THAT(attempt(64, {"jobs", "release", "--dry-run"}).output, HasSubstr("40 orphaned jobs"));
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
