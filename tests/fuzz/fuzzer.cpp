// What libFuzzer calls. One program holds every target, and INTERLOCK_FUZZ_TARGET picks one.

#include <cstdint>
#include <cstdlib>

#include "fuzz/target.hpp"

namespace {

interlock::fuzz::Check chosen_target() {
  const char* name = std::getenv("INTERLOCK_FUZZ_TARGET");
  const auto& targets = interlock::fuzz::targets();
  interlock::fuzz::require(name != nullptr && targets.contains(name),
                           "INTERLOCK_FUZZ_TARGET names a target");
  return targets.at(name);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const interlock::fuzz::Check check = chosen_target();
  check({reinterpret_cast<const char*>(data), size});
  return 0;
}
