// Payloads past the limits, in real processes whose memory is capped.

#include <fmt/format.h>

#include "cli/console.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {
namespace {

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
  EXPECT_THAT(import_with(job_with(list_of_size(huge), 2)), FailsWith(2, "line 2"));
  EXPECT_THAT(import_with(std::string(2 * huge, 'x')), FailsWith(2, "line 2: it is longer than"));
  EXPECT_THAT(import_with(job_with(std::string(many_brackets, '['), 2)),
              FailsWith(2, "line 2: it is nested"));
  EXPECT_EQ(queued(), 0);
}

}  // namespace
}  // namespace interlock::test
