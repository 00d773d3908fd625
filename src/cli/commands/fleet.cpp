// stats, queues and processes.

#include "admin/fleet.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

void stats(Session& session) {
  const admin::Stats stats = admin::read_stats(session.store());
  session.print_record({{"processed", stats.processed},
                        {"failed", stats.failed},
                        {"duplicates", stats.duplicates},
                        {"enqueued", stats.enqueued},
                        {"busy", stats.busy},
                        {"scheduled", stats.scheduled},
                        {"retries", stats.retries},
                        {"parked", stats.parked},
                        {"dead", stats.dead},
                        {"processes", stats.processes}});
}

void queues(Session& session) {
  std::vector<Record> rows;
  for (const admin::QueueSummary& queue : admin::summarize_queues(session.store())) {
    rows.push_back({{"name", queue.state.name},
                    {"size", queue.state.size},
                    {"latency_s", queue.state.latency},
                    {"parked", queue.parked},
                    {"paused", Value{queue.paused}.shown_as(queue.paused ? "yes" : "no")},
                    {"servers", queue.servers},
                    {"ruby_processes", queue.ruby_processes}});
  }
  session.print_table(rows, "There are no queues yet.");
}

void processes(Session& session) {
  std::vector<Record> rows;
  for (const admin::FleetMember& member : admin::read_fleet(session.store())) {
    const store::ProcessInfo& info = member.info;
    std::vector<std::string> queues;
    queues.reserve(info.queues.size());
    for (const QueueOption& queue : info.queues) queues.push_back(queue.name);
    const std::int64_t rss = member.status.rss_kilobytes;
    rows.push_back({{"identity", info.identity},
                    {"kind", member.is_ruby() ? "ruby" : "interlock"},
                    {"state", member.takes_jobs() ? "running"
                              : member.alive      ? "quiet"
                                                  : "silent"},
                    {"busy", member.status.busy},
                    {"concurrency", info.concurrency},
                    {"queues", queues},
                    {"rss", Value{rss * 1024}.shown_as(fmt::format("{} MiB", rss / 1024))},
                    {"started_at", info.started_at},
                    {"tag", info.tag},
                    {"labels", info.labels}});
  }
  session.print_table(rows, "No process is running.");
}

void order(Session& session, admin::ProcessOrder order, std::string_view verb) {
  const auto identity = session.text("IDENTITY");
  if (identity.has_value() == session.has("--all"))
    throw ConfigError{"give either a process's identity or --all"};
  Names live;
  for (const admin::FleetMember& member : admin::read_fleet(session.store())) {
    if (member.alive) live.insert(member.info.identity);
  }
  if (identity && !live.contains(*identity)) {
    throw Error{fmt::format("no live process is {}{}", in_quotes(*identity),
                            did_you_mean(*identity, live))};
  }
  const std::vector<std::string> chosen =
      identity ? std::vector{*identity} : std::vector<std::string>{live.begin(), live.end()};
  const bool dry_run = session.has("--dry-run");
  const Record record{{"action", verb}, {"processes", chosen}, {"dry_run", dry_run}};
  if (chosen.empty()) return session.answer(record, "No process is running.");
  if (!dry_run) {
    if (!identity)
      session.confirm(
          fmt::format("Tell all {} live processes, Ruby's too, to {}?", chosen.size(), verb));
    for (const std::string& each : chosen)
      admin::order_process(session.store(), author_of(session), each, order);
  }
  session.answer(record, fmt::format("{} to {}: {}", dry_run ? "Would be told" : "Told", verb,
                                     Value(chosen).text()));
}

}  // namespace

std::vector<Command> fleet_commands() {
  const auto which =
      with_safeguards({{"IDENTITY", "As `processes` lists it"}, {"--all", "Every live process"}});
  const auto ordering = [](admin::ProcessOrder what, std::string_view verb) {
    return with_session([=](Session& session) { order(session, what, verb); });
  };
  return {
      {"stats", "Count the jobs in each state", {}, {"stats --json"}, with_session(stats)},
      {"queues",
       "List the queues, with their depth and latency",
       {},
       {"queues"},
       with_session(queues)},
      {"processes",
       "List, quiet or stop the servers and Ruby's processes",
       {},
       {"processes"},
       with_session(processes)},
      {"processes quiet",
       "Make a process take no more jobs",
       which,
       {"processes quiet --all --yes"},
       ordering(admin::ProcessOrder::quiet, "quiet")},
      {"processes stop",
       "Shut a process down gracefully",
       which,
       {"processes stop web-1:4242:0f3a9c1b77de"},
       ordering(admin::ProcessOrder::stop, "stop")},
  };
}

}  // namespace interlock::cli
