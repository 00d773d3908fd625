// jobs release: for going back to Ruby.

#include "admin/release.hpp"

#include <fmt/format.h>

#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "support/spelling.hpp"

namespace interlock::cli {
namespace {

std::string describe(const admin::Stranded& jobs) {
  return fmt::format("{} and {}", count_of(jobs.parked, "parked job"),
                     count_of(jobs.orphaned, "orphaned job"));
}

void release(Session& session) {
  const bool dry_run = session.has("--dry-run");
  admin::Stranded jobs = admin::find_stranded(session.store());
  if (!dry_run && jobs.parked + jobs.orphaned > 0) {
    session.confirm(fmt::format(
        "Return {} to their queues, where Ruby runs them whatever is paused or limited?",
        describe(jobs)));
    const Progress progress = session.progress("Releasing");
    progress.set(0, jobs.parked + jobs.orphaned);
    jobs = admin::release_stranded(session.store(), author_of(session, progress));
  }

  const std::set<std::string> live = admin::live_servers(session.store());
  const std::vector<std::string> servers{live.begin(), live.end()};
  std::string text =
      fmt::format("{} {} to their queues.", dry_run ? "Would return" : "Returned", describe(jobs));
  if (!servers.empty()) {
    text += fmt::format(
        "\nThese servers keep their jobs and may park more: {}. Stop them, or if they were killed "
        "let their heartbeat run out, and release again.",
        Value(servers).text());
  }
  session.answer(Record{{"parked", jobs.parked},
                        {"orphaned", jobs.orphaned},
                        {"live_servers", servers},
                        {"dry_run", dry_run}},
                 text);
}

}  // namespace

std::vector<Command> release_commands() {
  return {{"jobs release",
           "Return all parked and orphaned jobs to their queues, so that Ruby can run them",
           with_safeguards({}),
           {"jobs release --dry-run", "jobs release --yes --reason \"back to Ruby\""},
           with_session(release)}};
}

}  // namespace interlock::cli
