// stats, queues and processes.

#include "admin/fleet.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/records.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

void stats(Session& session) {
  session.print_record(admin::stats_record(session.store()));
}

void queues(Session& session) {
  session.print_table(admin::queue_rows(session.store()), "There are no queues yet.");
}

void processes(Session& session) {
  session.print_table(admin::process_rows(session.store()), "No process is running.");
}

Names live_processes(store::Store& store) {
  Names live;
  for (const admin::FleetMember& member : admin::read_fleet(store)) {
    if (member.alive) live.insert(member.info.identity);
  }
  return live;
}

std::vector<std::string> identities(Invocation& invocation) {
  const Names live = live_processes(dynamic_cast<Session&>(invocation).store());
  return {live.begin(), live.end()};
}

void order(Session& session, admin::ProcessOrder order, std::string_view verb) {
  const auto identity = session.text("IDENTITY");
  if (identity.has_value() == session.has("--all"))
    throw ConfigError{"give either a process's identity or --all"};
  const Names live = live_processes(session.store());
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
      with_safeguards({{"IDENTITY", "As `processes` lists it", Parameter::Kind::single, identities},
                       {"--all", "Every live process"}});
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
