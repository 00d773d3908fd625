#pragma once

// Enqueueing inside a PostgreSQL transaction, in `interlock::postgres`.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <interlock/cli.hpp>
#include <interlock/client.hpp>
#include <interlock/postgres.hpp>

namespace interlock::postgres {

/// A client whose jobs become part of the connection's current transaction: they reach Redis if it
/// commits, and never if it rolls back. Use it on the connection's thread, while that lives.
///
/// Each receipt has the job's final `jid`. Duplicates are turned away later, on reaching Redis.
Client outbox(pg_conn* connection, std::vector<ClientMiddleware> middleware = {});
inline Client outbox(const Connection& connection, std::vector<ClientMiddleware> middleware = {}) {
  return outbox(connection.native(), std::move(middleware));
}

/// Creates or upgrades the outbox's tables, as `interlock outbox install` does.
void install_outbox(Connection& connection);

struct RelayOptions {
  std::string database_url;
  /// How often it looks without having been notified.
  Duration poll = std::chrono::seconds{1};
};

/// Makes every server with these workers move committed jobs to Redis.
void add_relay(Workers& workers, const RelayOptions& options);

/// `DATABASE_URL`, or else the file's `database_url`.
std::optional<std::string> database_url(const Setting& file);

/// The `outbox` commands, and a relay in `run` if there is a database.
Extension extension();

}  // namespace interlock::postgres
