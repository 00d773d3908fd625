#include "telemetry/log.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "support/eventually.hpp"

namespace interlock::telemetry {
namespace {

/// A logger whose sink blocks until `resume`.
struct SlowSink : ::testing::Test {
  void take(std::string_view lines) {
    resumed.wait();
    largest_delivery = std::max(largest_delivery, lines.size());
    log += lines;
  }

  void resume_and_close(std::vector<std::jthread> writers = {}) {
    resume.set_value();
    writers.clear();
    logger.reset();
  }

  std::int64_t dropped() const {
    constexpr std::string_view field = R"("dropped_lines":)";
    std::int64_t count = 0;
    for (auto at = log.find(field); at != log.npos; at = log.find(field, at + 1)) {
      count += std::stoll(log.substr(at + field.size(), 20));
    }
    return count;
  }
  std::int64_t delivered() const { return std::ranges::count(log, '!'); }

  void write_paced(const std::stop_token& stop) {
    logger->write_paced(LogLevel::info, message, logger->fields(), wall_now(), stop);
  }

  const std::string message = std::string(4000, 'x') + '!';
  std::promise<void> resume;
  std::shared_future<void> resumed = resume.get_future();
  std::string log;
  std::size_t largest_delivery = 0;
  std::optional<Logger> logger{std::in_place,
                               LogOptions{.sink = [this](std::string_view lines) { take(lines); }}};
};

TEST_F(SlowSink, TheServersLinesNeverWaitAndDropsAreCounted) {
  for (int line = 0; line < 5000; ++line) logger->write(LogLevel::info, message);
  logger->flush();
  resume_and_close();
  EXPECT_GT(dropped(), 0);
  EXPECT_EQ(delivered() + dropped(), 5000);
  EXPECT_LT(largest_delivery, 4 << 20);
}

TEST_F(SlowSink, ManyJobsLoseNoLineAndBufferLittle) {
  std::atomic<int> written = 0;
  std::vector<std::jthread> writers(200);
  for (std::jthread& writer : writers) {
    writer = std::jthread{[&] {
      for (int line = 0; line < 10; ++line, ++written) write_paced({});
    }};
  }
  EXPECT_TRUE(test::eventually([&] { return written > 100; }));
  resume_and_close(std::move(writers));
  EXPECT_EQ(delivered(), 2000);
  EXPECT_LT(largest_delivery, 600 << 10);
}

TEST_F(SlowSink, AStoppedJobWaitsNoMoreAndLeavesRoomForTheServer) {
  std::atomic<int> written = 0;
  std::jthread writer{[&](const std::stop_token& stop) {
    for (; written < 2000; ++written) write_paced(stop);
  }};
  EXPECT_TRUE(test::eventually([&] { return written > 100; }));
  writer = {};
  logger->write(LogLevel::info, "stopped");
  resume_and_close();
  EXPECT_EQ(delivered() + dropped(), 2000);
  EXPECT_NE(log.find("stopped"), log.npos);
}

}  // namespace
}  // namespace interlock::telemetry
