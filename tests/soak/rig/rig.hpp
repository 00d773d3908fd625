#pragma once

#include <deque>
#include <list>
#include <mutex>

#include "soak/rig/analytics.hpp"
#include "soak/rig/cells.hpp"
#include "soak/rig/operator.hpp"
#include "soak/rig/post.hpp"
#include "soak/rig/redis_site.hpp"

namespace interlock::soak {

struct Plan {
  std::uint64_t seed = 1;
  Topology topology = Topology::sentinel;
  /// The run goes on until it has had at least so many of both. Unset means each fault once.
  std::int64_t jobs = 50'000;
  std::optional<std::int64_t> faults{};
  /// Empty means all that the topology has.
  std::vector<FaultKind> only{};
  int servers = 3;
  double jobs_per_second = 2500;
  /// For the servers' logs.
  std::filesystem::path folder{};
};

/// The services and the servers of one run, under load from construction on.
class Rig {
 public:
  explicit Rig(const Plan& plan);

  std::vector<FaultKind> possible_faults() const;
  /// Returns when it is over. One on a server and one on a service can go on at once.
  Fault inflict(FaultKind kind, Random random);
  /// Waits until every server takes jobs from every queue, and records the faults as ended.
  void await_recovery(const std::vector<Fault>& faults);
  /// Freezes every server for a moment, and lists the jobs.
  void take_census();
  std::int64_t accepted_jobs() const { return journal_.accepted_jobs; }

  /// Ends the load, lets it drain and stops the servers.
  const Evidence& finish();
  /// What the run did besides jobs and faults.
  std::string summary() const;

 private:
  void harm_server(Fault& fault, Random& random);
  void harm_service(FaultKind kind, Random& random);
  Duration watch();
  Duration ping(std::uint16_t port);

  Journal& journal_;
  Evidence evidence_;
  /// For the faults and the footprints in it.
  std::mutex mutex_;

  std::unique_ptr<RedisSite> redis_;
  DurableRedis lease_redis_;
  test::PostgresServer postgres_;
  ClickHouseServer clickhouse_;
  Cells cells_{postgres_};
  Addresses addresses_;
  Analytics analytics_{addresses_};
  Operator operator_;
  /// The first is never restarted.
  std::deque<Post> posts_;

  SteadyTime last_watch_ = steady_now();
  SteadyTime next_footprint_{};
  std::list<Repeater> watchmen_;
};

}  // namespace interlock::soak
