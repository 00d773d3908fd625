#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/client/catalog.hpp"
#include "clickhouse/client/topology.hpp"

namespace interlock::clickhouse {

/// A table that rows reach, directly or through views.
struct Receiver {
  Table table;
  /// The same for all replicas, and different for a table that has taken its name.
  std::string identity;
  /// The view that writes to it, and the place of that view's source among the receivers.
  std::optional<Table> view{};
  std::size_t source = 0;
  /// For how many parts, and for how long, it knows a batch that it has.
  std::int64_t window = 0;
  std::optional<std::int64_t> window_seconds{};

  bool stores_rows() const { return table.engine != "Null"; }
};

/// A table that a sync inserts into, with the tables behind its views. For one thread at a time.
class Destination {
 public:
  /// What happens to a batch that is sent again.
  enum class Repeats { must_be_dropped, are_harmless };

  /// Throws Error, with the remedy, if some table would take a batch twice or on the wrong node.
  Destination(const Client& client, const Topology& topology, const TableName& name,
              Repeats repeats = Repeats::must_be_dropped);

  /// It stays on one node.
  const Client& client() const { return client_; }
  const Table& table() const { return receivers_.front().table; }
  /// The table itself is first, and each comes after its source.
  const std::vector<Receiver>& receivers() const { return receivers_; }
  /// For one batch. The window counts parts, and has to hold that batch and a late one.
  std::int64_t most_partitions() const { return most_partitions_; }

  /// With the settings under which values are read and printed as Field expects, whatever the
  /// user's profile says.
  Query query(std::string sql) const { return {std::move(sql), {}, settings_}; }
  /// `columns` is a list for SQL, and `rows` is TabSeparated.
  void send(std::string_view token, std::string_view columns, std::string_view rows) const;

 private:
  void add(Receiver receiver, const Topology& topology, int depth);
  void require_deduplication();
  void read_settings();

  Client client_;
  std::vector<Receiver> receivers_;
  std::int64_t most_partitions_ = std::numeric_limits<int>::max();
  std::map<std::string, std::string> settings_;
};

/// How a statement begins that inserts TabSeparated into `table`.
std::string insert_into(std::string_view table, std::string_view columns);

}  // namespace interlock::clickhouse
