#include "clickhouse/client/topology.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include <fmt/format.h>

#include "clickhouse/client/sql.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {
namespace {

/// A balancer that chooses at random hides one of two nodes for this long once in 4,096 times.
constexpr std::size_t samples_per_node = 12;

/// Collects a client for each node. Every sample opens a new connection.
class NodeSampler {
 public:
  explicit NodeSampler(const Client& client) : client_{client} {}

  void sample() {
    Client pinned = client_.on_one_node();
    // Servers on one machine, or cloned from one image, may have any one of these in common.
    const Result identity =
        pinned.select({"SELECT toString((hostName(), serverUUID(), groupArray(uuid))) FROM "
                       "system.databases WHERE name IN ('system', currentDatabase())",
                       {},
                       {{"use_query_cache", "0"}}});
    if (seen_.insert(identity[0].text(0)).second) nodes_.push_back(std::move(pinned));
  }

  const std::vector<Client>& nodes() const { return nodes_; }

 private:
  const Client& client_;
  std::set<std::string> seen_;
  std::vector<Client> nodes_;
};

}  // namespace

Topology Topology::discover(const Client& client, const std::optional<std::string>& cluster) {
  // A login need not see its own database, so the aggregate makes sure of a row.
  const Row database =
      client.select({"SELECT currentDatabase(), any(engine), toUInt8(getSetting('cloud_mode')) "
                     "FROM system.databases WHERE name = currentDatabase()"})[0];
  Topology found{.database = database.text(0), .cluster = cluster};
  if (database.integer(2) != 0 || database.text(1) == "Shared") {
    found.kind = Kind::cloud;
    found.cluster = cluster.value_or("default");
  } else if (database.text(1) == "Replicated") {
    found.kind = Kind::replicated_database;
    found.cluster = cluster.value_or(found.database);
  }

  NodeSampler sampler{client};
  for (std::size_t taken = 0; taken <= samples_per_node * sampler.nodes().size(); ++taken) {
    sampler.sample();
  }
  found.nodes = sampler.nodes().size();
  return found;
}

std::vector<Client> Topology::each_node(const Client& client) const {
  // A cluster may have a balancer that has kept every sample on one node.
  if (!is_balanced()) return {cluster ? client.on_one_node() : client};
  NodeSampler sampler{client};
  for (std::size_t taken = 0; sampler.nodes().size() < nodes; ++taken) {
    if (taken > 4 * samples_per_node * nodes) {
      throw Unavailable{
          fmt::format("only {} of the {} ClickHouse nodes behind the URL still answer",
                      sampler.nodes().size(), nodes)};
    }
    sampler.sample();
  }
  return sampler.nodes();
}

std::string Topology::on_every_host(std::string_view table) const {
  if (!cluster) return std::string{table};
  return fmt::format("clusterAllReplicas({}, {})", quote_string(*cluster), table);
}

std::vector<Client> Topology::entry_points(const Client& client) const {
  return cluster ? std::vector{client} : each_node(client);
}

std::vector<Row> Topology::select_everywhere(const Client& client, std::string_view columns,
                                             std::string_view table,
                                             std::string_view condition) const {
  const Query query{
      fmt::format("SELECT {} FROM {} WHERE {}", columns, on_every_host(table), condition),
      {},
      {{"skip_unavailable_shards", "0"}, {"use_query_cache", "0"}}};
  std::vector<Row> rows;
  for (const Client& node : entry_points(client)) {
    std::ranges::copy(node.select(query), std::back_inserter(rows));
  }
  return rows;
}

bool is_replicated_engine(std::string_view engine) {
  return engine.ends_with("MergeTree") &&
         (engine.starts_with("Replicated") || engine.starts_with("Shared"));
}

void catch_up(const Client& node, std::string_view table) {
  node.execute({fmt::format("SYSTEM SYNC REPLICA {} LIGHTWEIGHT", table)});
}

bool is_shared_engine(std::string_view engine) {
  return is_replicated_engine(engine) ||
         Names{"Distributed", "File", "KeeperMap", "MySQL", "PostgreSQL", "S3", "URL"}.contains(
             engine);
}

}  // namespace interlock::clickhouse
