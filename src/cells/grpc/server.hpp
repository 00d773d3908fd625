#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "cells/service/options.hpp"

namespace interlock::cells {

/// Serves ClaimService and ClassifyService, with health checks and reflection, until destroyed.
class TopologyServer {
 public:
  /// Installs the schema. Throws ConfigError, or PostgreSQL's errors.
  explicit TopologyServer(ServiceOptions options);
  /// Gives the calls that are under way a few seconds to end.
  ~TopologyServer();

  /// `host:port`.
  std::string address() const;
  std::string metrics() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace interlock::cells
