#include "clickhouse/migrate/mutations.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/waiting.hpp"

namespace interlock::clickhouse {

using namespace std::chrono_literals;

NewMutations::NewMutations(Reader reader, const TableName& table)
    : reader_{std::move(reader)}, table_{table} {
  for (const Row& row : read()) earlier_.insert(row.text(0));
}

std::vector<Row> NewMutations::read() const {
  return reader_("concat(mutation_id, ' on ', hostName()), is_done, latest_fail_reason",
                 fmt::format("database = {} AND table = {}", quote_string(table_.database),
                             quote_string(table_.name)));
}

void NewMutations::await() const {
  try {
    poll();
  } catch (const Error& cause) {
    throw OutcomeUnknown{cause.what()};
  }
}

void NewMutations::poll() const {
  Names awaited;
  for (Duration rest = 2ms;; rest = std::min<Duration>(2 * rest, 250ms)) {
    Names unfinished;
    std::string failure;
    for (const Row& row : read()) {
      const std::string& id = row.text(0);
      awaited.erase(id);
      if (row.integer(1) != 0) continue;
      if (!earlier_.contains(id)) unfinished.insert(id);
      // An earlier one that fails holds up the later ones.
      if (failure.empty() && !row.text(2).empty()) {
        failure =
            fmt::format("the mutation {} keeps failing (see KILL MUTATION): {}", id, row.text(2));
      }
    }
    if (!awaited.empty()) throw Error{fmt::format("the mutation {} was killed", *awaited.begin())};
    if (unfinished.empty()) return;
    if (!failure.empty()) throw Error{failure};
    awaited = std::move(unfinished);
    sleep_unless_stopped({}, rest);
  }
}

}  // namespace interlock::clickhouse
