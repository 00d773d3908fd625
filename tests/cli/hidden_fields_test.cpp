// What shows of a job where its arguments are hidden.

#include <csignal>

#include <gmock/gmock.h>

#include "cli/console.hpp"
#include "support/digest.hpp"
#include "support/engine.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

struct HiddenFields : Engine {
  HiddenFields() { interlock.environment["REDIS_URL"] = redis.url(); }

  Console interlock;
};

TEST_F(HiddenFields, AreCountedPastAThousand) {
  std::string job = R"({"class":"A","args":[],"jid":"wide")";
  for (int number = 0; number < 1200; ++number) job += ",\"f" + std::to_string(number) + "\":0";
  redis.call("SADD", "queues", "default");
  push_raw(job + '}');
  EXPECT_THAT(interlock({"jobs", "show", "wide", "--json"}),
              HasSubstr(R"("f996":"[FILTERED]","fields_left_out":203)"));
}

TEST_F(HiddenFields, NoDigestOfAnArgumentShows) {
  interlock.configure(R"(loggable_fields: ['*']
workers:
  Chaos::NoopWorker: {idempotent: true, limit: {rate: 1/h, key_argument: 0}})");
  const Words enqueue{"enqueue", "Chaos::NoopWorker", R"(["1234"])"};
  std::string seen;
  for (const char* format : {"json", "text"}) {
    const auto server = interlock.serve({"--log-format", format, "-v"});
    ASSERT_EVENTUALLY(!interlock(enqueue).empty() && parked() > 0);
    seen += interlock({"jobs", "list", "--set", "parked"});
    server->signal(SIGTERM);
    server->wait();
    seen += server->output();
  }
  const std::string jid = interlock(enqueue);
  for (const Words& words : std::vector<Words>{{"jobs", "list", "--set", "parked", "--json"},
                                               {"jobs", "show", jid},
                                               {"jobs", "show", jid, "--json"},
                                               {"why", "Chaos::NoopWorker", "--json"}}) {
    seen += interlock(words);
  }
  const std::string key = sha256_hex(R"(Chaos::NoopWorker:["1234"])");
  const std::string parked_queue = sha256_hex("1234").substr(0, 32);
  EXPECT_THAT(seen,
              AllOf(HasSubstr("until_executing"), HasSubstr("limit:[FILTERED]"),
                    Not(HasSubstr(key.substr(0, 12))), Not(HasSubstr(parked_queue.substr(0, 12)))));
  EXPECT_THAT(interlock({"jobs", "show", jid, "--reveal"}),
              AllOf(HasSubstr(key), HasSubstr(parked_queue)));
}

TEST_F(HiddenFields, OnlyKnownAndListedFieldsShow) {
  interlock.configure("loggable_fields: [tenant, 'trace.*']");
  push_raw(R"({"class":"Chaos::NoopWorker","args":[],"jid":"j1","api_key":"sesame",)"
           R"("cattr":{"token":"sesame"},"tenant_key":"sesame","idempotency_key":"sesame",)"
           R"("meta.user":"ann","tenant":"acme","trace.id":"t7","tags":["blue"]})");
  redis.call("SADD", "queues", "default");
  const auto shows_only_those = AllOf(HasSubstr("ann"), HasSubstr("acme"), HasSubstr("t7"),
                                      HasSubstr("blue"), Not(HasSubstr("sesame")));
  EXPECT_THAT(interlock({"jobs", "show", "j1"}),
              AllOf(shows_only_those, ContainsRegex("api.key.*FILTERED")));
  EXPECT_THAT(interlock({"jobs", "show", "j1", "--reveal"}), HasSubstr("sesame"));

  const auto server = interlock.serve();
  ASSERT_EVENTUALLY(server->printed("j1: done"));
  EXPECT_THAT(server->output(), shows_only_those);
}

}  // namespace
}  // namespace interlock::test
