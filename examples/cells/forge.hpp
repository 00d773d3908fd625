#pragma once

// A small code forge that runs as several cells. Its groups have paths, which may be nested, and a
// path that has moved redirects to the new one. Paths and emails are unique across all cells.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/cells.hpp>

namespace forge {

std::vector<interlock::cells::Claimable> claims();

/// Each call is one transaction. It throws interlock::Error, and then nothing has changed.
class Forge {
 public:
  Forge(interlock::cells::Cell cell, interlock::postgres::Connection& database)
      : cell_{std::move(cell)}, database_{database} {}

  void install();

  void create_group(const std::string& path);
  /// Renames a group or transfers it to another parent, with all that is under it.
  void move_group(const std::string& from, const std::string& to);
  /// These two return the group's new path.
  std::string schedule_deletion(const std::string& path);
  std::string restore(const std::string& path);

  void add_email(std::int64_t user, const std::string& email);
  /// Returns how many it has deleted, which is 0 when none are left.
  std::int64_t delete_some_unconfirmed_emails();

 private:
  struct Route {
    std::int64_t id;
    std::int64_t group;
    std::string path;
  };

  std::optional<Route> find(const std::string& path);
  Route get(const std::string& path);
  void require_parent(const std::string& path);

  interlock::cells::Cell cell_;
  interlock::postgres::Connection& database_;
};

/// Deletes the secondary emails that nobody has confirmed in three days.
struct UnconfirmedEmailsWorker {
  static constexpr std::string_view name = "Users::UnconfirmedSecondaryEmailsDeletionCronWorker";
  void perform(interlock::Context& job) const;

  interlock::cells::Cell cell;
  interlock::postgres::Pool pool;
};

}  // namespace forge
