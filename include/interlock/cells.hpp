#pragma once

// Values that stay unique across several databases, in `interlock::cells`.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/cli.hpp>
#include <interlock/flags.hpp>
#include <interlock/outbox.hpp>
#include <interlock/postgres.hpp>

namespace interlock::cells {

/// A save wants a value that another cell, or another row, has.
class Taken : public Error {
 public:
  using Error::Error;
};

/// The Topology Service could not be reached, or did not answer in time.
class Unreachable : public Error {
 public:
  using Error::Error;
};

/// A column whose values are claimed. NULL and empty values are not. The three types are numbers of
/// the protocol's enums, or any other positive numbers.
struct Claimable {
  enum class Key { integer, uuid };

  /// How jobs and transactions name the table, such as `RedirectRoute`.
  std::string model;
  std::string table;
  /// It needs an index; on `lower(column)` if case is ignored.
  std::string column;
  int bucket = 0;
  int source = 0;
  int subject_type = 0;
  /// An SQL expression over the row, for the id of whom the claim belongs to.
  std::string subject_id = "0";
  /// An SQL expression over the row. Only rows that meet it claim their value.
  std::string condition = "true";
  /// The protocol's buckets of paths, names and addresses always do.
  bool ignore_case = false;
  std::string primary_key = "id";
  Key key = Key::integer;
};

/// The paths of PEM files.
struct Tls {
  std::string certificate;
  std::string key;
  /// Signs the other side's certificates.
  std::string ca;
};

struct CellOptions {
  std::int64_t id = 0;
  /// The Topology Service, as `host:port`.
  std::string topology;
  std::optional<Tls> tls{};
  std::string database_url;
  std::vector<Claimable> claims{};
  /// Claims are off while this is false or the flag `cells_claims` is disabled. Their jobs wait.
  bool enabled = true;
  /// Where saves look for that flag. Jobs use their server's.
  std::optional<Flags> flags{};
  /// For each call that a save makes.
  Duration timeout = std::chrono::milliseconds{200};
  /// Recovery rolls back a lease whose transaction has not committed after this long.
  Duration lease_timeout = std::chrono::minutes{5};
  std::string queue = "cells";
  /// A cron expression. Unset means never.
  std::optional<std::string> reconcile = "0 3 * * 0";
};

struct CellState;

/// One database that claims its values. Thread-safe; copies share connections, which open on first
/// use.
class Cell {
 public:
  /// Throws ConfigError.
  explicit Cell(CellOptions options);

  /// Creates or upgrades the outbox and the cell's own tables, as `interlock claims install` does.
  void install() const;
  /// Adds `Cells::BulkClaimsWorker`, recovery and reconciliation. Some server must also relay the
  /// outbox.
  void add_to(Workers& workers) const;

 private:
  friend struct detail::Access;

  explicit Cell(std::shared_ptr<const CellState> state) : state_{std::move(state)} {}
  const CellState& state() const { return *state_; }

  std::shared_ptr<const CellState> state_;
};

/// A transaction that keeps the cell's claims in step with its rows. It begins on construction, and
/// rolls back unless it is committed. A row's id is an integer or the text of a UUID.
class Transaction {
 public:
  Transaction(Cell cell, postgres::Connection& connection, std::string_view mode = "");
  ~Transaction();

  // For single rows, whose claims `commit` changes at once.

  /// Call it after inserting the row.
  void inserted(std::string_view model, const postgres::Parameter& id);
  /// Call it before updating or deleting the row. It locks the row.
  void changing(std::string_view model, const postgres::Parameter& id);

  // For any number of rows. Each of these runs as one statement that also puts jobs in the outbox,
  // and returns how many rows it changed. The rows never reach this process.

  /// `statement` is an INSERT into the model's table, with no alias and no RETURNING.
  template <class... Values>
  std::int64_t insert_all(std::string_view model, std::string_view statement,
                          const Values&... values) {
    return bulk(model, Bulk::insert, statement, "", {postgres::Parameter(values)...});
  }
  /// `assignments` follows SET and `condition` follows WHERE.
  template <class... Values>
  std::int64_t update_all(std::string_view model, std::string_view assignments,
                          std::string_view condition, const Values&... values) {
    return bulk(model, Bulk::update, assignments, condition, {postgres::Parameter(values)...});
  }
  template <class... Values>
  std::int64_t delete_all(std::string_view model, std::string_view condition,
                          const Values&... values) {
    return bulk(model, Bulk::remove, "", condition, {postgres::Parameter(values)...});
  }

  /// Throws Taken or Unreachable, and then nothing is saved. It calls the service only if the
  /// claims of a single row have changed.
  void commit();

 private:
  enum class Bulk { insert, update, remove };
  std::int64_t bulk(std::string_view model, Bulk kind, std::string_view sql,
                    std::string_view condition, const std::vector<postgres::Parameter>& values);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// The file's `cell:` section, with `claims` before its own. No value if there is none.
std::optional<CellOptions> read_cell(const Setting& file, std::vector<Claimable> claims = {});

/// The `topology` and `claims` commands, and in `run` the workers of the configured cell. Use it
/// together with `postgres::extension()`, which relays.
Extension extension(std::vector<Claimable> claims = {});

}  // namespace interlock::cells
