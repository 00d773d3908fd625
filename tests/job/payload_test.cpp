#include "job/payload.hpp"

#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

#include "job/failure.hpp"
#include "job/new_job.hpp"
#include "support/matchers.hpp"
#include "support/time.hpp"

namespace interlock::job {
namespace {

using namespace std::literals;
using ::testing::ElementsAre;

const Time now{1'800'000'000s};

struct Point {
  int x = 0;
  int y = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Point, x, y)

template <class... Values>
std::tuple<Values...> decode(std::string_view json) {
  return detail::decode_all<Values...>(split_array(json));
}

TEST(Payload, EditsKeepEveryOtherByte) {
  const Payload payload{
      R"({ "x\u0079" : {"a": [1.0, "\/"]}, "class":"A", "args": [ 18446744073709551616 , 1e2,"é" ] , "n":1})"};
  EXPECT_THAT(payload.arguments(), ElementsAre("18446744073709551616", "1e2", "\"é\""));
  EXPECT_EQ(
      Edit{payload}.set_count("n", 2).set_string("new", "\"").erase("class").erase("none").text(),
      R"({"x\u0079":{"a": [1.0, "\/"]},"args":[ 18446744073709551616 , 1e2,"é" ],"n":2,"new":"\""})");
}

TEST(Payload, ReadsSecondsAndMillisecondsAsTheSameInstant) {
  for (const char* time : {"1800000000.0", "1800000000000", "1800000000"}) {
    const std::string text = fmt::format(R"({{"class":"A","args":[],"enqueued_at":{}}})", time);
    EXPECT_EQ(Payload{text}.time("enqueued_at"), now) << time;
  }
}

TEST(Payload, UnwrapsBothActiveJobWrappers) {
  for (const char* wrapper :
       {"Sidekiq::ActiveJob::Wrapper", "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper"}) {
    const std::string text = fmt::format(
        R"({{"class":"{}","args":[{{"job_class":"Mail\u003a:Job","arguments":[7,"x"]}}]}})",
        wrapper);
    const Payload payload{text};
    EXPECT_EQ(payload.class_name(), "Mail::Job");
    EXPECT_THAT(payload.arguments(), ElementsAre("7", "\"x\""));
  }
}

TEST(Payload, RefusesWhatIsNotAJobOrIsPastALimit) {
  const auto nested = [](int depth) {
    return R"({"class":"A","args":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') +
           "}";
  };
  EXPECT_NO_THROW(Payload{nested(max_payload_depth)});
  EXPECT_REFUSED(Payload{nested(max_payload_depth + 1)}, InvalidJob, "nested more than 100");
  EXPECT_REFUSED(Payload{nested(1'000'000)}, InvalidJob, "nested more than 100");
  EXPECT_REFUSED(Payload{std::string(max_payload_bytes + 1, ' ')}, InvalidJob, "the limit is");
  EXPECT_REFUSED(Payload{"[]"}, InvalidJob, "not a JSON object");
  EXPECT_REFUSED(Payload{R"({"args":[]})"}, InvalidJob, "no class");
  EXPECT_REFUSED(Payload{R"({"class":"A","args":{}})"}, InvalidJob, "not an array");
  EXPECT_REFUSED(Payload{""}, InvalidJob, "not valid JSON");
}

TEST(Payload, HasALimitOfArgumentsAndOfFields) {
  const auto zeros = [](std::size_t count) {
    return fmt::format("[{}]", fmt::join(std::vector<int>(count), ","));
  };
  const auto with_arguments = [&](std::size_t count, bool is_active_job) {
    Job job = make_job("A");
    job.args = zeros(count);
    job.active_job = is_active_job;
    return encode(job, now).payload;
  };
  for (const bool is_active_job : {false, true}) {
    EXPECT_EQ(Payload{with_arguments(max_arguments, is_active_job)}.arguments().size(),
              max_arguments);
    EXPECT_REFUSED(with_arguments(max_arguments + 1, is_active_job), InvalidJob,
                   "more than 50000 arguments");
  }
  const std::string one_long_argument =
      fmt::format(R"({{"class":"A","args":[{}]}})", zeros(2 * max_arguments));
  EXPECT_EQ(split_array(Payload{one_long_argument}.arguments()[0]).size(), 2 * max_arguments);

  std::string fields = R"({"class":"A","args":[])";
  Job job = make_job("A");
  for (std::size_t count = 2; count < max_fields; ++count) {
    fields += R"(,"f":0)";
    job.set(std::to_string(count), 0);
  }
  EXPECT_EQ(Payload{fields + "}"}.fields().size(), max_fields);
  EXPECT_REFUSED(Payload{fields + R"(,"f":0})"}, InvalidJob, "more than 4000 fields");
  EXPECT_REFUSED(encode(job, now), InvalidJob, "more than 3900 fields");
}

TEST(Payload, AControlCharacterAfterAValueIsNotASpace) {
  for (const char* value : {"1", "-0.5e1", "true", "null", "\"a\"", "[]"}) {
    for (char byte = 0; byte <= ' '; ++byte) {
      const std::string text = fmt::format(R"({{"class":"A","args":[{}{}]}})", value, byte);
      const bool is_space = std::string_view{" \t\r\n"}.find(byte) != std::string_view::npos;
      EXPECT_EQ(Payload::try_parse(text).has_value(), is_space) << value << " then " << int{byte};
    }
  }
}

TEST(Payload, CarriesNumbersThatNoDoubleHolds) {
  for (const std::string& number :
       {std::string(617, '7'), "-1e400"s, "1e-400"s, "1.5E-401844674407370955161614464"s}) {
    const std::string text = fmt::format(R"({{"class":"A","args":[{}]}})", number);
    EXPECT_THAT(Payload{text}.arguments(), ElementsAre(number));
    EXPECT_REFUSED(decode<double>('[' + number + ']'), ArgumentError, "in the range of a double");
  }
}

TEST(Payload, AWrapperAroundNoClassKeepsItsOwn) {
  const Payload payload{
      R"({"class":"Sidekiq::ActiveJob::Wrapper","args":[{"job_class":"","arguments":[]}]})"};
  EXPECT_EQ(payload.class_name(), "Sidekiq::ActiveJob::Wrapper");
}

TEST(Payload, AgreesWithAnotherParserOnDamagedText) {
  const std::string sound =
      R"({"class":"A","args":[1,-2.5e3,"a\n\"",{"k\t":[true,null]},[]],"b":false})";
  constexpr std::string_view alphabet = "{}[]\",:\\ 0.e-tn\xff";
  std::mt19937 random{7};
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text = sound;
    for (auto changes = 1 + random() % 2; changes > 0; --changes) {
      text.replace(12 + random() % (text.size() - 12), random() % 3, random() % 2,
                   alphabet[random() % alphabet.size()]);
    }
    const auto other = nlohmann::json::parse(text, nullptr, false);
    const bool is_job = other.is_object() && other.contains("args") && other["args"].is_array();
    const std::optional<Payload> payload = Payload::try_parse(text);
    ASSERT_EQ(payload.has_value(), is_job) << text;
    if (!payload) continue;
    ++accepted;
    ASSERT_EQ(nlohmann::json::parse(Edit{*payload}.text()), other) << text;
  }
  EXPECT_GT(accepted, 1000);
}

TEST(Arguments, RoundTrip) {
  using Map = std::map<std::string, std::vector<double>>;
  const Job job = make_job("A", -5, "é\n", Map{{"k\"", {1.0, 2.5}}}, std::optional<bool>{},
                           Point{1, 2}, RawJson{"18446744073709551616"});
  EXPECT_EQ(job.args, R"([-5,"é\n",{"k\"":[1.0,2.5]},null,{"x":1,"y":2},18446744073709551616])");
  const auto [number, text, map, flag, point, raw, missing] =
      decode<int, std::string, Map, std::optional<bool>, Point, RawJson, std::optional<int>>(
          job.args);
  EXPECT_EQ(number, -5);
  EXPECT_EQ(text, "é\n");
  EXPECT_EQ(map, (Map{{"k\"", {1.0, 2.5}}}));
  EXPECT_EQ(point.y, 2);
  EXPECT_EQ(raw.text, "18446744073709551616");
  EXPECT_FALSE(flag || missing);
}

TEST(Arguments, AMismatchNamesTheArgumentAndBothTypes) {
  EXPECT_REFUSED((decode<int, std::string>("[1,2]")), ArgumentError,
                 "argument 2: expected string, got integer");
  EXPECT_REFUSED(decode<int>("[1.5]"), ArgumentError, "argument 1: expected integer, got float");
  EXPECT_REFUSED(decode<std::uint8_t>("[256]"), ArgumentError, "from 0 to 255, got integer 256");
  EXPECT_REFUSED(decode<std::vector<bool>>("[[true,null]]"), ArgumentError, "boolean, got null");
  EXPECT_REFUSED(decode<Point>(R"([{"x":1}])"), ArgumentError, "Point, got object");
  EXPECT_REFUSED((decode<int, std::optional<int>>("[]")), ArgumentError, "expected 1 to 2, got 0");
}

struct Resize {
  static constexpr std::string_view name = "Resize";
  void perform(Context&, std::int16_t, const std::string&, std::optional<bool>) {}
};
static_assert(Accepts<Resize, int, const char*>);
static_assert(Accepts<Resize, long, std::string, bool>);
static_assert(Accepts<Resize, int, std::string_view>);
static_assert(!Accepts<Resize, int>);
static_assert(!Accepts<Resize, double, const char*>);
static_assert(!Accepts<Resize, const char*, int>);
static_assert(!Accepts<Resize, int, const char*, const char*>);

TEST(NewJob, RefusesWhatWouldNotArriveIntact) {
  const auto encoded = [](const Job& job) { return encode(job, now).payload; };
  EXPECT_REFUSED(make_job<Resize>(70'000, "x"), ArgumentError, "to 32767, got integer 70000");
  EXPECT_REFUSED(make_job("A", "\xff"), InvalidJob, "not UTF-8");
  EXPECT_REFUSED(make_job("A", std::nan("")), InvalidJob, "cannot hold nan");
  EXPECT_REFUSED(encoded({.class_name = "A", .args = R"([],"class":"B")"}), InvalidJob, "refused");
  EXPECT_REFUSED(encoded({.class_name = "A", .args = "{}"}), InvalidJob, "not a JSON array");
  EXPECT_REFUSED(encoded({.class_name = "A", .queue = ""}), InvalidJob, "queue name");
  EXPECT_REFUSED(encoded(make_job("A").set("jid", 1)), InvalidJob, "set by the client");
  EXPECT_REFUSED(encoded(make_job("A", std::string(max_payload_bytes, 'x'))), InvalidJob, "limit");
}

RetryDecision fail(std::string_view text, const WorkerOptions* options, Time when = now,
                   const std::string& message = "no") {
  const std::runtime_error error{message};
  return decide_retry({Payload{text}, "fetched", options, error, Failure{error}}, 25, when);
}

TEST(Retries, FollowSidekiqAndDoNotGrowThePayload) {
  const WorkerOptions options;
  std::string message;
  while (message.size() < 6'000'000) message += "é";
  std::string text = R"({"class":"A","args":[],"retry":true})";
  for (int count = 0; count < 25; ++count) {
    const RetryDecision decision = fail(text, &options, now + count * 1s, message);
    ASSERT_EQ(decision.kind, RetryDecision::Kind::retry);
    const std::chrono::seconds least{count * count * count * count + 15};
    EXPECT_GE(decision.delay, least);
    EXPECT_LE(decision.delay, least + (count + 1) * 10s);
    text = decision.payload;
    const Payload payload{text};
    EXPECT_EQ(payload.count("retry_count"), count);
    EXPECT_EQ(payload.time("failed_at"), now);
    EXPECT_EQ(payload.json("retried_at").has_value(), count > 0);
    EXPECT_EQ(payload.string("error_message"), message.substr(0, 20'000));
    EXPECT_EQ(payload.string("error_class"), "std::runtime_error");
    EXPECT_EQ(payload.queue(), "fetched");
    EXPECT_LT(text.size(), 20'200);
  }
  EXPECT_EQ(fail(text, &options).kind, RetryDecision::Kind::bury);
}

TEST(Retries, ObeyThePayloadAndThenTheWorker) {
  using enum RetryDecision::Kind;
  const auto kind = [](std::string_view fields, const WorkerOptions* options) {
    return fail(fmt::format(R"({{"class":"A","args":[],{}}})", fields), options).kind;
  };
  const WorkerOptions plain;
  const WorkerOptions never{.retry = false};
  EXPECT_EQ(kind(R"("retry":false)", &plain), discard);
  EXPECT_EQ(kind(R"("retry":0)", &plain), bury);
  EXPECT_EQ(kind(R"("retry":0,"dead":false)", &plain), discard);
  EXPECT_EQ(kind(R"("retry":true)", &never), discard);
  EXPECT_EQ(kind(R"("retry":3)", &never), retry);
  EXPECT_EQ(kind(R"("retry":1,"retry_count":-1)", &plain), retry);
  EXPECT_EQ(kind(R"("retry":false,"dead":false)", nullptr), bury);
  EXPECT_EQ(kind(R"("retry_for":60,"retry_count":99,"failed_at":1799999999000)", &plain), retry);
  EXPECT_EQ(kind(R"("retry_for":60,"retry_count":0,"failed_at":1799999000.5)", &plain), bury);
}

}  // namespace
}  // namespace interlock::job
