#include <cmath>
#include <csignal>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <interlock/errors.hpp>

#include "support/eventually.hpp"
#include "support/matchers.hpp"
#include "support/program.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;

TEST(Durations, ReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("90s"), 90s);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.5H"), 90min);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_EQ(parse_duration("25"), 25s);
}

TEST(Durations, RefuseAnythingElse) {
  for (const char* text : {"", "s", "-1s", "5 minutes", "1h30", "nan", "1e3s", "5x"}) {
    EXPECT_REFUSED(parse_duration(text), ConfigError, "like 90s") << text;
  }
  EXPECT_REFUSED(parse_duration("99999999999999999999d"), ConfigError, "100 years");
  EXPECT_REFUSED(parse_duration("inf"), ConfigError, "100 years");
}

TEST(Durations, ShowInAtMostTwoUnits) {
  EXPECT_EQ(format_duration(250ms), "250ms");
  EXPECT_EQ(format_duration(1500ms), "1.5s");
  EXPECT_EQ(format_duration(5min), "5m");
  EXPECT_EQ(format_duration(2h + 30min + 7s), "2h30m");
  EXPECT_EQ(format_duration(-49h), "-2d1h");
}

TEST(Times, AreWrittenAsRubyWritesThem) {
  EXPECT_EQ(epoch_seconds(Time{1'800'000'000s}), "1800000000.0");
  EXPECT_EQ(epoch_seconds(Time{1'800'000'000s + 12'500us}), "1800000000.0125");
  EXPECT_EQ(iso8601(Time{1'800'000'000s + 12'500us}), "2027-01-15T08:00:00.012Z");
}

TEST(Times, NotANumberIsTheEpoch) {
  EXPECT_EQ(from_epoch_seconds(std::nan("")), Time{});
}

TEST(Text, IsCutBetweenCharacters) {
  EXPECT_EQ(first_characters("héé€", 3), "héé");
  EXPECT_EQ(first_characters("abc", 5), "abc");
  EXPECT_EQ(first_characters(std::string(100, '\x80'), 2).size(), 8);
}

TEST(Text, CannotControlATerminalOrBreakJson) {
  EXPECT_EQ(printable("a\x1b[2J\n\"é\\"), R"(a\x1b[2J\n"é\)");
  EXPECT_EQ(json_string("a\"\n\xff"), "\"a\\\"\\n\xEF\xBF\xBD\"");
}

TEST(Text, IsPlainOnlyWithoutAnyByteThatJsonEscapes) {
  for (int byte = 0; byte < 256; ++byte) {
    for (std::size_t position = 0; position < 11; ++position) {
      std::string text(11, '~');
      text[position] = static_cast<char>(byte);
      ASSERT_EQ(is_plain_ascii(text), byte >= 0x20 && byte < 0x7F && byte != '"' && byte != '\\')
          << byte;
    }
  }
}

TEST(ChildProcess, ReportsHowItEnded) {
  EXPECT_EQ(ChildProcess({.argv = {"sh", "-c", "exit 3"}}).wait().describe(),
            "exited with status 3");
  EXPECT_EQ(ChildProcess({.argv = {"sh", "-c", "kill -TERM $$"}}).wait().describe(),
            "was killed by SIGTERM");
  EXPECT_REFUSED(ChildProcess({.argv = {"no-such-program"}}), Error, "No such file");
}

TEST(ChildProcess, TakesWhatItStartedWithIt) {
  std::string status_file;
  {
    const test::Program shell{{.argv = {"sh", "-c", "sleep 600 & echo $!; wait"}}};
    ASSERT_EVENTUALLY(shell.output().ends_with('\n'));
    status_file = fmt::format("/proc/{}/exe", std::stoi(shell.output()));
    EXPECT_TRUE(std::filesystem::exists(status_file));
  }
  std::error_code gone;
  ASSERT_EVENTUALLY(!std::filesystem::exists(status_file, gone));
}

}  // namespace
}  // namespace interlock
