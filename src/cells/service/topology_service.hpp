#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cells/service/options.hpp"
#include "telemetry/log.hpp"

namespace interlock::cells {

/// What the service's calls share, whatever carries them. Thread-safe.
class TopologyService {
 public:
  /// Throws ConfigError for options that are unusable or unsafe.
  explicit TopologyService(ServiceOptions service_options);

  /// Null if there is none.
  const KnownCell* find_cell(std::int64_t id) const;
  /// Throws Refusal unless the cell is known and, under TLS, one of the caller's `names` is its.
  void authorise(std::int64_t cell, const std::vector<std::string>& names) const;

  // The cell for a router. Each throws Refusal if there is none.
  const KnownCell& first_cell() const;
  const KnownCell& cell_with_id(std::string_view id) const;
  const KnownCell& cell_with_prefix(std::string_view session_prefix) const;
  const KnownCell& owner_of(const Bucket& bucket) const;

  /// `method` and `code` are literals.
  void count(std::string_view method, std::string_view code, Duration duration);
  std::string metrics() const;

  const ServiceOptions options;
  const ClaimStore store;
  telemetry::Logger logger;

 private:
  struct Timings {
    std::vector<double> counts;
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string_view, std::string_view>, Timings> calls_;
};

}  // namespace interlock::cells
