#include <algorithm>
#include <array>
#include <csignal>
#include <limits>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <interlock/leases.hpp>

#include "admin/records.hpp"
#include "cli/commands/commands.hpp"
#include "cli/signals.hpp"
#include "support/child_process.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration default_ttl = 1min;

Leases leases_for(Invocation& call) {
  return Leases{call.redis_url(), call.server_options().leases};
}

Lease obtain_or_throw(Invocation& call) {
  const std::string key = *call.text("KEY");
  const Duration ttl = call.duration("--ttl").value_or(default_ttl);
  const SteadyTime give_up = steady_now() + call.duration("--wait").value_or(0s);
  const Progress progress = call.progress("waiting for the lease " + key);
  std::stop_source enough;
  const auto pause = [&](int /*attempt*/) {
    const Duration left = give_up - steady_now();
    if (left <= 0s) enough.request_stop();
    return std::min(left, from_seconds(0.1 * random_fraction()));
  };
  std::optional<Lease> lease = leases_for(call).obtain(
      key, ttl, {std::numeric_limits<int>::max(), pause, enough.get_token()});
  if (!lease) throw Error{fmt::format("the lease {} is held", in_quotes(key))};
  return std::move(*lease);
}

int obtain(Invocation& call) {
  const Lease lease = obtain_or_throw(call);
  call.answer(Record{{"key", lease.key()},
                     {"uuid", lease.uuid()},
                     {"fencing_token", lease.fencing_token()},
                     {"ttl_s", lease.ttl()}},
              lease.uuid());
  return 0;
}

int report(const Invocation& call, bool done, const std::string& what) {
  const std::string key = *call.text("KEY");
  if (!done) throw Error{fmt::format("the lease {} is not held with that UUID", in_quotes(key))};
  call.answer(Record{{"key", key}, {"status", what}}, what);
  return 0;
}

int renew(Invocation& call) {
  const auto ttl = call.duration("--ttl");
  return report(call, leases_for(call).renew(*call.text("KEY"), *call.text("UUID"), ttl),
                "renewed");
}

int cancel(Invocation& call) {
  return report(call, leases_for(call).cancel(*call.text("KEY"), *call.text("UUID")), "cancelled");
}

int list(Invocation& call) {
  call.print_table(admin::lease_rows(leases_for(call)), "No lease is held.");
  return 0;
}

/// The command gets until the deadline to end. If that has passed, it gets only a moment.
void end_command(ChildProcess& command, SteadyTime deadline) {
  command.signal(SIGTERM);
  if (!command.wait_until(deadline > steady_now() ? deadline : steady_now() + 250ms)) {
    command.signal(SIGKILL);
  }
}

int run(Invocation& call) {
  ChildOptions options{.argv = call.values("COMMAND...")};
  if (options.argv.empty()) {
    throw ConfigError{"the command is missing, as in `lease run backup -- pg_dump app`"};
  }
  // Outside the terminal's process group, reading from it would suspend the command for good.
  const FileDescriptor nothing{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
  if (::isatty(STDIN_FILENO) != 0) options.input = nothing.get();

  const LeaseGuard guard{obtain_or_throw(call)};
  options.environment = {{"INTERLOCK_LEASE_KEY", guard.key()},
                         {"INTERLOCK_LEASE_UUID", guard.uuid()},
                         {"INTERLOCK_LEASE_TOKEN", std::to_string(guard.fencing_token())}};
  // Declared after the guard, so whatever the command left running ends before the lease does.
  ChildProcess command{options};
  const SignalWatcher signals{{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP}, [&](int signal) {
                                // Suspended, this process would stop renewing but not the command.
                                if (signal != SIGTSTP) command.signal(signal);
                              }};
  const Wakeup loss;
  const std::stop_callback on_loss{guard.stop_token(), [&] { loss.notify(); }};
  std::array<pollfd, 2> events{
      {{command.exit_descriptor(), POLLIN, 0}, {loss.descriptor(), POLLIN, 0}}};
  poll_until(events, SteadyTime::max());

  if (guard.lost()) {
    end_command(command, guard.deadline());
    throw Error{
        fmt::format("the lease {} was lost, so the command was stopped", in_quotes(guard.key()))};
  }
  const ExitStatus status = command.wait();
  return status.code.value_or(128 + status.signal);
}

}  // namespace

std::vector<Command> lease_commands() {
  const Parameter key{"KEY", "The lease's name", Parameter::Kind::required};
  const Parameter uuid{"UUID", "As `lease obtain` printed it", Parameter::Kind::required};
  const Parameter wait{"--wait DURATION", "Keep trying for this long while it is held"};
  return {
      {"lease", "Exclusive leases, and moving them to another Redis"},
      {"lease obtain",
       "Take a lease and print its UUID; exit 1 if it is held",
       {key, {"--ttl DURATION", "How long it lasts (default: 1m)"}, wait},
       {"lease obtain deploy --ttl 10m"},
       obtain},
      {"lease renew",
       "Make a lease last longer; exit 1 if it is lost",
       {key, uuid, {"--ttl DURATION", "How long from now (default: as when it was obtained)"}},
       {"lease renew deploy \"$uuid\""},
       renew},
      {"lease cancel",
       "Release a lease; exit 1 if it is lost",
       {key, uuid},
       {"lease cancel deploy \"$uuid\""},
       cancel},
      {"lease list", "List the leases that are held", {}, {"lease list --json"}, list},
      {"lease run",
       "Run a command under a lease, and stop it if the lease is lost",
       {key,
        {"--ttl DURATION", "How long the lease outlives a crash (default: 1m)"},
        wait,
        {"COMMAND...", "The program and its arguments", Parameter::Kind::rest}},
       {"lease run backup --wait 5m -- pg_dump -f app.sql app"},
       run},
  };
}

}  // namespace interlock::cli
