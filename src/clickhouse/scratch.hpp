#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include <interlock/clickhouse.hpp>

#include "clickhouse/client/catalog.hpp"

namespace interlock::clickhouse {

/// The disposable tables and views of one view's rebuilds. Each has a name that is used only once,
/// so that a statement of a dead run cannot touch what a later one relies on.
class Scratch {
 public:
  Scratch(const std::string& database, const std::string& view);

  /// Tells this view's statements and tables from those of others.
  const std::string& tag() const { return tag_; }
  std::string new_name(std::string_view role) const;

  /// An empty table like `model`. Returns its name.
  std::string create(const Client& client, std::string_view role, const Table& model,
                     std::string_view settings = "") const;
  /// The same, to be exchanged with `target`. Its name holds the start of the target's uuid,
  /// which shows afterwards whether the exchange has happened, and then the target's name.
  std::string create_successor(const Client& client, const Table& target) const;

  std::vector<Table> list(const Client& client) const;
  void drop_views(const Client& client, const std::set<std::string>& keep = {}) const;
  /// Drops the tables that are not named in `keep` and that no view writes to. A former target
  /// becomes an old table instead, unless its uuid is in `keep_not`; returns those. `target` names
  /// one whose own name does not say whose it was. `drain` has to wait out the inserts that are
  /// under way, since they still use the views that there were when they began, and those views'
  /// tables.
  std::vector<std::string> sweep(const Client& client, std::set<std::string> keep,
                                 const std::vector<std::string>& keep_not,
                                 const std::string& target,
                                 const std::function<void()>& drain) const;

 private:
  std::string tag_;
  std::string prefix_;
};

/// A new name under which to keep the rows that this target had.
std::string old_table_name(const std::string& target);
bool is_old_table_of(const std::string& name, const std::string& target);

bool is_scratch(const TableName& table);

/// Hard-links every part of `from`, so no row is copied. Doing it twice doubles the rows.
void link(const Client& client, const std::string& into, const TableName& from);
void drop_table(const Client& client, const std::string& name);

/// Those of every rebuild, which then has to start again. Returns their names.
std::vector<std::string> drop_shadow_views(const Client& client);

/// What rebuilds have replaced: of one target or, if that is empty, of all.
std::vector<Status::Table> old_tables(const Client& client, const std::string& target = "");

}  // namespace interlock::clickhouse
