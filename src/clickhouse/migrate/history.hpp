#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/client/topology.hpp"

namespace interlock::clickhouse {

/// Where one migration stands.
struct Standing {
  enum class State {
    pending,
    applied,
    /// The statement after those that are `done` was about to be sent, and its outcome is unknown.
    started,
    /// That statement was refused, or never sent.
    failed,
  };

  bool is_half_applied() const {
    return state == State::started || (state == State::failed && !done.empty());
  }
  bool is_settled() const { return state == State::pending || state == State::applied; }
  /// A rollback that has not finished leaves it applied.
  bool is_applied() const { return is_settled() ? state == State::applied : !going_up; }

  std::uint64_t version = 0;
  std::string name{};
  State state = State::pending;
  bool going_up = true;
  /// Of the up file, as it was applied.
  std::string checksum{};
  /// The checksums of the statements that have run in this direction.
  std::vector<std::string> done{};
  std::string error{};
  Time at{};
};

/// The table `interlock_migrations`: a log, in which the last row of each version counts.
class History {
 public:
  /// Reads it, and creates nothing.
  History(Client client, Topology topology);

  const Topology& topology() const { return topology_; }
  const std::map<std::uint64_t, Standing>& standings() const { return standings_; }
  Standing of(std::uint64_t version) const;
  std::optional<Standing> half_applied() const;

  /// Throws Error if the nodes behind a load balancer would each keep a history of their own.
  void require_shared() const;
  /// Returns whether it had to. It then reads again, since a new replica gets the others' rows.
  bool create_table();
  void record(const Standing& standing, const Client& through);

 private:
  void read();

  Client client_;
  Topology topology_;
  bool is_on_every_node_ = false;
  bool is_shared_ = false;
  std::int64_t last_sequence_ = 0;
  std::map<std::uint64_t, Standing> standings_;
};

}  // namespace interlock::clickhouse
