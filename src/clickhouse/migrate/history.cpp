#include "clickhouse/migrate/history.hpp"

#include <array>
#include <utility>

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"
#include "clickhouse/client/sql.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::array<std::string_view, 4> state_names{"pending", "applied", "started", "failed"};

bool has_table(const Client& client, std::string_view name) {
  return client.select({fmt::format("EXISTS TABLE {}", name)})[0].integer(0) == 1;
}

}  // namespace

History::History(const Client& client, std::optional<std::string> cluster)
    : client_{client},
      cluster_{std::move(cluster)},
      has_table_{has_table(client, "interlock_migrations")} {
  if (!has_table_) return;
  if (cluster_) client.execute({"SYSTEM SYNC REPLICA interlock_migrations"});
  for (const Row& row : client.select(
           {"SELECT version, name, state, direction, checksum, arrayStringConcat(done, ' '), error,"
            " toUnixTimestamp64Milli(at), sequence FROM interlock_migrations"
            " ORDER BY sequence DESC LIMIT 1 BY version"})) {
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
    last_sequence_ = std::max(last_sequence_, row.integer(8));
    standings_[standing.version] = std::move(standing);
  }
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

void History::create_table() {
  constexpr std::string_view columns =
      "(sequence UInt64, version UInt64, name String, state LowCardinality(String), "
      "direction LowCardinality(String), checksum String, done Array(String), error String, "
      "at DateTime64(3, 'UTC') DEFAULT now64(3))";
  if (std::exchange(has_table_, true)) return;
  if (!cluster_) {
    client_.execute(
        {fmt::format("CREATE TABLE IF NOT EXISTS interlock_migrations {} ENGINE = "
                     "MergeTree ORDER BY sequence SETTINGS fsync_after_insert = 1",
                     columns)});
    return;
  }
  // The path names no shard, so that every host has the same history.
  execute_on_cluster(
      client_, {fmt::format("CREATE TABLE IF NOT EXISTS interlock_migrations ON CLUSTER {} {} "
                            "ENGINE = ReplicatedMergeTree('/clickhouse/interlock/{{database}}/"
                            "migrations', '{{shard}}-{{replica}}') ORDER BY sequence",
                            quote_name(*cluster_), columns)});
}

void History::record(const Standing& standing, const Client& through) {
  Query query{
      "INSERT INTO interlock_migrations (sequence, version, name, state, direction, checksum, "
      "done, error) FORMAT TabSeparated",
      {},
      {{"async_insert", "0"}}};
  if (cluster_) query.settings["insert_quorum"] = "auto";
  through.insert(query, fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", ++last_sequence_,
                                    standing.version, escape(standing.name),
                                    state_names.at(static_cast<std::size_t>(standing.state)),
                                    standing.going_up ? "up" : "down", standing.checksum,
                                    Parameter{standing.done}.text(), escape(standing.error)));
  standings_[standing.version] = standing;
}

void execute_on_cluster(const Client& client, Query query) {
  query.settings["distributed_ddl_output_mode"] = "never_throw";
  const Result hosts = parse_result(client.execute(query));
  std::vector<std::string> failures;
  // The columns are host, port, status and error.
  for (const Row& host : hosts) {
    if (host.values.size() < 4) throw OutcomeUnknown{"the answer does not list the hosts"};
    if (host.values[2] == "0") continue;
    failures.push_back(fmt::format("{}:{} ({})", host.text(0), host.text(1),
                                   host.values[3].value_or("no answer in time")));
  }
  if (hosts.empty()) throw OutcomeUnknown{"no host of the cluster reported a result"};
  if (failures.empty()) return;
  throw OutcomeUnknown{fmt::format("{} of {} hosts did not complete it: {}", failures.size(),
                                   hosts.rows.size(), fmt::join(failures, ", "))};
}

std::uint64_t golang_migrate_version(const Client& client) {
  const Result last =
      has_table(client, "schema_migrations")
          ? client.select({"SELECT version, dirty FROM schema_migrations ORDER BY sequence DESC "
                           "LIMIT 1"})
          : Result{};
  if (last.empty() || last[0].integer(0) < 0) {
    throw Error{"golang-migrate has recorded no version here; name the last applied one with --to"};
  }
  if (last[0].integer(1) != 0) {
    throw Error{fmt::format(
        "golang-migrate left version {} dirty; finish or undo it, and name the last whole version "
        "with --to",
        last[0].text(0))};
  }
  return last[0].integer(0);
}

}  // namespace interlock::clickhouse
