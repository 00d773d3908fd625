#include <algorithm>
#include <array>
#include <cstdlib>

#include <gtest/gtest.h>

#include "lease/protocol.hpp"
#include "lease/simulation.hpp"
#include "support/text.hpp"

namespace interlock::lease {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t client_count = 3;
constexpr int operations_each = 12;
constexpr Duration ttl = 10s;

enum class Missing { nothing, marker, check_of_old, check_of_new, deadline, draining, token_floor };

struct Findings {
  int grants = 0;
  int renewals = 0;
  int retirements = 0;
  bool two_holders = false;
  bool token_went_back = false;
  bool holder_unseen = false;
};

/// Three processes contend for one key with the real protocol, each in a phase of its own choosing.
class World {
 public:
  World(unsigned seed, Missing missing, Findings& findings)
      : simulation_{seed}, missing_{missing}, findings_{findings} {
    old_store_.memory.draw(1000);
    old_store_.ignores_marker = missing == Missing::marker;
    old_store_.hides_leases = missing == Missing::check_of_old;
    new_store_.hides_leases = missing == Missing::check_of_new;
    old_store_.hides_keys = missing == Missing::draining;
    new_store_.ignores_floor = missing == Missing::token_floor;
  }

  void run() {
    std::vector<std::function<void()>> actors;
    actors.reserve(client_count + 1);
    for (Belief& belief : beliefs_) actors.emplace_back([&] { contend(belief); });
    if (simulation_.one_in(3)) actors.emplace_back([&] { retire(); });
    simulation_.run(actors);
    findings_.retirements += new_store_.memory.has_taken_over() ? 1 : 0;
  }

 private:
  /// Until when a client acts as the holder.
  using Belief = SteadyTime;

  Dependencies dependencies(bool knows_new_store) {
    return {
        .old_store = old_store_,
        .new_store = !knows_new_store ? nullptr
                     : one_server_    ? &old_store_
                                      : &new_store_,
        .phase = [this] { return static_cast<Phase>(1 + simulation_.below(3)); },
        .now =
            [this] { return missing_ == Missing::deadline ? SteadyTime{1h} : simulation_.now(); },
        .left_behind = [](Store&, const Claim&) {}};
  }

  void contend(Belief& belief) {
    Protocol protocol{dependencies(!simulation_.one_in(10))};
    std::optional<Grant> grant;
    for (int count = 0; count < operations_each; ++count) {
      try {
        operate(protocol, grant, belief);
      } catch (const Error&) {
        // ignored: as for a real caller, the belief stands
      }
      simulation_.step();
    }
  }

  void operate(Protocol& protocol, std::optional<Grant>& grant, Belief& belief) {
    const SteadyTime start = simulation_.now();
    const std::size_t choice = simulation_.below(10);
    if (choice == 0) {
      // Another key keeps the marker alive, or revives it.
      protocol.obtain("other", ttl / 2);
    } else if (choice == 1) {
      look(protocol);
    } else if (!grant) {
      grant = protocol.obtain("key", ttl);
      if (!grant) return;
      ++findings_.grants;
      believe(belief, start);
      findings_.token_went_back |= grant->token <= std::exchange(last_token_, grant->token);
    } else if (choice < 4) {
      belief = {};
      Grant ended = *std::exchange(grant, std::nullopt);
      choice == 2 ? protocol.cancel(ended) : protocol.cancel("key", ended.claim.uuid);
    } else if (choice < 7 ? protocol.renew(*grant) : protocol.renew(grant->claim)) {
      ++findings_.renewals;
      believe(belief, start);
    } else {
      belief = {};
      grant.reset();
    }
  }

  void believe(Belief& own, SteadyTime start) {
    own = start + ttl * 99 / 100;
    const auto holds = [&](Belief belief) { return simulation_.now() < belief; };
    findings_.two_holders |= std::ranges::count_if(beliefs_, holds) > 1;
  }

  void look(Protocol& protocol) {
    const auto before = beliefs_;
    if (protocol.find("key")) return;
    for (std::size_t client = 0; client < client_count; ++client) {
      findings_.holder_unseen |=
          beliefs_[client] == before[client] && simulation_.now() < before[client];
    }
  }

  void retire() {
    for (std::size_t idle = simulation_.below(60); idle > 0; --idle) simulation_.step();
    Protocol protocol{dependencies(true)};
    for (int count = 0; count < 5 && !one_server_; ++count) {
      try {
        if (protocol.retire().empty()) return;
      } catch (const Error&) {
        // ignored: an operator runs it again
      }
    }
  }

  Simulation simulation_;
  Missing missing_;
  Findings& findings_;
  bool one_server_ = simulation_.one_in(10);
  SimulatedStore old_store_{simulation_};
  SimulatedStore new_store_{simulation_};
  std::array<Belief, client_count> beliefs_{};
  std::int64_t last_token_ = 0;
};

unsigned seed_count() {
  const char* wanted = std::getenv("INTERLOCK_LEASE_SEEDS");
  return parse_number<unsigned>(wanted != nullptr ? wanted : "").value_or(2000);
}

/// Whether some seed leads to that finding.
bool finds(Missing missing, bool Findings::* flaw) {
  Findings findings;
  for (unsigned seed = 0; seed < seed_count() && !(findings.*flaw); ++seed) {
    World{seed, missing, findings}.run();
  }
  return findings.*flaw;
}

TEST(LeaseExploration, FindsNoSecondHolder) {
  Findings findings;
  for (unsigned seed = 0; seed < seed_count(); ++seed) {
    World{seed, Missing::nothing, findings}.run();
    ASSERT_FALSE(findings.two_holders) << "seed " << seed;
    ASSERT_FALSE(findings.token_went_back) << "seed " << seed;
    ASSERT_FALSE(findings.holder_unseen) << "seed " << seed;
  }
  EXPECT_GT(findings.grants, seed_count());
  EXPECT_GT(findings.renewals, seed_count());
  EXPECT_GT(findings.retirements, seed_count() / 20);
}

TEST(LeaseExploration, FindsTheFlawWhenAProtectionIsTakenOut) {
  EXPECT_TRUE(finds(Missing::marker, &Findings::two_holders));
  EXPECT_TRUE(finds(Missing::check_of_old, &Findings::two_holders));
  EXPECT_TRUE(finds(Missing::check_of_new, &Findings::two_holders));
  EXPECT_TRUE(finds(Missing::check_of_new, &Findings::holder_unseen));
  EXPECT_TRUE(finds(Missing::deadline, &Findings::two_holders));
  EXPECT_TRUE(finds(Missing::draining, &Findings::two_holders));
  EXPECT_TRUE(finds(Missing::token_floor, &Findings::token_went_back));
}

}  // namespace
}  // namespace interlock::lease
