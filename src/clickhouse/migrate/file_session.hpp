#pragma once

#include <map>
#include <optional>
#include <string>

#include "clickhouse/client/topology.hpp"
#include "clickhouse/migrate/mutations.hpp"
#include "clickhouse/migrate/statement_shape.hpp"

namespace interlock::clickhouse {

/// Throws Error if the statement would change only whichever node a load balancer picks.
void require_effect_on_every_node(const Client& client, const Topology& topology,
                                  const StatementShape& shape);

/// Runs the statements of one file, on one node and each to its very end.
class FileSession {
 public:
  /// `url_settings` names the settings that the client sends with every statement.
  FileSession(const Client& client, Topology topology, Names url_settings);

  /// Throws Unavailable if it was not sent, and otherwise as Client does.
  void execute(const std::string& sql, const StatementShape& shape);

 private:
  void catch_up_on(const Names& tables) const;
  std::optional<NewMutations> watch_mutations(Query& query, const StatementShape& shape) const;
  void repeat_settings_of(std::string_view set_statement);

  Client client_;
  Topology topology_;
  Names url_settings_;
  std::map<std::string, std::string> settings_;
};

}  // namespace interlock::clickhouse
