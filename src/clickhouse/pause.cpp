#include "clickhouse/pause.hpp"

#include <fmt/format.h>

#include <interlock/doctor.hpp>

#include "clickhouse/client/sql.hpp"
#include "clickhouse/writers_redis.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono_literals;

LeaseGuard take_pause_lease(Site& site, const Patience& patience) {
  require_writers_redis(site);
  return patience.await_lease(site, pause_lease, "a migration or a rebuild");
}

}  // namespace

Patience::Patience(const Observer& observer, Duration limit)
    : observer_{observer}, limit_{limit}, deadline_{steady_now() + limit} {}

void Patience::await(const std::function<std::vector<std::string>()>& obstacles) const {
  SteadyTime next_note = steady_now() + 100ms;
  std::string noted;
  for (std::vector<std::string> left = obstacles(); !left.empty(); left = obstacles()) {
    const std::string list = first_few(left);
    if (steady_now() >= deadline_) {
      throw Busy{fmt::format("gave up after {} of waiting for {}", format_duration(limit_), list)};
    }
    if (steady_now() >= next_note && list != noted) {
      note(observer_, "waiting for " + (noted = list));
      next_note = steady_now() + 1s;
    }
    if (!sleep_unless_stopped(observer_.stop, 10ms)) {
      throw Interrupted{"stopped while waiting for " + list};
    }
  }
}

void Patience::await_statements(const Client& client, std::string_view condition) const {
  await_statements(client, Topology{}, condition);
}

void Patience::await_statements(const Client& client, const Topology& topology,
                                std::string_view condition) const {
  const Topology hosts{.cluster = topology.cluster};
  for (const Client& node : topology.entry_points(client)) {
    std::string left{condition};
    await([&] {
      std::vector<std::string> ids;
      for (const Row& row : hosts.select_everywhere(node, "query_id", "system.processes", left)) {
        ids.push_back(row.text(0));
      }
      left = fmt::format("has({}, query_id)", Parameter{ids}.text());
      for (std::string& id : ids) id.insert(0, "the ClickHouse query ");
      return ids;
    });
  }
}

LeaseGuard Patience::await_lease(const Site& site, std::string_view key,
                                 std::string_view holder) const {
  std::optional<LeaseGuard> lease;
  await([&]() -> std::vector<std::string> {
    lease = site.leases.hold(key, site.options.lease_ttl);
    if (lease) return {};
    return {fmt::format("{}, which holds the lease {}", holder, key)};
  });
  return std::move(*lease);
}

Tenure::Tenure(const Site& site, LeaseGuard lease, std::string query_id_prefix,
               std::stop_token stop, const Tenure* outer)
    : lease_{std::move(lease)},
      stop_{std::move(stop)},
      outer_{outer},
      client_{
          with_permit(site.clickhouse(), std::make_shared<const Permit>(Permit{
                                             std::move(query_id_prefix), [this] { check(); }}))} {}

void Tenure::check() const {
  if (outer_ != nullptr) outer_->check();
  if (stop_.stop_requested()) throw Interrupted{"stopped on request"};
  if (lease_.lost()) throw Interrupted{fmt::format("the lease {} was lost", lease_.key())};
}

Pause::Pause(Site& site, const Tenure& owner, const Patience& patience, std::stop_token stop)
    : Tenure{site, take_pause_lease(site, patience), std::string{pause_prefix}, std::move(stop),
             &owner} {
  patience.await([&] {
    check();
    return site.registry.running();
  });
  quiet_since_ = steady_now();
  // A statement goes on in ClickHouse when its sender dies.
  patience.await_statements(
      client(), site.topology(),
      fmt::format("(startsWith(query_id, {}) OR startsWith(query_id, {})) AND "
                  "query_id != queryID()",
                  quote_string(writer_prefix), quote_string(pause_prefix)));
}

}  // namespace interlock::clickhouse
