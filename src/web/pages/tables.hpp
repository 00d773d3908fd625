#pragma once

// The tables that more than one page shows.

#include <cstddef>
#include <string>
#include <vector>

#include "admin/fleet.hpp"
#include "support/spelling.hpp"
#include "web/visit.hpp"

namespace interlock::web {

/// Past this many rows, a table says how many more there are.
inline constexpr std::size_t most_rows = 200;

/// As `rows_of`, with `more` for those that were left out.
Data cut_rows(const List& rows, std::size_t all);

/// For views/queue_table.html.
Data queue_table(const std::vector<admin::QueueSummary>& queues, const Samples& samples,
                 std::size_t most);

/// For views/class_table.html: the classes that have run in the last hour or are held back, and
/// any `others`, if their name holds `text`. The busiest come first.
Data class_table(Dashboard& dashboard, Names others, const std::string& text, std::size_t most);

/// For views/audit_table.html.
Data audit_row(const store::AuditEntry& entry);

/// What a control does to its target, as a `word` and a `tone`.
Fields badge_for(admin::Control::Kind kind);

}  // namespace interlock::web
