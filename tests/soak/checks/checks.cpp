#include "soak/checks/checks.hpp"

namespace interlock::soak {

void Verdict::fail(std::string what) {
  constexpr std::int64_t most_examples = 5;
  if (++violations <= most_examples) examples.push_back(std::move(what));
}

std::vector<Verdict> check_everything(const Evidence& evidence) {
  const History history{evidence};
  return {check_nothing_lost(history),   check_one_place(history),     check_repeats(history),
          check_exits_logged(history),   check_exits_counted(history), check_bytes(history),
          check_leases(history),         check_writers(history),       check_rows(history),
          check_claims(evidence.claims), check_schedule(history),      check_deduplication(history),
          check_limit(history),          check_cron(history),          check_leftovers(history),
          check_footprint(history)};
}

}  // namespace interlock::soak
