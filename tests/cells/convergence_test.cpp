// Random work on two cells, under every fault at once. Neither cell ever reconciles.

#include <algorithm>
#include <future>
#include <list>
#include <mutex>
#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "cells/fleet.hpp"
#include "cells/reconciliation.hpp"

namespace interlock::cells {
namespace {

using test::Lines;
using test::TestCell;

/// The jobs of one cell. Any of them may run next, and one that is done may run again.
class Backlog {
 public:
  void add(const std::vector<std::string>& jobs) {
    const std::lock_guard lock{mutex_};
    for (const std::string& job : jobs) {
      all_.push_back(job);
      undone_.insert(all_.size() - 1);
    }
  }

  void run_any(const TestCell& site, std::mt19937& random) {
    std::unique_lock lock{mutex_};
    if (all_.empty()) return;
    const bool replays = undone_.empty() || random() % 4 == 0;
    const std::size_t index =
        replays ? random() % all_.size() : *std::next(undone_.begin(), random() % undone_.size());
    const std::string job = all_[index];
    lock.unlock();
    const bool done = site.run(job);
    lock.lock();
    if (done) undone_.erase(index);
  }

  void finish(const TestCell& site) {
    for (const std::size_t index : undone_) EXPECT_TRUE(site.run(all_[index]));
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> all_;
  std::set<std::size_t> undone_;
};

/// One process of a cell, whose choices and faults follow from its seed.
class Actor {
 public:
  Actor(const CellOptions& options, Backlog& backlog, unsigned seed)
      : site_{options}, backlog_{backlog}, random_{seed} {
    site_.topology->hook = [this](const std::string&) { maybe_fail(); };
  }

  /// Returns how many saves succeeded.
  int act(int steps) {
    int saved = 0;
    for (int step = 0; step < steps; ++step) {
      try {
        const auto choice = random_() % 20;
        if (choice < 11) {
          save();
          ++saved;
        } else if (choice < 19) {
          backlog_.add(site_.take_jobs());
          backlog_.run_any(site_, random_);
        } else {
          site_.recover_leases();
        }
      } catch (const Error&) {
        // ignored: a refused save changes nothing, and a failed job stays undone.
      } catch (const test::Killed&) {
        site_.database = postgres::Connection{site_.options.database_url};
        dead_ = false;
      }
    }
    return saved;
  }

 private:
  /// The dead make no further calls, not even to roll back.
  void maybe_fail() {
    const auto fate = random_() % 40;
    dead_ = dead_ || fate == 0;
    if (dead_) throw test::Killed{};
    if (fate < 3) throw Unreachable{"the request or its reply was lost"};
  }

  std::string any_name() {
    return fmt::format("{}{}", random_() % 4 == 0 ? 'G' : 'g', random_() % 30);
  }

  std::string any_group(const std::string& condition) {
    const auto paths =
        test::rows(site_.database, "SELECT path FROM routes WHERE " + condition + " ORDER BY id");
    return paths.empty() ? any_name() : paths[random_() % paths.size()];
  }

  void save() {
    const std::string group = any_group("length(path) < 100");
    const std::string name = any_name();
    switch (random_() % 8) {
      case 0:
        return site_.forge.create_group(name);
      case 1:
        return site_.forge.create_group(group + '/' + name);
      case 2:
      case 3:
        return site_.forge.move_group(group, name);
      case 4:
        return site_.forge.move_group(group, any_group("length(path) < 20") + '/' + name);
      case 5:
        site_.forge.schedule_deletion(group);
        return;
      case 6:
        site_.forge.restore(any_group("path ~ 'scheduled-\\d+$'"));
        return;
      default:
        return shuffle_redirects(name);
    }
  }

  /// Bulk SQL takes no heed of the other cell, so this makes conflicts and frees names.
  void shuffle_redirects(const std::string& name) {
    Transaction save{site_.cell, site_.database};
    save.delete_all("RedirectRoute", "id % 3 = $1", random_() % 3);
    save.insert_all(
        "RedirectRoute",
        "INSERT INTO redirect_routes (namespace_id, path) VALUES (1, $1) ON CONFLICT DO NOTHING",
        name);
    save.commit();
  }

  TestCell site_;
  Backlog& backlog_;
  std::mt19937 random_;
  bool dead_ = false;
};

class Convergence : public test::Fleet, public ::testing::WithParamInterface<unsigned> {};

TEST_P(Convergence, ClaimsEndEqualToTheCommittedRows) {
  std::map<std::int64_t, Backlog> backlogs;
  // Each one installs the schema, which must not meet the others' transactions.
  std::list<Actor> actors;
  for (const int id : {1, 2, 1, 2}) {
    actors.emplace_back(site(id).options, backlogs[id],
                        (GetParam() * 10) + static_cast<unsigned>(actors.size()));
  }
  std::vector<std::future<int>> saves;
  saves.reserve(actors.size());
  for (Actor& actor : actors)
    saves.push_back(std::async(std::launch::async, &Actor::act, &actor, 200));
  for (auto& saved : saves) EXPECT_GT(saved.get(), 15);
  actors.clear();

  for (auto& [id, backlog] : backlogs) {
    backlog.add(site(id).take_jobs());
    backlog.finish(site(id));
    site(id).recover_leases();
  }
  for (const int id : {1, 2}) retry_conflicts(state_of(site(id).cell));

  for (const int id : {1, 2}) {
    const auto expected = test::rows(site(id).database, R"(
        SELECT * FROM (SELECT 1, lower(path), namespace_id, int8send(id) FROM routes WHERE path !~ '/'
          UNION ALL SELECT 3, lower(path), namespace_id, int8send(id) FROM redirect_routes) AS r (t, v)
        WHERE (t, v) NOT IN (SELECT bucket_type, bucket_value COLLATE "C" FROM interlock_claim_conflicts))");
    EXPECT_THAT(
        lines(fmt::format("SELECT bucket_type, bucket_value, subject_id, source_id FROM claims "
                          "WHERE cell_id = {}",
                          id)),
        ::testing::UnorderedElementsAreArray(expected));
    const Lines others =
        lines(fmt::format("SELECT bucket_value FROM claims WHERE cell_id <> {}", id));
    EXPECT_THAT(test::rows(site(id).database,
                           "SELECT DISTINCT bucket_value FROM interlock_claim_conflicts"),
                ::testing::IsSubsetOf(others));
  }
  EXPECT_EQ(lines("SELECT bucket_value FROM claims GROUP BY 1 HAVING count(DISTINCT cell_id) > 1"),
            Lines{});
  EXPECT_EQ(lines("TABLE claim_leases"), Lines{});
}

INSTANTIATE_TEST_SUITE_P(Seeds, Convergence, ::testing::Values(1, 2, 3));

}  // namespace
}  // namespace interlock::cells
