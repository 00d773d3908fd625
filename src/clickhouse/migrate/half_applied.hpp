#pragma once

// The mark in Redis that keeps writers parked while a migration is half applied.

#include <optional>
#include <string>

#include "clickhouse/migrate/history.hpp"
#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// Only the process that holds it changes the history or the mark.
inline constexpr std::string_view migrator_lease = "click_house:migrator";

/// These two throw RedisError unless Redis's replicas have the change.
void mark_half_applied(Site& site, const History& history, const Standing& standing,
                       const std::string& file_name);
void clear_half_applied(Site& site, const History& history);

/// If the history has a half-applied migration, names it, and puts back the mark that Redis lacks.
std::optional<std::string> restore_half_applied(Site& site);

/// Whether the migration that a mark names was being rolled back.
bool is_rollback(std::string_view mark);

}  // namespace interlock::clickhouse
