#pragma once

#include <memory>
#include <optional>
#include <string>

#include <interlock/cells.hpp>

#include "cells/claim.hpp"

namespace interlock::cells {

/// The Topology Service over gRPC. Copies share one channel, which opens on first use.
class TopologyClient : public Topology {
 public:
  /// Each call has `timeout`, and a second try if the service did not answer.
  TopologyClient(std::string address, std::optional<Tls> tls, std::int64_t cell, Duration timeout);
  TopologyClient with_timeout(Duration timeout) const;

  std::optional<ClaimRecord> find(const Bucket& bucket) const override;
  std::string begin(const Changes& changes) const override;
  void commit(const std::string& lease) const override;
  void roll_back(const std::string& lease) const override;
  LeasePage leases(const std::optional<std::string>& page) const override;
  RecordPage records(const RecordQuery& query) const override;

  /// The address of the cell that has the value.
  std::optional<std::string> classify(const Bucket& bucket) const;

 private:
  class Channel;
  std::shared_ptr<Channel> channel_;
  std::int64_t cell_;
  Duration timeout_;
};

}  // namespace interlock::cells
