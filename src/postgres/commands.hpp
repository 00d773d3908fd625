#pragma once

// What the commands of the modules on PostgreSQL share.

#include <initializer_list>
#include <string>

#include <interlock/command.hpp>

#include "postgres/schema.hpp"

namespace interlock::postgres {

/// Throws ConfigError if there is none.
std::string required_database_url(const Setting& file);

/// Installs the schemas in the configured database, and prints their versions.
int install_and_report(const Invocation& invocation, std::initializer_list<Schema> schemas);

}  // namespace interlock::postgres
