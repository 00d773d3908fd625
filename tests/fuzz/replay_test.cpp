// Runs each fuzz target on its seeds, whole and cut short, so that the targets stay sound.

#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "fuzz/target.hpp"

namespace interlock::fuzz {
namespace {

namespace fs = std::filesystem;

void replay(Check check, const fs::path& seed) {
  std::ostringstream contents;
  contents << std::ifstream{seed, std::ios::binary}.rdbuf();
  const std::string input = contents.str();
  for (std::size_t size = 0; size <= input.size(); ++size) {
    ASSERT_NO_THROW(check(input.substr(0, size))) << "on " << size << " bytes of " << seed;
  }
}

TEST(FuzzTargets, HoldOnTheirSeeds) {
  ASSERT_FALSE(targets().empty());
  for (const auto& [name, check] : targets()) {
    const fs::path seeds = fs::path{INTERLOCK_SOURCE_DIR} / "tests/fuzz/inputs" / name;
    ASSERT_FALSE(fs::is_empty(seeds));
    for (const fs::directory_entry& seed : fs::directory_iterator{seeds}) replay(check, seed);
  }
}

}  // namespace
}  // namespace interlock::fuzz
