#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "admin/records.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "cli/session.hpp"
#include "lease/service.hpp"
#include "store/controls.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;
using lease::Marker;
using lease::Phase;

void audit(Session& session, std::string action, std::string target) {
  store::record_change(session.store(),
                       author_of(session).entry(std::move(action), std::move(target)));
}

void show(const Session& session, lease::Service& service) {
  session.print_record(admin::lease_phase_record(service));
}

void change_phase(Session& session, lease::Service& service, Phase phase) {
  if (phase != Phase::new_store && service.old_store().marker().marker >= Marker::draining) {
    throw Error{"the retirement of the old store has begun, so leases cannot go back to it"};
  }
  if (phase != Phase::old_store && service.new_store() != nullptr) {
    // Throws if it cannot be reached, as every obtain then would.
    service.new_store()->marker();
  } else if (phase != Phase::old_store) {
    session.note("LEASE_REDIS_URL is not set here; a process without it keeps to one store");
  }
  flags::FlagStore flags{session.store().database};
  lease::set_phase(flags, phase);
  audit(session, "lease phase", std::to_string(static_cast<int>(phase)));
}

void phase(Session& session) {
  const auto number = session.integer("PHASE", 1, 3);
  lease::Service service{session.redis_url(), session.server_options().leases};
  if (number) change_phase(session, service, static_cast<Phase>(*number));
  show(session, service);
}

void retire(Session& session) {
  const Duration patience = session.duration("--wait").value_or(0s);
  lease::Service service{session.redis_url(), session.server_options().leases};
  if (service.new_store() == nullptr) {
    throw ConfigError{"there is no new store to keep the leases; set LEASE_REDIS_URL"};
  }
  if (service.protocol().is_retired()) return show(session, service);
  flags::FlagStore flags{session.store().database};
  if (lease::read_phase(flags) != Phase::new_store) {
    throw Error{"the old store can be retired only in phase 3; run `lease phase 3` first"};
  }
  session.confirm(fmt::format("Stop using {} for leases, with no way back?",
                              service.old_store().database().describe()));

  const SteadyTime give_up = steady_now() + patience;
  std::vector<std::string> left = service.protocol().retire();
  if (!left.empty()) audit(session, "lease retire", "draining");
  const Progress progress = session.progress("retiring the old store");
  while (!left.empty() && steady_now() < give_up) {
    progress.describe("waiting for " + count_of(std::ssize(left), "lease") + " in the old store");
    std::this_thread::sleep_for(std::min<Duration>(500ms, give_up - steady_now()));
    left = service.protocol().retire();
  }
  if (!left.empty()) {
    throw Error{fmt::format(
        "the old store grants no more leases, but still holds {}{}; run this again, or add --wait",
        in_quotes(left.front()),
        left.size() > 1 ? fmt::format(" and {} more", left.size() - 1) : "")};
  }
  audit(session, "lease retire", "retired");
  show(session, service);
}

}  // namespace

std::vector<Command> lease_move_commands() {
  return {
      {"lease phase",
       "Show what each store holds, or set the phase of the move",
       {{"PHASE", "Where new leases go: 1 the old store, 2 both, 3 the new one",
         Parameter::Kind::single, one_of({"1", "2", "3"})},
        reason_parameter()},
       {"lease phase", "lease phase 3"},
       with_session(phase)},
      {"lease retire",
       "Stop using the old store for good; exit 1 while it still holds leases",
       {{"--wait DURATION", "Wait this long for its last leases to end"},
        reason_parameter(),
        {"--yes", "Do not ask"}},
       {"lease retire --wait 1h --yes"},
       with_session(retire)},
  };
}

}  // namespace interlock::cli
