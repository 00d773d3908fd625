// Runs a load through faults, and reports on every check. docs/soak.md has the method.

#include <algorithm>
#include <future>

#include <fmt/format.h>

#include "soak/checks/checks.hpp"
#include "soak/rig/options.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using Target = FaultTraits::Target;

/// Deals each of its faults once before it deals any again.
class Deck {
 public:
  Deck(std::vector<FaultKind> kinds, Target target) : kinds_{std::move(kinds)} {
    std::erase_if(kinds_, [&](FaultKind kind) { return traits_of(kind).target != target; });
  }

  std::int64_t size() const { return std::ssize(kinds_); }

  FaultKind deal(Random& random) {
    if (dealt_ % kinds_.size() == 0) std::ranges::shuffle(kinds_, random);
    return kinds_[dealt_++ % kinds_.size()];
  }

 private:
  std::vector<FaultKind> kinds_;
  std::size_t dealt_ = 0;
};

std::vector<FaultKind> chosen_faults(const Plan& plan, const std::vector<FaultKind>& possible) {
  for (const FaultKind kind : plan.only) {
    if (std::ranges::find(possible, kind) != possible.end()) continue;
    throw ConfigError{fmt::format("this topology has no {}", traits_of(kind).name)};
  }
  return plan.only.empty() ? possible : plan.only;
}

/// Each round has a fault on a server and one on a service, at about the same time.
void torment(Rig& rig, const Plan& plan) {
  const SteadyTime start = steady_now();
  const std::vector<FaultKind> kinds = chosen_faults(plan, rig.possible_faults());
  std::vector decks{Deck{kinds, Target::server}, Deck{kinds, Target::service}};
  std::erase_if(decks, [](const Deck& deck) { return deck.size() == 0; });
  const std::int64_t rounds = plan.faults
                                  ? (*plan.faults + std::ssize(decks) - 1) / std::ssize(decks)
                                  : std::max(decks.front().size(), decks.back().size());
  Random random{plan.seed};
  for (std::int64_t round = 1; round <= rounds; ++round) {
    std::vector<std::future<Fault>> under_way;
    std::vector<std::string_view> names;
    for (Deck& deck : decks) {
      const FaultKind kind = deck.deal(random);
      names.push_back(traits_of(kind).name);
      under_way.push_back(
          std::async(std::launch::async, &Rig::inflict, &rig, kind, Random{random()}));
    }
    fmt::print(stderr, "{:7.1f}s {:9} jobs  {}\n", to_seconds(steady_now() - start),
               rig.accepted_jobs(), fmt::join(names, " and "));
    std::vector<Fault> faults;
    faults.reserve(under_way.size());
    for (std::future<Fault>& fault : under_way) faults.push_back(fault.get());
    rig.await_recovery(faults);
    if (round % 3 == 0) rig.take_census();
    // Without a calm, one fault's excuses would run on into the next one's.
    std::this_thread::sleep_for(2 * settling_time);
  }
  while (rig.accepted_jobs() < plan.jobs) {
    rig.await_recovery({});
    std::this_thread::sleep_for(100ms);
  }
}

void report_faults(const Evidence& evidence) {
  fmt::print("\n{:<22}{:>6}  {}\n", "Fault", "Count", "Slowest recovery");
  std::map<FaultKind, std::vector<Duration>> recoveries;
  for (const Fault& fault : evidence.faults) {
    recoveries[fault.kind].push_back(fault.recovered - fault.during.end);
  }
  for (const auto& [kind, times] : recoveries) {
    fmt::print("{:<22}{:>6}  {:.1f}s\n", traits_of(kind).name, times.size(),
               to_seconds(std::ranges::max(times)));
  }
}

void report_checks(const std::vector<Verdict>& verdicts) {
  fmt::print("\n");
  for (const Verdict& verdict : verdicts) {
    fmt::print("{:<7}{}: {} {}, {} violations\n", verdict.passed() ? "ok" : "FAILED", verdict.claim,
               verdict.examined, verdict.unit, verdict.violations);
    for (const auto& [why, count] : verdict.allowed)
      fmt::print("{:9}allowed {}: {}\n", "", count, why);
    for (const std::string& example : verdict.examples) fmt::print("{:9}{}\n", "", example);
  }
}

/// What the times in a violation are to be held against.
void report_timeline(const Evidence& evidence) {
  const History history{evidence};
  fmt::print("\n");
  for (const Fault& fault : evidence.faults) {
    fmt::print("{} {}{}, recovered {:.3f}s later\n", history.describe(fault.during),
               traits_of(fault.kind).name,
               fault.process ? fmt::format(" of server {}", *fault.process) : "",
               to_seconds(fault.recovered - fault.during.end));
  }
}

bool soak(Plan plan) {
  const test::Folder temporary;
  if (plan.folder.empty()) plan.folder = temporary.path();
  const SteadyTime start = steady_now();
  Rig rig{plan};
  torment(rig, plan);
  const Evidence& evidence = rig.finish();

  fmt::print("Seed {}: {} confirmed jobs in {}, {}\n", plan.seed, rig.accepted_jobs(),
             format_duration(steady_now() - start), rig.summary());
  const std::vector<Verdict> verdicts = check_everything(evidence);
  const bool passed = std::ranges::all_of(verdicts, &Verdict::passed);
  report_faults(evidence);
  report_checks(verdicts);
  if (!passed) report_timeline(evidence);
  return passed;
}

}  // namespace
}  // namespace interlock::soak

int main(int argc, char** argv) {
  using namespace interlock;
  try {
    const std::optional<soak::Plan> plan = soak::read_options(argc, argv);
    return !plan || soak::soak(*plan) ? 0 : 1;
  } catch (const ConfigError& cause) {
    fmt::print(stderr, "{}\n", cause.what());
    return 2;
  } catch (const std::exception& cause) {
    fmt::print(stderr, "FAILED: {}\n", cause.what());
    return 1;
  }
}
