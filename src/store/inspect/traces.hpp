#pragma once

// What a waiting job has in Redis outside its payload: a deduplication key and a cursor.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace interlock::store {

struct Traces {
  /// The value of the deduplication key, if the job holds it, and how long that has to live.
  std::string key_value{};
  std::int64_t key_milliseconds = 0;
  /// The fields of the hash that has its cursor.
  std::map<std::string, std::string> cursor{};
};

/// For at most a page of jobs: the traces of those that have any, by position.
std::map<std::size_t, Traces> read_traces(const Partition& partition,
                                          std::span<const std::string_view> payloads);

}  // namespace interlock::store
