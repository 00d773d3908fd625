#pragma once

// The outbox's tables, and how a job becomes a row and comes back.

#include <cstdint>
#include <optional>
#include <string_view>

#include <interlock/outbox.hpp>

#include "postgres/schema.hpp"

namespace interlock::postgres {

const Schema& outbox_schema();

/// What `job_from` reads, as the first columns of a row.
inline constexpr std::string_view job_columns =
    "class, args, queue, jid, correlation_id, options, date_part('epoch', run_at)";
inline constexpr int job_column_count = 7;

/// Throws InvalidJob for options that make no sense.
Job job_from(const Row& row);

struct OutboxStatus {
  std::int64_t waiting = 0;
  std::optional<Duration> oldest_age;
  std::int64_t parked = 0;
};

OutboxStatus outbox_status(Connection& connection);

}  // namespace interlock::postgres
