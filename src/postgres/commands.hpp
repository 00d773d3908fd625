#pragma once

// What the commands of the modules on PostgreSQL share.

#include <initializer_list>
#include <string>

#include <interlock/command.hpp>

#include "postgres/schema.hpp"

namespace interlock::postgres {

/// How many rows a list shows, unless it is told otherwise.
inline constexpr std::int64_t default_rows = 100;

/// Throws ConfigError if there is none.
std::string required_database_url(const Setting& file);

/// Installs the schemas in the configured database, and prints their versions.
int install_and_report(const Invocation& invocation, std::initializer_list<Schema> schemas);

/// For `Panel::rows`: what `read` returns, or nothing until the schema is installed.
std::function<std::vector<Record>(Invocation&)> panel_rows(
    const std::string& url, const Schema& schema,
    std::function<std::vector<Record>(Connection&)> read);

}  // namespace interlock::postgres
