#pragma once

#include <memory>
#include <string>
#include <vector>

#include "soak/application.hpp"
#include "soak/records/faults.hpp"
#include "support/redis_server.hpp"

namespace interlock::soak {

enum class Topology { single, sentinel, cluster };

/// The Redis that holds the jobs, and what can be done to it. Each fault returns once it is over,
/// with every replica in step again.
class RedisSite {
 public:
  virtual ~RedisSite() = default;

  virtual std::string url() = 0;
  virtual std::vector<std::uint16_t> ports() const = 0;
  /// Those of `failover`, `deposed_primary` and `reshard` that it has.
  virtual std::vector<FaultKind> own_faults() const { return {}; }
  /// One of those, `redis_restart` or `full_memory`.
  virtual void suffer(FaultKind fault, Random& random) = 0;
};

std::unique_ptr<RedisSite> start_redis(Topology topology);

/// A lone Redis that has written each change to a file before it answers.
class DurableRedis : public test::RedisServer {
 public:
  DurableRedis() : RedisServer{{"--appendonly", "yes", "--appendfsync", "no"}} {}
  void crash_and_return(Random& random);
};

}  // namespace interlock::soak
