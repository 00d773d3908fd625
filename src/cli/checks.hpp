#pragma once

// The core's checks for `doctor`. None of them changes anything.

#include <cstdint>
#include <string>
#include <string_view>

#include <interlock/doctor.hpp>

#include "cli/session.hpp"
#include "redis/connection.hpp"

namespace interlock::cli {

inline constexpr const char* mend_disk =
    "Read Redis's log, and check the space and the permissions in its dir.";

/// Clocks may differ by this much.
inline constexpr std::chrono::seconds tolerable_skew{2};
/// Such as `5s ahead of Redis's`.
std::string describe_skew(Duration ahead);

/// One Redis, and what it is for.
struct RedisUse {
  /// Such as `eviction`, or for the new lease store `lease eviction`.
  std::string subject(std::string_view topic) const;
  const char* variable() const { return holds_jobs ? "REDIS_URL" : "LEASE_REDIS_URL"; }

  std::string url;
  bool holds_jobs;
  std::string lease_prefix;
};

/// The server, or each primary of a Cluster. Returns whether all could be reached.
bool check_redis(Findings& findings, const RedisUse& use);
/// One of those. `fails_over` says whether Sentinels or a Cluster would replace it.
void check_primary(Findings& findings, const RedisUse& use, const redis::Address& address,
                   bool fails_over);
/// What its ACL lets this user do.
void check_rights(Findings& findings, const RedisUse& use, redis::Connection& connection,
                  const std::string& server);

/// Queues, Ruby's processes, heartbeats and the servers' clocks.
void check_fleet(Findings& findings, Session& session);
/// The phase of a store move.
void check_leases(Findings& findings, Session& session);

/// The time in a reply to TIME.
Time time_in(const redis::Reply& reply);

}  // namespace interlock::cli
