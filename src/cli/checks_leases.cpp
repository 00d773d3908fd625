// Whether this configuration fits the phase that the leases are in.

#include <fmt/format.h>

#include "cli/checks.hpp"
#include "lease/service.hpp"

namespace interlock::cli {
namespace {

using lease::Marker;
using lease::Phase;

void check_phase(Findings& findings, Session& session) {
  constexpr const char* set_url =
      "Set LEASE_REDIS_URL to the new store, here and for every process.";
  lease::Service service{session.redis_url(), session.server_options().leases};
  if (service.protocol().is_retired()) {
    return findings.ok("leases", "the old store is retired, and leases are in the new one");
  }
  flags::FlagStore flags{service.old_store().database()};
  const Phase phase = lease::read_phase(flags);
  const Marker marker = service.old_store().marker().marker;
  const std::string in_phase = fmt::format("the move is in phase {}", static_cast<int>(phase));

  if (service.new_store() == nullptr) {
    if (phase == Phase::new_store || marker != Marker::none) {
      findings.fail("leases", in_phase + ", and leases may be in a store that is not named here",
                    set_url);
    } else if (phase == Phase::both_stores) {
      findings.warn("leases", in_phase + ", and this configuration will fail in phase 3", set_url);
    } else {
      findings.ok("leases", "they have one store");
    }
  } else if (marker >= Marker::draining) {
    findings.warn("leases", "the retirement of the old store has begun and is not finished",
                  fmt::format("Run `{} lease retire --wait 1h`.", session.program()));
  } else if (phase != Phase::new_store && marker == Marker::moving) {
    findings.ok("leases", in_phase + "; keep the new store up, since leases may still be there");
  } else {
    findings.ok("leases", in_phase + ", and both stores are named here");
  }
}

}  // namespace

void check_leases(Findings& findings, Session& session) {
  findings.attempt("leases", "Mend what is reported about the two stores, and check again.",
                   [&] { check_phase(findings, session); });
}

}  // namespace interlock::cli
