#include "clickhouse/migrate/history.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "clickhouse/client/log_table.hpp"
#include "clickhouse/client/result.hpp"
#include "clickhouse/client/sql.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::array<std::string_view, 4> state_names{"pending", "applied", "started", "failed"};

constexpr LogTable table{
    "migrations",
    "sequence UInt64, version UInt64, name String, state LowCardinality(String), direction "
    "LowCardinality(String), checksum String, done Array(String), error String, at "
    "DateTime64(3, 'UTC') DEFAULT now64(3)",
    "sequence"};
constexpr std::string_view selection =
    "version, name, state, direction, checksum, arrayStringConcat(done, ' '), error, "
    "toUnixTimestamp64Milli(at), sequence";

Standing standing_in(const Row& row) {
  Standing standing{.version = parse_number<std::uint64_t>(row.text(0)).value_or(0),
                    .name = row.text(1),
                    .state = static_cast<Standing::State>(choose(row.text(2), state_names)),
                    .going_up = row.text(3) == "up",
                    .checksum = row.text(4),
                    .error = row.text(6),
                    .at = Time{std::chrono::milliseconds{row.integer(7)}}};
  for (const std::string_view checksum : split(row.text(5), ' ')) {
    if (!checksum.empty()) standing.done.emplace_back(checksum);
  }
  return standing;
}

std::int64_t last_sequence_in(const LogTable::Copy& copy) {
  return copy.result.empty() ? 0 : copy.result[0].integer(8);
}

}  // namespace

History::History(Client client, Topology topology)
    : client_{std::move(client)}, topology_{std::move(topology)} {
  read();
}

void History::read() {
  const std::vector<LogTable::Copy> copies =
      table.read(client_, topology_, selection, "ORDER BY sequence DESC LIMIT 1 BY version");
  const LogTable::Copy& newest = *std::ranges::max_element(copies, {}, last_sequence_in);
  last_sequence_ = last_sequence_in(newest);
  for (const Row& row : newest.result) {
    Standing standing = standing_in(row);
    standings_[standing.version] = std::move(standing);
  }
  is_on_every_node_ =
      std::ranges::none_of(copies, [](const LogTable::Copy& copy) { return copy.engine.empty(); });
  is_shared_ = std::ranges::all_of(copies, [&](const LogTable::Copy& copy) {
    if (copy.engine.empty()) return topology_.cluster.has_value();
    return is_shared_engine(copy.engine) && last_sequence_in(copy) == last_sequence_;
  });
}

Standing History::of(std::uint64_t version) const {
  const auto found = standings_.find(version);
  return found != standings_.end() ? found->second : Standing{.version = version};
}

std::optional<Standing> History::half_applied() const {
  for (const auto& [version, standing] : standings_) {
    if (standing.is_half_applied()) return standing;
  }
  return std::nullopt;
}

void History::require_shared() const {
  if (!topology_.is_balanced() || topology_.kind != Topology::Kind::plain || is_shared_) return;
  throw Error{fmt::format(
      "the URL leads to {} ClickHouse nodes, which do not share the table interlock_migrations, so "
      "a migration could run on one and be forgotten by the others. {}, or give the URL of one "
      "node",
      topology_.nodes,
      last_sequence_ == 0 && !topology_.cluster
          ? "Set clickhouse.cluster"
          : "Set clickhouse.cluster and move the history into a replicated table")};
}

bool History::create_table() {
  if (is_on_every_node_) return false;
  table.create(client_, topology_);
  read();
  return true;
}

void History::record(const Standing& standing, const Client& through) {
  table.append(
      through, topology_, "sequence, version, name, state, direction, checksum, done, error",
      fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", ++last_sequence_, standing.version,
                  escape(standing.name), state_names.at(static_cast<std::size_t>(standing.state)),
                  standing.going_up ? "up" : "down", standing.checksum,
                  Parameter{standing.done}.text(), escape(standing.error)));
  standings_[standing.version] = standing;
}

}  // namespace interlock::clickhouse
