#include "cells/service/topology_service.hpp"

#include <algorithm>
#include <set>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "support/text.hpp"
#include "support/time.hpp"
#include "telemetry/exposition.hpp"

namespace interlock::cells {
namespace {

using Code = Refusal::Code;

const std::vector<double>& latency_bounds() {
  static const std::vector<double> bounds{0.0005, 0.001, 0.005, 0.01, 0.05, 0.2, 1, 5};
  return bounds;
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  if (::inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return host == "::1" || host == "localhost";
}

ServiceOptions checked(ServiceOptions options) {
  if (options.cells.empty()) {
    throw ConfigError{
        "there are no cells: add `topology: {cells: [{id: 1, address: cell-1.example}]}` to "
        "interlock.yml"};
  }
  std::set<std::string> seen;
  const auto require_unique = [&](std::string_view what, std::string_view value) {
    const std::string fact = fmt::format("{} {}", what, in_quotes(value));
    if (!seen.insert(fact).second) throw ConfigError{"two cells have the " + fact};
  };
  for (KnownCell& cell : options.cells) {
    if (cell.identity.empty()) cell.identity = fmt::format("cell-{}", cell.id);
    require_name("a cell's address", cell.address);
    require_unique("id", std::to_string(cell.id));
    require_unique("identity", cell.identity);
    if (!cell.session_prefix.empty()) require_unique("session prefix", cell.session_prefix);
  }
  if (!options.tls && !is_loopback(options.listen.host)) {
    throw ConfigError{fmt::format(
        "without TLS any caller could act as any cell, so the service listens only on loopback, "
        "not on {}: set topology.tls",
        in_quotes(options.listen.host))};
  }
  return options;
}

const KnownCell& found(const KnownCell* cell, std::string_view what, std::string_view value) {
  if (cell != nullptr) return *cell;
  throw Refusal{Code::not_found, fmt::format("no cell has the {} {}", what, in_quotes(value))};
}

}  // namespace

TopologyService::TopologyService(ServiceOptions service_options)
    : options{checked(std::move(service_options))},
      store{options.database_url, options.shared_buckets},
      logger{options.log} {}

const KnownCell* TopologyService::find_cell(std::int64_t id) const {
  const auto cell = std::ranges::find(options.cells, id, &KnownCell::id);
  return cell == options.cells.end() ? nullptr : &*cell;
}

void TopologyService::authorise(std::int64_t cell, const std::vector<std::string>& names) const {
  const KnownCell* known = find_cell(cell);
  if (known == nullptr) {
    throw Refusal{Code::denied, fmt::format("cell {} is not among topology.cells", cell)};
  }
  if (options.tls && std::ranges::find(names, known->identity) == names.end()) {
    throw Refusal{Code::denied, fmt::format("only a certificate for {} can act as cell {}",
                                            in_quotes(known->identity), cell)};
  }
}

const KnownCell& TopologyService::first_cell() const {
  return options.cells.front();
}

const KnownCell& TopologyService::cell_with_id(std::string_view id) const {
  const auto number = parse_number<std::int64_t>(id);
  if (!number) throw Refusal{Code::invalid, in_quotes(id) + " is not a cell's id"};
  return found(find_cell(*number), "id", id);
}

const KnownCell& TopologyService::cell_with_prefix(std::string_view session_prefix) const {
  const auto cell = std::ranges::find(options.cells, session_prefix, &KnownCell::session_prefix);
  const bool exists = cell != options.cells.end() && !session_prefix.empty();
  return found(exists ? &*cell : nullptr, "session prefix", session_prefix);
}

const KnownCell& TopologyService::owner_of(const Bucket& bucket) const {
  const std::optional<std::int64_t> owner = store.owner(bucket);
  if (!owner) throw Refusal{Code::not_found, describe(bucket) + " is not claimed"};
  return cell_with_id(std::to_string(*owner));
}

void TopologyService::count(std::string_view method, std::string_view code, Duration duration) {
  const std::vector<double>& bounds = latency_bounds();
  const std::lock_guard lock{mutex_};
  Timings& timings = calls_[{method, code}];
  timings.counts.resize(bounds.size() + 1);
  ++timings.counts[std::ranges::lower_bound(bounds, to_seconds(duration)) - bounds.begin()];
  timings.sum += to_seconds(duration);
}

std::string TopologyService::metrics() const {
  telemetry::Exposition out;
  const telemetry::Metric up{"interlock_topology_database_up", "Whether PostgreSQL answers."};
  try {
    const ClaimStore::Backlog backlog = store.open_leases();
    out.gauge(up, {}, 1);
    out.gauge({"interlock_topology_open_leases", "Leases that have not ended."}, {},
              static_cast<double>(backlog.leases));
    out.gauge({"interlock_topology_oldest_lease_seconds", "The age of the oldest of them."}, {},
              to_seconds(backlog.oldest));
  } catch (const Error&) {
    out.gauge(up, {}, 0);
  }
  const std::lock_guard lock{mutex_};
  for (const auto& [call, timings] : calls_) {
    out.histogram({"interlock_topology_call_seconds", "Calls, by method and gRPC status."},
                  {{"method", std::string{call.first}}, {"code", std::string{call.second}}},
                  latency_bounds(), timings.counts, timings.sum);
  }
  return out.text();
}

}  // namespace interlock::cells
