// Edge cases of the parsers of URLs, replies and configuration.

#include <interlock/errors.hpp>

#include "config/configuration.hpp"
#include "redis/address.hpp"
#include "redis/reply.hpp"
#include "support/folder.hpp"
#include "support/matchers.hpp"

namespace interlock::test {
namespace {

using redis::Location;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

auto refuses_discreetly(const char* cause) {
  return ThrowsMessage<ConfigError>(AllOf(HasSubstr(cause), Not(HasSubstr("sesame"))));
}

TEST(RedisUrl, ABadTimeoutDoesNotShowThePasswordThatRanIntoIt) {
  EXPECT_THAT([] { Location::parse("redis://a?timeout=1s;redis://:sesame@b"); },
              refuses_discreetly("the timeout must be"));
}

TEST(RedisUrl, AHostCalledRedisIsNotTakenForAScheme) {
  EXPECT_REFUSED(Location::parse("redis:6379"), ConfigError, "must start with redis://");
  EXPECT_REFUSED(Location::parse("unix:redis.sock"), ConfigError, "must start with redis://");
  EXPECT_EQ(Location::parse("unix:/run/redis.sock").describe(), "/run/redis.sock");
}

TEST(RedisUrl, IsDescribedWithoutControlCharacters) {
  EXPECT_EQ(Location::parse("unix:///a%0Ab").describe(), R"(/a\nb)");
  EXPECT_EQ(Location::parse("redis://a%1Bb").describe(), R"(a\x1bb:6379)");
}

TEST(RedisReply, AnArrayIsNotAllocatedOnTheWordOfItsHeader) {
  redis::ReplyReader reader;
  reader.feed("*2147483647\r\n:1\r\n");
  EXPECT_FALSE(reader.next());
}

TEST(RedisReply, ThoseBehindAHugeOneAreKept) {
  constexpr std::size_t size = 17'000'000;
  const std::string huge = "$17000000\r\n" + std::string(size, 'x') + "\r\n";
  redis::ReplyReader reader;
  reader.feed(huge + ":1");
  EXPECT_EQ(reader.next()->text.size(), size);
  reader.feed("2\r\n" + huge);
  EXPECT_EQ(reader.next()->integer, 12);
  EXPECT_EQ(reader.next()->text.size(), size);
  reader.feed(":3\r\n");
  EXPECT_EQ(reader.next()->integer, 3);
}

struct ConfigurationFile : ::testing::Test {
  auto loading(const std::string& yaml) const {
    return [path = folder.write("interlock.yml", yaml)] {
      config::load_configuration(path, "test", {}, {});
    };
  }

  Folder folder;
};

TEST_F(ConfigurationFile, AMisplacedSecretIsNotRepeated) {
  EXPECT_THAT(loading("redis_url:redis://:sesame@cache\n"),
              refuses_discreetly(R"(expected keys and values, not "redis_url:redis:...")"));
  EXPECT_THAT(loading("{redis_url:redis://:sesame@cache}"), refuses_discreetly("unknown key"));
  EXPECT_THAT(loading("workers: {A: {command: [a], env: TOKEN=sesame}}"),
              refuses_discreetly(R"(env: expected keys and values, not "TOKEN=...")"));
}

TEST_F(ConfigurationFile, MayHaveExactlyOneMebibyte) {
  const std::string largest = '#' + std::string((std::size_t{1} << 20) - 1, ' ');
  EXPECT_NO_THROW(loading(largest)());
  EXPECT_THAT(loading(largest + ' '), refuses_discreetly("larger than 1 MiB"));
}

}  // namespace
}  // namespace interlock::test
