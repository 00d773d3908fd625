#pragma once

#include <string>
#include <string_view>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// Somebody else kept a lease for longer than the caller would wait.
class Busy : public Error {
 public:
  using Error::Error;
};

/// Waits for things until one deadline, and tells the observer what for.
class Patience {
 public:
  Patience(const Observer& observer, Duration limit);

  /// Asks until `obstacles` returns none. Throws Busy at the deadline and Interrupted if stopped.
  void await(const std::function<std::vector<std::string>()>& obstacles) const;
  /// Waits out those rows of `system.processes` that match `condition` now, and no later ones.
  void await_statements(const Client& client, std::string_view condition) const;
  /// The same, on every host that is known.
  void await_statements(const Client& client, const Topology& topology,
                        std::string_view condition) const;
  /// `holder` says who may have it instead.
  LeaseGuard await_lease(const Site& site, std::string_view key, std::string_view holder) const;

  const Observer& observer() const { return observer_; }

 private:
  const Observer& observer_;
  Duration limit_;
  SteadyTime deadline_;
};

/// A lease, and a client that sends nothing once the lease is lost or the observer has stopped.
class Tenure {
 public:
  /// With `outer`, that lease has to be good as well.
  Tenure(const Site& site, LeaseGuard lease, std::string query_id_prefix, std::stop_token stop,
         const Tenure* outer = nullptr);
  Tenure(const Tenure&) = delete;
  Tenure& operator=(const Tenure&) = delete;

  /// Throws Interrupted as the client would.
  void check() const;
  const Client& client() const { return client_; }

 private:
  LeaseGuard lease_;
  std::stop_token stop_;
  const Tenure* outer_;
  Client client_;
};

/// While it lives, no registered writer runs, and no statement of a dead one is still running.
/// It throws Error if the writers register in another Redis.
class Pause : public Tenure {
 public:
  Pause(Site& site, const Tenure& owner, const Patience& patience, std::stop_token stop);

  /// Since the last registered writer ended.
  Duration length() const { return steady_now() - quiet_since_; }

 private:
  SteadyTime quiet_since_;
};

}  // namespace interlock::clickhouse
