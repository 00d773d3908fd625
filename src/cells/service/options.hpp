#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <interlock/cells.hpp>
#include <interlock/server.hpp>

#include "cells/service/claim_store.hpp"

namespace interlock::cells {

inline constexpr std::uint16_t default_topology_port = 9095;

/// A cell as the service knows it.
struct KnownCell {
  std::int64_t id = 0;
  std::string address;
  std::string session_prefix{};
  /// The common name or an alternative name in its certificate. Empty means `cell-ID`.
  std::string identity{};
  std::vector<std::pair<std::int64_t, std::int64_t>> sequence_ranges{};
};

struct ServiceOptions {
  std::string database_url;
  std::vector<KnownCell> cells;
  ListenAddress listen{};
  /// Without it, the service listens only on loopback.
  std::optional<Tls> tls{};
  /// For `/metrics`, `/healthz` and `/readyz`.
  std::optional<ListenAddress> metrics = ListenAddress{};
  /// Routes and redirects are the same URLs.
  SharedBuckets shared_buckets{{1, 3}};
  LogOptions log{};
};

}  // namespace interlock::cells
