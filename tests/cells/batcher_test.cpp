#include "cells/batcher.hpp"

#include <array>

#include <gmock/gmock.h>

#include "cells/fleet.hpp"

namespace interlock::cells {
namespace {

using test::Lines;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;

constexpr int redirects = 3;
constexpr int redirect_source = 7;

class Batches : public test::Fleet {
 protected:
  Batches() {
    one.database.script("INSERT INTO redirect_routes VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c')");
    one.topology->hook = [this](const std::string& moment) { begins += moment == "begin" ? 1 : 0; };
  }

  std::future<Converged> submit(const std::string& value, const DirtyValue& dirty = {}) {
    return batcher.submit({{{redirects, value}, dirty}});
  }
  static DirtyValue once_in_row(std::int64_t id) {
    return {.former_holders = {{redirect_source, integer_key(id)}}};
  }

  test::TestCell& one = site(1);
  Batcher batcher{state_of(one.cell)};
  int begins = 0;
};

TEST_F(Batches, WaitingJobsShareALeaseAndOneThatComesLateGetsItsOwn) {
  auto first = submit("a");
  auto second = submit("b");
  std::future<Converged> late;
  one.topology->hook = [&](const std::string& moment) {
    if (moment == "begin" && ++begins == 1) late = submit("c");
  };
  EXPECT_TRUE(second.get().settled);
  EXPECT_TRUE(first.get().settled);
  EXPECT_EQ(begins, 1);
  EXPECT_EQ(claims(), (Lines{"3|a", "3|b"}));
  late.get();
  EXPECT_EQ(claims(), (Lines{"3|a", "3|b", "3|c"}));
}

TEST_F(Batches, AFullBatchTakesNoMore) {
  DirtyValues many;
  for (int n = 0; n < 2000; ++n) many.try_emplace({redirects, std::to_string(n)});
  auto full = batcher.submit(many);
  auto next = submit("a");
  full.get();
  EXPECT_THAT(claims(), IsEmpty());
  next.get();
  EXPECT_EQ(claims(), Lines{"3|a"});
}

TEST_F(Batches, TheFormerHoldersOfEveryJobCount) {
  submit("b").get();
  one.database.script("DELETE FROM redirect_routes");
  std::array jobs{submit("b", once_in_row(1)), submit("b", once_in_row(2)), submit("b")};
  for (auto& job : jobs) job.get();
  EXPECT_THAT(claims(), IsEmpty());
}

TEST_F(Batches, AJobHearsOnlyOfItsOwnConflictsAndFaults) {
  site(2).forge.create_group("a");
  auto conflicting = submit("a");
  auto clean = submit("b");
  EXPECT_THAT(clean.get().conflicts, IsEmpty());
  EXPECT_THAT(conflicting.get().conflicts, ElementsAre(Key(Bucket{redirects, "a"})));

  auto faulty = submit(std::string{"nul\0", 4});
  auto sound = submit("c");
  EXPECT_THROW(faulty.get(), Error);
  EXPECT_TRUE(sound.get().settled);
  EXPECT_EQ(claims(), (Lines{"1|a", "3|b", "3|c"}));
}

}  // namespace
}  // namespace interlock::cells
