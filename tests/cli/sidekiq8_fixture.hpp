#pragma once

#include "support/redis_server.hpp"
#include "support/time.hpp"

namespace interlock::test {

/// The keys of a Sidekiq 8.1 process that runs one job, with one more in each other state.
inline void write_sidekiq8_keys(RedisServer& redis) {
  const std::string times = R"("created_at":1798903076640,"enqueued_at":1798903076640)";
  redis.call("ZADD", "dead", "1798903076.9315426",
             R"({"retry":0,"queue":"default","args":[],"class":"DoomedJob","jid":"d1",)" + times +
                 R"(,"error_message":"no","error_class":"RuntimeError","retry_count":0})");
  redis.call(
      "ZADD", "retry", "1798903098.9336574",
      R"({"retry":4,"queue":"default","args":[9007199254740993,1.0,{"a":[],"b":{}},"é/ü",null],)"
      R"("class":"Billing::ChargeJob","jid":"r1",)" +
          times + R"(,"error_message":"card déclinée","failed_at":1798903076933,"retry_count":0})");
  redis.call("ZADD", "schedule", "1798906676.6411066",
             R"({"retry":true,"queue":"default","class":"SlowJob","args":[2],"jid":"s1"})");
  redis.call("SADD", "queues", "default", "idle");
  redis.call("LPUSH", "queue:idle",
             R"({"queue":"idle","args":[3],"class":"SlowJob","jid":"q1",)" + times + "}");
  redis.call("MSET", "stat:processed", 2, "stat:failed", 2);
  redis.call("SADD", "processes", "vm:1213:a76f");
  redis.call(
      "HSET", "vm:1213:a76f", "quiet", "false", "busy", 1, "concurrency", 3, "rss", 37748, "beat",
      epoch_seconds(wall_now()), "info",
      R"({"hostname":"vm","started_at":1798903076.913987,"pid":1213,"tag":"shop","labels":[],)"
      R"("queues":["default"],"weights":[{"default":0}],"version":"8.1.7"})");
  redis.call("HSET", "vm:1213:a76f:work", "11p",
             R"({"queue":"default","run_at":1798903076,)"
             R"("payload":"{\"args\":[1],\"class\":\"SlowJob\",\"jid\":\"b1\"}"})");
}

}  // namespace interlock::test
