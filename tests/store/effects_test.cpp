#include "store/effects.hpp"

#include "store/enqueue/sorted_sets.hpp"
#include "support/engine.hpp"

namespace interlock::store {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Effects : public test::Engine {
 protected:
  const std::string text = R"({"class":"A","args":[],"jid":"j","dedup_key":"k"})";
  const job::Payload payload{text};
  const std::string key = partition.keys.deduplication("k");
};

TEST_F(Effects, ADueJobThatIsDroppedAsADuplicateLeavesNothing) {
  redis.call("ZADD", "schedule", 1, text);
  redis.call("SET", key, "another");
  redis.call("HSET", "it-j", "c", 1);
  Promotion promotion{text, "default", text, job::DeduplicationKey::of(payload)};
  promote(partition, SortedSet::schedule, {&promotion, 1});
  EXPECT_EQ(promotion.result, Promotion::Result::duplicate);
  EXPECT_THAT(keys("it-*"), IsEmpty());
  EXPECT_EQ(redis.call("GET", key).text, "another");
}

TEST_F(Effects, NoneFailsOnAKeyOfTheWrongType) {
  std::vector<Effect> effects = effects_when_gone(payload, true);
  redis.call("SADD", key, "somebody else's");
  redis.call("HSET", "it-j", "c", 1);
  redis.database().call(effects_command(partition.keys, effects));
  EXPECT_THAT(keys("it-*"), IsEmpty());

  redis.call("SET", key, "j+");
  redis.call("SET", partition.keys.queue(""), "somebody else's");
  std::get<FreeKey>(effects.front()).rerun = {"next", "its payload"};
  redis.database().call(effects_command(partition.keys, effects));
  EXPECT_THAT(members("schedule"), ElementsAre("its payload"));
  EXPECT_EQ(redis.call("GET", key).text, "next");
}

}  // namespace
}  // namespace interlock::store
