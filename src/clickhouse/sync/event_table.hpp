#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <interlock/postgres.hpp>

namespace interlock::clickhouse {

/// One worker's pass over an events table.
///
/// It goes by the rows' places on disk, so the table needs no key and no index. An event is deleted
/// as it is taken, so one that commits late is simply there for the next pass. The workers share
/// the table in stripes of pages, and so do not wait for each other's locks.
class EventPass {
 public:
  /// `table` is quoted for SQL.
  EventPass(postgres::Connection& postgres, const std::string& table, int worker, int workers);

  /// What follows FROM in a SELECT or a DELETE of the next batch. Nothing at the end of the table.
  std::optional<std::string> next_batch(std::int64_t batch_size);

 private:
  struct Stripe {
    std::string table;
    /// Tuple ids: the last one that was taken, and the first of the next stripe.
    std::string after;
    std::string end;
  };

  postgres::Connection& postgres_;
  /// The last one is next.
  std::vector<Stripe> stripes_;
};

/// Throws Error, with the remedy, unless the table is marked as one of events, and deleting a row
/// of it does that and nothing else.
void require_event_table(postgres::Connection& postgres, const std::string& table);

/// ` WHERE ...` for the events that are to be sent, or nothing if all are.
std::string unsent_condition(postgres::Connection& postgres, const std::string& table);
/// It stops counting at `most`.
std::int64_t count_events(postgres::Connection& postgres, const std::string& table,
                          std::optional<std::int64_t> most);

}  // namespace interlock::clickhouse
