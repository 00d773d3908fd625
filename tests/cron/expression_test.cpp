#include "cron/expression.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include <cctz/time_zone.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <interlock/errors.hpp>

#include "support/matchers.hpp"
#include "support/program.hpp"

namespace interlock::cron {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_seconds;
using ::testing::ElementsAre;

constexpr const char* time_format = "%Y-%m-%d %H:%M:%S";

sys_seconds utc(const std::string& text) {
  sys_seconds time;
  EXPECT_TRUE(cctz::parse(time_format, text, cctz::utc_time_zone(), &time)) << text;
  return time;
}

std::string show(sys_seconds time) {
  return cctz::format(time_format, time, cctz::utc_time_zone());
}

// From `from` to `to`, both included and in UTC.
std::vector<std::string> firings(std::string_view text, const char* from, const char* to) {
  const auto expression = Expression::parse(text);
  std::vector<std::string> times;
  for (auto time = expression.next_after(utc(from) - 1s); time <= utc(to);
       time = expression.next_after(time)) {
    times.push_back(show(time));
  }
  return times;
}

// Seeded expressions without a zone. They keep clear of the forms on which dialects disagree.
class Generator {
 public:
  int between(int lowest, int highest) {
    return std::uniform_int_distribution{lowest, highest}(random_);
  }

  template <class Choices>
  auto one_of(const Choices& choices) {
    return choices[between(0, static_cast<int>(std::size(choices)) - 1)];
  }

  std::string time_of_day() {
    return words({between(0, 3) == 0 ? list(0, 59) : "", list(0, 59), list(0, 23)});
  }

  std::string expression() { return words({time_of_day(), month_days(), months(), weekdays()}); }

 private:
  static std::string words(std::initializer_list<std::string> fields) {
    return fmt::to_string(fmt::join(fields, " "));
  }

  std::string item(int lowest, int highest) {
    const int from = between(lowest, highest);
    const int to = between(lowest, highest);
    const int step = between(2, highest / 2);
    return one_of(std::array{fmt::format("{}", from), fmt::format("{}-{}", from, to),
                             fmt::format("*/{}", step), fmt::format("{}/{}", from, step),
                             fmt::format("{}-{}/{}", from, to, step)});
  }

  std::string list(int lowest, int highest) {
    if (between(0, 2) == 0) return "*";
    std::string text = item(lowest, highest);
    while (between(0, 2) == 0) text += "," + item(lowest, highest);
    return text;
  }

  std::string month_days() {
    if (between(0, 3) > 0) return list(1, 28);
    return one_of(std::array{"L", "last", "-2", "-7-L", "-9--3/2", "25-L", "1,l", "15,31"});
  }

  std::string months() {
    return between(0, 3) > 0 ? list(1, 12) : one_of(std::array{"FEB", "nov-Feb", "jan,jul-sep"});
  }

  std::string weekdays() {
    const auto day = [&] {
      return one_of(std::array{"0", "Mon", "2", "wed", "4", "FRI", "6", "7"});
    };
    const auto nth = [&] { return one_of(std::array{"#1", "#2", "#4", "#L", "#-1", "#-3"}); };
    const std::string first = day();
    return one_of(std::array<std::string, 9>{"*", "*", "*", first, first + "," + day(),
                                             first + "-" + day(), first + nth(), "*/2", "1-5/3"});
  }

  std::mt19937 random_{2027};
};

// Santiago and Havana change their clocks around midnight, and Lord Howe by half an hour.
constexpr std::array changing_zones{"Europe/Berlin", "America/New_York", "America/Santiago",
                                    "America/Havana", "Australia/Lord_Howe"};

TEST(CronExpression, FindsTheNextFiring) {
  const auto saturday = utc("2027-01-02 10:20:30");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"* * * * * UTC", "2027-01-02 10:21:00"},
      {"* * * * * * UTC", "2027-01-02 10:20:31"},
      {"/20 * * * * * UTC", "2027-01-02 10:20:40"},
      {"5/20 * * * * UTC", "2027-01-02 10:25:00"},
      {"15-59/1 * * * * UTC", "2027-01-02 10:21:00"},
      {"0 22-2 * * * UTC", "2027-01-02 22:00:00"},
      {"0 24 * * * UTC", "2027-01-03 00:00:00"},
      {"0 0-24 * * * UTC", "2027-01-02 11:00:00"},
      {"0 0 * * 7 UTC", "2027-01-03 00:00:00"},
      {"0 0 * MAR Tue UTC", "2027-03-02 00:00:00"},
      {"0 0 L feb * UTC", "2027-02-28 00:00:00"},
      {"0 0 -31 2-5 * UTC", "2027-03-01 00:00:00"},
      {"0 0 * * tue#4,mon#2 UTC", "2027-01-11 00:00:00"},
      {"0 0 * * fri#L UTC", "2027-01-29 00:00:00"},
      {"0 0 * feb mon#5 UTC", "2044-02-29 00:00:00"},
      {"0 0 20 * tue UTC", "2027-01-05 00:00:00"},
      {"0 0 3 * tue UTC", "2027-01-03 00:00:00"},
      {"15 6 29 2 * UTC", "2028-02-29 06:15:00"},
      {"0 9 * * * +09:00", "2027-01-03 00:00:00"},
      {"0 9 * * * -0330", "2027-01-02 12:30:00"},
      {"0 0 9 * * * Asia/Kathmandu", "2027-01-03 03:15:00"},
      {"0 9 * * * Etc/GMT+5", "2027-01-02 14:00:00"},
      {"@yearly UTC", "2028-01-01 00:00:00"},
      {"@annually UTC", "2028-01-01 00:00:00"},
      {"@monthly UTC", "2027-02-01 00:00:00"},
      {"@weekly UTC", "2027-01-03 00:00:00"},
      {"@Daily Europe/Paris", "2027-01-02 23:00:00"},
      {"@midnight UTC", "2027-01-03 00:00:00"},
      {"@noon UTC", "2027-01-02 12:00:00"},
      {"@hourly UTC", "2027-01-02 11:00:00"},
  };
  for (const auto& [text, next] : cases) {
    EXPECT_EQ(show(Expression::parse(text).next_after(saturday)), next) << text;
  }
}

TEST(CronExpression, CountsTheGivenSecondAsPast) {
  const auto leap_days = Expression::parse("15 6 29 2 * UTC");
  const auto firing = utc("2096-02-29 06:15:00");
  EXPECT_EQ(show(leap_days.next_after(firing)), "2104-02-29 06:15:00");
  EXPECT_EQ(leap_days.latest_at_or_before(firing), firing);
  EXPECT_EQ(show(leap_days.latest_at_or_before(firing - 1s)), "2092-02-29 06:15:00");
}

TEST(CronExpression, IgnoresExtraWhiteSpace) {
  EXPECT_EQ(Expression::parse(" 0  9\t* * Mon UTC\r\n").text(), "0 9 * * Mon UTC");
}

TEST(CronExpression, UsesLocalTimeWithoutAZone) {
  const auto noon_in_tokyo_is_3_utc = [] {
    ::setenv("TZ", "Asia/Tokyo", 1);
    const auto from = utc("2027-01-02 00:00:00");
    return Expression::parse("@noon").next_after(from) == from + 3h &&
           Expression::parse("0 0 12 * * sat").next_after(from) == from + 3h;
  };
  EXPECT_EXIT(std::_Exit(noon_in_tokyo_is_3_utc() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

TEST(CronExpression, ATimeOfDayDoesNotFireTwiceOnAMoveToAnotherZone) {
  const auto next_in_london = [](const std::string& fields) {
    const auto last = utc("2027-01-02 00:00:00");
    const auto shown = Expression::parse(fields + " Asia/Tokyo").wall_clock_at(last);
    return show(Expression::parse(fields + " Europe/London").next_after_move(last, shown));
  };
  EXPECT_EQ(next_in_london("0 9 * * *"), "2027-01-03 09:00:00");
  EXPECT_EQ(next_in_london("0 * * * *"), "2027-01-02 01:00:00");
}

TEST(CronExpression, NamesWhatItRefuses) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "expected 5 fields"},
      {"* * * *", R"(cron expression "* * * *": expected 5 fields)"},
      {"0 0 0 1 1 * 2027", "but found 7"},
      {"60 * * * * *", R"(second "60": expected 0-59)"},
      {"1,,2 * * * *", R"(minute "": expected 0-59)"},
      {"1, * * * *", R"(minute "")"},
      {"99999999999 * * * *", R"(minute "99999999999")"},
      {"*/0 * * * *", R"(minute "*/0": the step must be 1-60)"},
      {"*/90 * * * *", "the step must be 1-60"},
      {"0 25 * * *", R"(hour "25")"},
      {"0 1- * * *", R"(hour "")"},
      {"0 0 0 * *", R"(day of month "0")"},
      {"0 0 ? * mon", R"(day of month "?")"},
      {"0 0 15W * *", R"(day of month "15w")"},
      {"0 0 L-2 * *", "both ends of the month"},
      {"0 0 5--2 * *", "both ends of the month"},
      {"15 6 31 4 *", R"(day of month "31": never occurs in month "4")"},
      {"0 0 30 feb *", "never occurs"},
      {"0 0 -30 feb *", "never occurs"},
      {"0 0 * 13 *", R"(month "13": expected 1-12 or jan-dec)"},
      {"0 0 * * 8", R"(weekday "8")"},
      {"0 0 * * mon#6", "after #"},
      {"0 0 * * mon#0", "after #"},
      {"0 0 * * mon%2", "(%) is not supported"},
      {"0 0 * * 1/2", "sidekiq-cron fires it on mon, and other crons on mon,wed,fri;"},
      {"0 0 1 * */1", "fires it on every day, and other crons on day 1 of the month;"},
      {"15/1 * * * *", "at minute 15, and other crons at minute 15-59;"},
      {"0 0 * * fri-tue/3", "on every day, and other crons on mon,fri;"},
      {"0 0 * * mon#4,mon#2", "on mon#2, and other crons on mon#2,mon#4;"},
      {"0 0 31 4,5 mon", "on mon in month 5, and other crons on day 31 of the month and on mon in"},
      {"0 0 * * * Europe/Pariss", R"(time zone "Europe/Pariss")"},
      {"0 0 * * * Europe/../UTC", "time zone"},
      {"0 0 * * * +25:00", R"(time zone "+25:00")"},
      {"@reboot", R"("@reboot" is not @yearly)"},
      {"every day at five", "English schedules are not supported"},
      {"\x1b[2J * * * *", R"(minute "\x1b[2j")"},
      {std::string(Expression::max_length + 1, '1'), "the limit is 1024"},
  };
  for (const auto& refusal : cases) {
    EXPECT_REFUSED(Expression::parse(refusal.first), ConfigError, refusal.second) << refusal.first;
  }
}

TEST(CronDaylightSaving, KeepsItsPaceThroughARepeatedHour) {
  const auto in_autumn = [](std::string_view text) {
    return firings(text, "2027-10-31 00:00:00", "2027-10-31 01:59:00");
  };
  EXPECT_EQ(in_autumn("* * * * * Europe/Berlin").size(), 120);
  EXPECT_EQ(in_autumn("*/15 0-6 * * * Europe/Berlin").size(), 8);
  EXPECT_THAT(in_autumn("30 * * * * Europe/Berlin"),
              ElementsAre("2027-10-31 00:30:00", "2027-10-31 01:30:00"));
}

TEST(CronDaylightSaving, FiresATimeOfDayOnceOnBothChanges) {
  EXPECT_THAT(firings("30 2 * * * Europe/Berlin", "2027-10-30 12:00:00", "2027-11-01 12:00:00"),
              ElementsAre("2027-10-31 00:30:00", "2027-11-01 01:30:00"));
  EXPECT_THAT(firings("30 2 * * * Europe/Berlin", "2027-03-27 12:00:00", "2027-03-29 12:00:00"),
              ElementsAre("2027-03-28 01:00:00", "2027-03-29 00:30:00"));
}

TEST(CronDaylightSaving, AddsNoFiringForASkippedHour) {
  const auto in_spring = [](std::string_view text) {
    return firings(text, "2027-03-28 00:00:00", "2027-03-28 01:59:00");
  };
  EXPECT_THAT(in_spring("30 * * * * Europe/Berlin"),
              ElementsAre("2027-03-28 00:30:00", "2027-03-28 01:30:00"));
  EXPECT_THAT(in_spring("0,30 2,3 * * * Europe/Berlin"),
              ElementsAre("2027-03-28 01:00:00", "2027-03-28 01:30:00"));
}

TEST(CronDaylightSaving, FiresEvenIfItsOnlyHourIsAlwaysSkipped) {
  const auto expression = Expression::parse("* 2 * mar sun#L Europe/Berlin");
  EXPECT_EQ(show(expression.next_after(utc("2027-03-28 01:00:00"))), "2028-03-26 01:00:00");
}

// `time` lies between two neighbouring firings, on which both directions agree.
void expect_consistent(const Expression& expression, sys_seconds time) {
  SCOPED_TRACE(expression.text() + " at " + show(time));
  const auto latest = expression.latest_at_or_before(time);
  const auto next = expression.next_after(time);
  EXPECT_LE(latest, time);
  EXPECT_GT(next, time);
  EXPECT_EQ(show(expression.next_after(latest)), show(next));
  EXPECT_EQ(show(expression.next_after(latest - 1s)), show(latest));
  EXPECT_EQ(show(expression.latest_at_or_before(next - 1s)), show(latest));
  EXPECT_EQ(show(expression.latest_at_or_before(next)), show(next));
}

TEST(CronDaylightSaving, BothDirectionsAgreeAroundEveryKindOfChange) {
  Generator generate;
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    const std::string name = generate.one_of(changing_zones);
    cctz::time_zone zone;
    cctz::time_zone::civil_transition change;
    const auto day = utc("2027-01-01 00:00:00") + std::chrono::days{generate.between(0, 7000)};
    ASSERT_TRUE(cctz::load_time_zone(name, &zone) && zone.next_transition(day, &change)) << name;
    const sys_seconds moment = zone.lookup(change.to).trans;

    const auto fields = round % 4 == 0 ? generate.expression() : generate.time_of_day() + " * * *";
    const auto expression = Expression::parse(fmt::format("{} {}", fields, name));
    for (const int offset : {-1, 0, generate.between(-4000, 0), generate.between(0, 4000)}) {
      expect_consistent(expression, moment + std::chrono::seconds{offset});
    }
  }
}

TEST(CronExpression, AgreesWithFugitAwayFromDaylightSavingChanges) {
  constexpr const char* ask_fugit = R"(
    STDIN.each_line(chomp: true) do |line|
      seconds, text = line.split(" ", 2)
      cron = Fugit::Cron.do_parse(text)
      time = Time.at(Integer(seconds)).utc
      puts "#{cron.previous_time(time + 1).to_i} #{cron.next_time(time).to_i}"
    end)";
  constexpr std::array zones{"UTC", "Asia/Kathmandu", "America/Phoenix", "+09:00", "-03:30"};

  Generator generate;
  std::vector<std::pair<Expression, sys_seconds>> cases;
  std::string questions;
  while (cases.size() < 600) {
    const auto fields = generate.expression();
    const auto expression = Expression::parse(fields + " " + generate.one_of(zones));
    const auto time = utc("2027-01-01 00:00:00") + (generate.between(0, 300'000'000) * 1s);
    questions += fmt::format("{} {}\n", time.time_since_epoch().count(), expression.text());
    cases.emplace_back(expression, time);
  }

  std::istringstream answers{
      test::output_of({.argv = {"ruby", "-rfugit", "-e", ask_fugit}}, questions)};
  for (const auto& [expression, time] : cases) {
    SCOPED_TRACE(expression.text() + " at " + show(time));
    std::int64_t latest = 0;
    std::int64_t next = 0;
    ASSERT_TRUE(answers >> latest >> next);
    EXPECT_EQ(show(expression.latest_at_or_before(time)), show(sys_seconds{latest * 1s}));
    EXPECT_EQ(show(expression.next_after(time)), show(sys_seconds{next * 1s}));
  }
}

// Any list of items of any form, such as people write by mistake.
std::string any_field(Generator& generate, int lowest, int highest, bool has_nth = false) {
  if (generate.between(0, 2) == 0) return "*";
  std::vector<std::string> items(static_cast<std::size_t>(generate.between(1, 2)));
  for (std::string& item : items) {
    const auto value = [&] {
      return std::to_string(generate.one_of(
          std::array{lowest, highest, highest - 1, generate.between(lowest, highest)}));
    };
    const std::string from = value();
    item = generate.one_of(std::array<std::string, 4>{"*", from, from, from + '-' + value()});
    if (has_nth && item == from && generate.between(0, 1) == 0) {
      item += generate.one_of(std::array{"#1", "#2", "#5", "#L", "#-2"});
    } else if (generate.between(0, 2) == 0) {
      item += '/' + std::to_string(generate.between(1, 3));
    }
  }
  return fmt::to_string(fmt::join(items, ","));
}

TEST(CronExpression, FiresWhenFugitDoesOrIsRefused) {
  // What fugit cannot read gives an empty line.
  constexpr const char* ask_fugit = R"(
    STDIN.each_line(chomp: true) do |text|
      cron = (Fugit::Cron.parse(text) rescue nil) or next puts
      time = Time.utc(2027, 1, 27)
      puts Array.new(12) { (time = cron.next_time(time)).to_i }.join(" ")
    end)";
  Generator generate;
  std::vector<Expression> accepted;
  std::string questions;
  for (int round = 0; round < 700; ++round) {
    const std::string text =
        round % 5 == 0
            ? fmt::format("0 {} * * * UTC", any_field(generate, 0, 24))
            : fmt::format("0 0 {} {} {} UTC", round % 2 == 0 ? "*" : any_field(generate, 1, 31),
                          any_field(generate, 1, 12), any_field(generate, 0, 7, true));
    try {
      accepted.push_back(Expression::parse(text));
      questions += text + '\n';
    } catch (const ConfigError& refusal) {
      EXPECT_THAT(refusal.what(), ::testing::ContainsRegex("and other crons|never occurs"));
    }
  }
  EXPECT_GT(accepted.size(), 450);

  std::istringstream answers{
      test::output_of({.argv = {"ruby", "-rfugit", "-e", ask_fugit}}, questions)};
  for (const Expression& expression : accepted) {
    std::string line;
    ASSERT_TRUE(std::getline(answers, line));
    std::istringstream ticks{line};
    sys_seconds time = utc("2027-01-27 00:00:00");
    for (std::int64_t tick = 0; ticks >> tick;) {
      time = expression.next_after(time);
      ASSERT_EQ(show(time), show(sys_seconds{tick * 1s})) << expression.text();
    }
  }
}

}  // namespace
}  // namespace interlock::cron
