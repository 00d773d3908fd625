#include <algorithm>
#include <array>
#include <list>

#include <fmt/format.h>
#include <unistd.h>

#include "cli/checks.hpp"
#include "cli/checks_cron.hpp"
#include "cli/commands/commands.hpp"
#include "cli/detached.hpp"
#include "cli/terminal.hpp"
#include "support/host.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;
using Level = Finding::Level;

/// The checks of one service. Each runs on its own thread, so that one that hangs holds up no
/// other.
struct RunningCheck {
  RunningCheck(std::string its_subject, const std::function<void(Findings&)>& check)
      : subject{std::move(its_subject)}, ended{start_detached([this, check] {
          findings.attempt(subject, "Correct that, and check again.", [&] { check(findings); });
        })} {}

  std::string subject;
  Findings findings;
  std::shared_future<void> ended;
};

void check_jobs_and_leases(Findings& findings, Session& session) {
  const auto find_redis = [&] { session.redis_url(); };
  if (!findings.attempt("connection", "Set REDIS_URL, such as redis://localhost:6379.",
                        find_redis) ||
      !check_redis(findings, {session.redis_url(), true, session.server_options().leases.prefix})) {
    return;
  }
  check_fleet(findings, session);
  check_cron(findings, session);
  check_leases(findings, session);
}

std::list<RunningCheck> start_checks(Session& session) {
  std::list<RunningCheck> all;
  all.emplace_back("redis", [&](Findings& findings) { check_jobs_and_leases(findings, session); });
  if (const LeaseOptions& leases = session.server_options().leases; !leases.new_redis_url.empty()) {
    all.emplace_back("lease redis", [&](Findings& findings) {
      check_redis(findings, {leases.new_redis_url, false, leases.prefix});
    });
  }
  for (const Extension& extension : session.extensions()) {
    if (!extension.checks) continue;
    all.emplace_back(extension.commands.empty() ? "extension" : extension.commands.front().name,
                     [&](Findings& findings) {
                       for (Finding& each : extension.checks(session))
                         findings.add(std::move(each));
                     });
  }
  return all;
}

const char* name_of(Level level) {
  constexpr std::array names{"ok", "warning", "failure"};
  return names.at(static_cast<std::size_t>(level));
}

std::string describe(const std::vector<Finding>& findings) {
  constexpr std::array colours{"\x1b[32m", "\x1b[33m", "\x1b[1;31m"};
  const auto terminal = terminal_size(STDOUT_FILENO);
  const bool is_coloured = terminal && !environment_variable("NO_COLOR");
  std::size_t subject_width = 0;
  for (const Finding& each : findings) subject_width = std::max(subject_width, each.subject.size());
  const std::size_t indent = std::string_view{"warning  "}.size() + subject_width + 2;
  const auto paragraph = [&](const std::string& text) {
    return terminal ? wrapped(printable(text), indent, terminal->columns) : printable(text);
  };

  std::string text;
  for (const Finding& each : findings) {
    text += fmt::format("{}{:7}{}  {:{}}  {}\n",
                        is_coloured ? colours.at(static_cast<std::size_t>(each.level)) : "",
                        name_of(each.level), is_coloured ? "\x1b[m" : "", printable(each.subject),
                        subject_width, paragraph(each.text));
    if (each.remedy.empty()) continue;
    text += fmt::format("{:>{}}{}\n", "fix: ", indent, paragraph(each.remedy));
  }
  return text;
}

/// Returns the exit code.
int report(const Session& session, const std::vector<Finding>& findings) {
  const std::int64_t failures = std::ranges::count(findings, Level::failure, &Finding::level);
  const std::int64_t warnings = std::ranges::count(findings, Level::warning, &Finding::level);
  std::vector<Record> records;
  records.reserve(findings.size());
  for (const Finding& each : findings) {
    records.push_back({{"level", name_of(each.level)},
                       {"subject", each.subject},
                       {"text", each.text},
                       {"remedy", each.remedy.empty() ? Value{} : Value{each.remedy}}});
  }
  session.answer(Record{{"failures", failures}, {"warnings", warnings}, {"findings", records}},
                 fmt::format("{}\n{} and {}.", describe(findings), count_of(failures, "failure"),
                             count_of(warnings, "warning")));
  return failures > 0 || (warnings > 0 && session.has("--strict")) ? 1 : 0;
}

int doctor(Invocation& invocation) {
  auto& session = dynamic_cast<Session&>(invocation);
  const Duration patience = session.duration("--timeout").value_or(20s);
  const SteadyTime deadline = steady_now() + patience;
  std::list<RunningCheck> checks = start_checks(session);
  std::vector<Finding> findings;
  bool all_ended = true;
  for (RunningCheck& each : checks) {
    const Progress progress = session.progress("checking " + each.subject);
    if (each.ended.wait_until(deadline) != std::future_status::ready) {
      all_ended = false;
      each.findings.fail(each.subject, "its checks did not end within " + format_duration(patience),
                         "See whether the service has stalled, or raise --timeout.");
    }
    std::ranges::move(each.findings.all(), std::back_inserter(findings));
  }
  const int code = report(session, findings);
  if (!all_ended) exit_at_once(code);
  return code;
}

}  // namespace

std::vector<Command> doctor_commands() {
  return {{"doctor",
           "Check the set-up, and say how to mend it; exit 1 if a check fails",
           {{"--strict", "Exit 1 for a warning too"},
            {"--timeout DURATION", "Give up on a service after this long (default: 20s)"}},
           {"doctor", "doctor --strict --json"},
           doctor}};
}

}  // namespace interlock::cli
