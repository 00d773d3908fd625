// The server's log and metrics, read as a collector would. Keeping the log would take gigabytes.

#include <algorithm>
#include <cstdio>

#include "soak/load/load.hpp"
#include "support/text.hpp"

namespace interlock::soak {
namespace {

void for_each_line(std::string_view text, const auto& visit) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    visit(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

/// The text between `opening` and the next quote.
std::string_view after(std::string_view line, std::string_view opening) {
  const std::size_t start = line.find(opening);
  if (start == std::string_view::npos) return {};
  line.remove_prefix(start + opening.size());
  return line.substr(0, line.find('"'));
}

void note_ending(std::string_view line, std::string_view status, const Self& self) {
  if (status == "fail") status = after(line, R"("job_outcome":")");
  Totals& totals = self.mailbox().logged;
  ++(status == "deduplicated" ? totals.deduplicated : totals.endings);
  if (status == "dead") ++totals.dead;
  if (status == "discarded") ++totals.discarded;
  if (status == "dropped") ++totals.dropped;

  const std::string_view message = after(line, " JID-");
  const std::optional<JobId> id = id_in(message.substr(0, message.find(':')));
  const auto* name = std::ranges::find(exit_names, status);
  if (!id || name == exit_names.end()) return;
  std::atomic_ref{self.journal.pushes[*id].logged_exits} |=
      Push::bit(static_cast<Exit>(name - exit_names.begin()));
}

}  // namespace

void read_log(std::string_view lines, const Self& self) {
  for_each_line(lines, [&](std::string_view line) {
    const std::string_view status = after(line, R"("job_status":")");
    if (status == "start" || status == "concurrency_limit") return;
    if (!status.empty()) note_ending(line, status, self);
    if (status.empty() || (status == "fail" && line.find("Planned") == std::string_view::npos)) {
      std::printf("%.*s\n", static_cast<int>(line.size()), line.data());
      std::fflush(stdout);
    }
  });
}

Totals totals_in_metrics(std::string_view exposition) {
  const auto sum = [&](std::string_view prefix) {
    double total = 0;
    for_each_line(exposition, [&](std::string_view line) {
      if (!line.starts_with(prefix)) return;
      total += parse_number<double>(line.substr(line.rfind(' ') + 1)).value();
    });
    return static_cast<std::int64_t>(total);
  };
  return {.endings =
              sum("sidekiq_jobs_completion_seconds_count") + sum("interlock_jobs_postponed_total"),
          .dead = sum("sidekiq_jobs_dead_total"),
          .discarded = sum(R"(interlock_jobs_removed_total{reason="discarded")"),
          .dropped = sum(R"(interlock_jobs_removed_total{reason="dropped")"),
          .deduplicated = sum(R"(interlock_jobs_removed_total{reason="deduplicated")")};
}

}  // namespace interlock::soak
