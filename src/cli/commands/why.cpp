// why and audit.

#include <fmt/format.h>

#include "admin/records.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "store/clock.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

/// Enough to answer within a second.
constexpr std::int64_t quick_count = 100'000;

std::string describe(const admin::Obstacle& obstacle, Time now) {
  std::string text = "\n  " + printable(obstacle.effect);
  if (!obstacle.since) return text;
  text += fmt::format("\n    set by {} {} ago", printable(obstacle.by),
                      format_duration(now - *obstacle.since));
  if (obstacle.until)
    text += ", for another " + format_duration(std::max(*obstacle.until, now) - now);
  if (!obstacle.reason.empty()) text += ": " + printable(obstacle.reason);
  return text;
}

void why(Session& session) {
  const std::string name = *session.text("CLASS");
  check_target(session, {name});
  const Progress progress = session.progress("counting the jobs of " + name);
  const admin::Diagnosis found = admin::diagnose(
      session.store(), session, name,
      session.has("--exact") ? std::numeric_limits<std::int64_t>::max() : quick_count);

  std::string text = fmt::format(
      fmt::runtime(found.obstacles.empty() ? "Nothing holds {} back." : "{} is held back:"),
      printable(name));
  std::vector<Record> obstacles;
  const Time now = store::redis_now(session.store().home());
  for (const admin::Obstacle& each : found.obstacles) {
    text += describe(each, now);
    obstacles.push_back(admin::obstacle_record(each));
  }

  const admin::Waiting& waiting = found.waiting;
  const Record counts = admin::waiting_record(waiting);
  std::vector<std::string> phrases;
  for (const auto& [state, count] : counts) phrases.push_back(count.text() + ' ' + state);
  text += fmt::format("\nJobs{}: {}.", waiting.exact ? "" : ", at least (--exact counts them all)",
                      fmt::join(phrases, ", "));

  Record record{{"class", name},
                {"queues", std::vector<std::string>{found.queues.begin(), found.queues.end()}},
                {"obstacles", obstacles},
                {"jobs", counts},
                {"exact", waiting.exact}};
  const std::string ruby = mention_ruby(found.ruby_processes, record);
  session.answer(record, obstacles.empty() ? text : text + ruby);
}

void audit(Session& session) {
  const std::int64_t most = session.integer("--limit", 1, store::audit_length).value_or(25);
  session.print_table(admin::audit_rows(session.store(), most), "Nobody has changed anything.");
}

}  // namespace

std::vector<Command> why_commands() {
  return {{"why",
           "Say what holds a class back, and how many of its jobs wait",
           {{"CLASS", "A worker's name", Parameter::Kind::required},
            {"--exact", "Count past the first 100,000 jobs of each queue and set"}},
           {"why Reports::Export"},
           with_session(why)},
          {"audit",
           "List operators' changes, the newest first",
           {{"-n,--limit COUNT", "How many (default: 25)"}},
           {"audit -n 100"},
           with_session(audit)}};
}

}  // namespace interlock::cli
