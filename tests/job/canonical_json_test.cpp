#include "job/canonical_json.hpp"

#include <random>

#include <nlohmann/json.hpp>

#include "store/parking/parked_queue.hpp"
#include "support/digest.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using job::canonical_json;
using Shuffled = nlohmann::ordered_json;

Shuffled any_value(std::mt19937& random, int depth) {
  constexpr std::array texts{"", "a", "a b", "ab", "B", "é", "\"", "\\", "{\"z\":1,", "\n"};
  const auto kind = random() % (depth == 0 ? 3 : 6);
  if (kind < 3)
    return std::array<Shuffled, 3>{texts.at(random() % texts.size()), -1.5, nullptr}.at(kind);
  Shuffled value = kind == 3 ? Shuffled::array() : Shuffled::object();
  for (auto size = random() % 5; size > 0; --size) {
    (kind == 3 ? value[value.size()] : value[texts.at(random() % texts.size())]) =
        any_value(random, depth - 1);
  }
  return value;
}

TEST(CanonicalJson, AgreesWithALibraryThatSortsNames) {
  std::mt19937 random{2027};
  for (int round = 0; round < 500; ++round) {
    const std::string text = any_value(random, 4).dump((round % 3) - 1);
    ASSERT_EQ(canonical_json(text), nlohmann::json::parse(text).dump()) << text;
  }
}

TEST(CanonicalJson, KeepsIntegersAndTheOrderOfEqualNames) {
  EXPECT_EQ(canonical_json(R"({"b":1.0,"a":1,"b":18446744073709551617})"),
            R"({"a":1,"b":1.0,"b":18446744073709551617})");
}

TEST(CanonicalJson, KeepsAFloatThatNoDoubleHolds) {
  for (const char* number : {"1e999", "1e-999", "1.000000000000000000001"}) {
    EXPECT_EQ(canonical_json(number), number);
  }
}

TEST(CanonicalJson, NamesTheParkedQueueOfALimitsKey) {
  const std::string name = "limit:#" + sha256_hex(R"({"a":1,"b":2})").substr(0, 32);
  EXPECT_EQ(store::ParkedQueue::limited({}, R"({"a":1,"b":2})").name, name);
  EXPECT_EQ(store::ParkedQueue::limited({}, R"({"b": 2, "a": 1})").name, name);
}

class EqualObjects : public test::Engine {
 protected:
  EqualObjects() { add("A", {.idempotent = true}); }

  Receipt enqueue_with(const char* args) {
    Job job = job_for("A");
    job.args = args;
    return client.enqueue(job);
  }
};

TEST_F(EqualObjects, AreDuplicatesInAnyOrder) {
  EXPECT_TRUE(enqueue_with(R"([{"b":2,"a":{"y":[1,2],"x":0}}])"));
  EXPECT_FALSE(enqueue_with(R"([{"a":{"x":0,"y":[1,2]},"b":2}])"));
  EXPECT_THAT(keys("interlock:dedup:*"),
              ::testing::ElementsAre("interlock:dedup:default:" +
                                     sha256_hex(R"(A:[{"a":{"x":0,"y":[1,2]},"b":2}])")));
  EXPECT_EQ(test::field(queued().at(0), "args"), R"([{"b":2,"a":{"y":[1,2],"x":0}}])");
  EXPECT_TRUE(enqueue_with(R"([{"b":2,"a":{"y":[2,1],"x":0}}])"));
}

TEST_F(EqualObjects, AreDuplicatesInAnySpelling) {
  for (const auto& [first, second] : std::vector<std::pair<const char*, const char*>>{
           {R"(["é/<"])", R"(["\u00e9\/\u003c"])"},
           {R"(["\ud83d\ude00\u000A"])", R"(["😀\n"])"},
           {R"([{"a":1}])", R"([{"\u0061":1}])"},
           {"[1.50]", "[1.5]"},
           {"[100.0]", "[1e2]"},
           {"[1E22]", "[10000000000000000000000.0]"},
           {"[0]", "[-0]"}}) {
    EXPECT_TRUE(enqueue_with(first)) << first;
    EXPECT_FALSE(enqueue_with(second)) << second;
    EXPECT_EQ(store::ParkedQueue::limited({}, first).name,
              store::ParkedQueue::limited({}, second).name);
  }
  for (const char* other : {"[1]", "[1.0]", "[18446744073709551616]", "[18446744073709551617]"}) {
    EXPECT_TRUE(enqueue_with(other)) << other;
  }
}

TEST_F(EqualObjects, AKeyForTheWrittenSpellingStillHolds) {
  redis.call("SET", "interlock:dedup:default:" + sha256_hex(R"(A:["\/",1.50])"), "earlier");
  EXPECT_EQ(enqueue_with(R"(["\/",1.50])").jid, "earlier");
}

TEST_F(EqualObjects, AKeyForUnsortedArgumentsStillHoldsAndIsFreed) {
  const std::string key = "default:" + sha256_hex(R"(A:[{"b":2,"a":1}])");
  redis.call("SET", "interlock:dedup:" + key, "earlier", "EX", 600);
  push_raw(R"({"class":"A","args":[{"b":2,"a":1}],"jid":"earlier","dedup_key":")" + key +
           R"(","dedup_strategy":"until_executing","dedup_ttl":600.0})");
  EXPECT_EQ(enqueue_with(R"([{"b":2,"a":1}])").jid, "earlier");
  start();
  ASSERT_EVENTUALLY(finished.size() == 1 && keys("interlock:dedup:*").empty());
  EXPECT_TRUE(enqueue_with(R"([{"b":2,"a":1}])"));
}

}  // namespace
}  // namespace interlock
