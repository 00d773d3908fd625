#pragma once

// The parts of a server under load. Each server also plays the application, so that every fault
// that hits it hits producers, lease holders and saves too.

#include <string_view>

#include <interlock/workers.hpp>

#include "soak/application.hpp"
#include "soak/records/journal.hpp"

namespace interlock::soak {

/// This process.
struct Self {
  Mailbox& mailbox() const { return journal.mailboxes.at(id); }

  Journal& journal;
  ProcessId id;
  Addresses addresses;
};

/// The seed and the id decide a job's kind and its bytes.
Kind kind_of(std::uint64_t seed, JobId id);
Job job_of(std::uint64_t seed, JobId id, Kind kind);
WorkerOptions options_of(Kind kind);

/// A worker for each kind and one for cron, which record their runs.
void add_workers(Workers& workers, const Self& self);
/// Tasks that enqueue, hold leases and write to PostgreSQL until the load ends.
void add_tasks(Workers& workers, const Self& self, const cells::Cell& cell);

/// Records the endings in lines of the log, and prints the lines that are about anything else.
void read_log(std::string_view lines, const Self& self);
Totals totals_in_metrics(std::string_view exposition);

/// From now on, the wall clock is skewed and Redis is reached as the mailbox says.
void obey(const Mailbox& mailbox);

}  // namespace interlock::soak
