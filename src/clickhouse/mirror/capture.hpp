#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/mirror/source_table.hpp"

namespace interlock::clickhouse {

/// The table or one of its partitions.
struct Relation {
  bool operator==(const Relation&) const = default;

  std::int64_t oid = 0;
  /// It changes whenever its rows may have changed without an event.
  std::string stamp;
};

/// A mirror's trigger, its function, its events table and its sequence of versions.
class Capture {
 public:
  Capture(postgres::Connection& postgres, const std::string& sync);

  /// Quoted for SQL. Its columns are `key_1`, `key_2` and so on. An event in which they are NULL
  /// stands for a row whose key the trigger could not read.
  const std::string& events_table() const { return events_table_; }
  /// What the trigger has to be made anew for.
  static std::string key_definition(const SourceTable& source);

  /// Nothing, if the trigger is missing or disabled on one of them, or cannot reach the events
  /// table. Throws Error if one is unfit.
  std::optional<std::vector<Relation>> watched_relations(const SourceTable& source) const;

  /// Until the end of the transaction, nobody else reads a batch or changes the mirror.
  void lock() const;
  /// It is above all earlier ones, also after PostgreSQL has been restored from a backup.
  std::int64_t next_version() const;
  /// The newest that anybody has taken.
  std::int64_t last_version() const;

  /// For the rest of the transaction. Here and below, `source_oid` is 0 if it is not known.
  void limit_lock_waits(std::chrono::milliseconds most, std::int64_t source_oid) const;
  /// In the caller's transaction. These wait for the transactions that are using the table.
  void create(const SourceTable& source) const;
  void drop(std::int64_t source_oid) const;
  void raise_versions_above(std::int64_t version) const;

 private:
  postgres::Connection& postgres_;
  std::string name_;
  std::string events_table_;
  std::string sequence_;
};

/// `key_1, key_2` and so on, or each as `pattern` spells it, where `{0}` is that name, `{1}` is
/// the source's own, `{2}` is its type there and `{3}` its type in the events table.
std::string each_key(const SourceTable& source, std::string_view pattern = "{0}",
                     std::string_view separator = ", ");

/// A condition for an event. Without it, the trigger could not read the key, or an enum has lost
/// the value since.
std::string names_a_key(const SourceTable& source);

}  // namespace interlock::clickhouse
