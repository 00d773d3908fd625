#pragma once

#include <optional>
#include <vector>

#include "redis/connection.hpp"
#include "redis/request.hpp"
#include "support/time.hpp"

namespace interlock::redis {

/// Has writes confirmed by the replicas of one primary. It recounts them now and then inside a
/// pipeline that is going out anyway, so a primary without replicas costs no round trip.
class Replicas {
 public:
  explicit Replicas(Address primary) : primary_{std::move(primary)} {}

  /// Runs the commands with at most one WAIT. With `known_to_exist`, one replica must confirm even
  /// if the primary counts none, as a deposed one does.
  Answer exchange(Connection& connection, std::vector<const Command*> commands,
                  bool known_to_exist);

 private:
  void recount(const Reply& role);
  void recount_without_role();

  Address primary_;
  std::int64_t count_ = 0;
  SteadyTime next_count_{};

  bool role_is_refused_ = false;
  std::optional<Connection> probe_;
  SteadyTime last_seen_{};
};

}  // namespace interlock::redis
