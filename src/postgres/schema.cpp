#include "postgres/schema.hpp"

#include <fmt/format.h>

namespace interlock::postgres {
namespace {

void refuse_newer(const Connection& connection, const Schema& schema, int installed) {
  if (installed <= schema.version()) return;
  throw ConfigError{fmt::format(
      "the {} schema at {} has version {}, and this program knows only {}: upgrade Interlock",
      schema.name, connection.describe(), installed, schema.version())};
}

}  // namespace

int installed_version(Connection& connection, const Schema& schema) {
  if (connection.query("SELECT to_regclass('interlock_schemas')")[0].is_null(0)) return 0;
  const Result found =
      connection.query("SELECT version FROM interlock_schemas WHERE name = $1", schema.name);
  return found.empty() ? 0 : static_cast<int>(found[0].integer(0));
}

int install(Connection& connection, const Schema& schema) {
  // A role without the right to create tables can still start on a schema that is up to date.
  if (installed_version(connection, schema) == schema.version()) return 0;

  Transaction transaction{connection, "ISOLATION LEVEL READ COMMITTED"};
  connection.script("SELECT pg_advisory_xact_lock(hashtext('interlock_schemas'), 0)");
  connection.script(
      "CREATE TABLE IF NOT EXISTS interlock_schemas (name text PRIMARY KEY, version int NOT NULL)");
  const int installed = installed_version(connection, schema);
  refuse_newer(connection, schema, installed);
  for (const char* step : schema.steps.subspan(installed)) connection.script(step);
  connection.query(
      "INSERT INTO interlock_schemas VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = $2",
      schema.name, schema.version());
  transaction.commit();
  return schema.version() - installed;
}

void require_installed(Connection& connection, const Schema& schema) {
  const int installed = installed_version(connection, schema);
  refuse_newer(connection, schema, installed);
  if (installed == schema.version()) return;
  throw ConfigError{fmt::format("the {0} schema at {1} is {2}: run `interlock {0} install`",
                                schema.name, connection.describe(),
                                installed == 0 ? "not installed" : "out of date")};
}

}  // namespace interlock::postgres
