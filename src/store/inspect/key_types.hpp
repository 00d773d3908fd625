#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

/// A key of ours that somebody has filled with another kind of value.
struct WrongType {
  /// Such as `holds a string, not a list`.
  std::string describe() const;

  std::string key;
  /// As Redis's TYPE names them.
  std::string found;
  std::string expected;
};

/// Looks at the keys with fixed names in these partitions, and at those of the queues that they
/// hold.
std::vector<WrongType> find_wrong_types(std::span<const Partition* const> partitions,
                                        std::span<const std::string> queues);

}  // namespace interlock::store
