#pragma once

#include <optional>

#include <interlock/server.hpp>

#include "cells/grpc/server.hpp"
#include "postgres/postgres_server.hpp"
#include "soak/application.hpp"
#include "soak/records/evidence.hpp"
#include "support/redis_server.hpp"
#include "support/waiting.hpp"

namespace interlock::soak {

/// The Topology Service, and a second cell that wants the same names as the servers' cell.
class Cells {
 public:
  explicit Cells(const test::PostgresServer& postgres);

  std::string topology() const { return service_.address(); }
  /// Installs both cells' tables, and sets the second to work.
  void begin(const Addresses& first, std::uint64_t seed);
  void end_load() { rival_load_.reset(); }
  /// As they are once they agree, or when patience has run out.
  Claims await_convergence() const;

 private:
  Claims read_claims() const;

  const test::PostgresServer& postgres_;
  cells::TopologyServer service_;
  test::RedisServer rival_redis_;
  std::array<Addresses, 2> cells_;
  std::optional<Server> rival_server_;
  std::optional<Repeater> rival_load_;
};

}  // namespace interlock::soak
