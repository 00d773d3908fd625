#include <fmt/format.h>

#include <interlock/flags.hpp>

#include "flags/flag_store.hpp"
#include "support/engine.hpp"
#include "support/ruby.hpp"

namespace interlock::flags {
namespace {

// Debian has Flipper but not its Redis adapter, so this one keeps Flipper's own memory adapter in
// the documented layout.
constexpr std::string_view load_flipper = R"(
  require "flipper"
  $flipper = Flipper.new(Flipper::Adapters::Memory.new)
  Sidekiq.redis do |redis|
    redis.smembers("flipper_features").each do |name|
      feature = $flipper[name]
      redis.hgetall(name).each do |gate, value|
        case gate
        when "boolean" then feature.enable
        when "percentage_of_actors" then feature.enable_percentage_of_actors(value)
        when "percentage_of_time" then feature.enable_percentage_of_time(value)
        else feature.enable_actor(Flipper::Actor.new(gate.delete_prefix("actors/")))
        end
      end
    end
  end
)";

class FeatureFlags : public test::Engine {
 protected:
  FlagStore flag_store{redis.database()};
};

TEST_F(FeatureFlags, AgreeWithFlipper) {
  flag_store.enable("on");
  flag_store.disable("off");
  flag_store.enable_actor("chosen", "User;7");
  flag_store.set_percentage_of_actors("search", 37.5);
  flag_store.set_percentage_of_actors("thin", 0.9);
  flag_store.set_percentage_of_time("always", 100);
  const Flags flags{redis.url()};
  std::string ours;
  for (const char* name : {"on", "off", "chosen", "search", "thin", "always", "undefined"}) {
    ours += flags.enabled(name) ? '1' : '0';
    for (int user = 0; user < 1000; ++user) {
      ours += flags.enabled_for(name, fmt::format("User;{}", user)) ? '1' : '0';
    }
  }
  EXPECT_EQ(ours, test::ruby(redis.url(), std::string{load_flipper} + R"(
    %w[on off chosen search thin always undefined].each do |name|
      print $flipper.enabled?(name) ? 1 : 0
      1000.times { |user| print $flipper.enabled?(name, Flipper::Actor.new("User;#{user}")) ? 1 : 0 }
    end
  )"));
}

TEST_F(FeatureFlags, UseFlippersLayoutAndTellOffFromUndefined) {
  flag_store.enable_actor("search", "User;1");
  flag_store.enable("search");
  EXPECT_EQ(redis.strings("HGETALL", flag_store.key("search")),
            (std::vector<std::string>{"boolean", "true"}));
  const Flags flags{redis.url()};
  EXPECT_TRUE(flags.enabled("search"));

  flag_store.disable("search");
  EXPECT_EQ(keys("*"), std::vector<std::string>{"flipper_features"});
  ASSERT_EVENTUALLY(!flags.enabled("search", true));
  flag_store.remove("search");
  ASSERT_EVENTUALLY(flags.enabled("search", true));
}

TEST_F(FeatureFlags, APercentageOfTimeIsAChance) {
  flag_store.set_percentage_of_time("sometimes", 25);
  const Flags flags{redis.url()};
  int open = 0;
  for (int check = 0; check < 20'000; ++check) open += flags.enabled("sometimes") ? 1 : 0;
  EXPECT_NEAR(open, 5000, 500);
  EXPECT_REFUSED(flag_store.set_percentage_of_time("sometimes", 101), ConfigError, "0 to 100");
}

TEST_F(FeatureFlags, NeverOverwriteOtherData) {
  redis.call("HSET", flag_store.key("sessions"), "a", "b");
  for (const char* name : {"schedule", "retry", "queues", "queue:default", "sessions"}) {
    EXPECT_REFUSED(flag_store.disable(name), Error, "that key is for other data") << name;
  }
  EXPECT_EQ(keys("*"), std::vector<std::string>{"sessions"});
}

}  // namespace
}  // namespace interlock::flags
