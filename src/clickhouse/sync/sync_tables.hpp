#pragma once

// What syncs keep in PostgreSQL, and how they work there.

#include <string_view>

#include <interlock/postgres.hpp>

namespace interlock::clickhouse {

void install_sync_tables(postgres::Connection& postgres);
bool has_sync_tables(postgres::Connection& postgres);
bool has_mirror_tables(postgres::Connection& postgres);

/// A transaction in which PostgreSQL prints values as Field expects, whatever the role's settings.
class SyncTransaction : public postgres::Transaction {
 public:
  explicit SyncTransaction(postgres::Connection& postgres,
                           std::string_view mode = "ISOLATION LEVEL READ COMMITTED");
};

}  // namespace interlock::clickhouse
