#pragma once

#include <span>
#include <string_view>

#include <interlock/postgres.hpp>

namespace interlock::postgres {

/// Tables that belong together. Its version is the number of steps that a database has run, so
/// steps are only ever added.
struct Schema {
  std::string_view name;
  std::span<const char* const> steps;

  int version() const { return static_cast<int>(steps.size()); }
};

/// 0 if it is not installed.
int installed_version(Connection& connection, const Schema& schema);

/// Runs the missing steps, all or none, and returns how many. Several processes may call it at
/// once. Throws ConfigError if a later release has been there.
int install(Connection& connection, const Schema& schema);

/// Throws ConfigError, which names `interlock NAME install`, unless it is up to date.
void require_installed(Connection& connection, const Schema& schema);

}  // namespace interlock::postgres
