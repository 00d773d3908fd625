#pragma once

// Readers leave an oversized job in Redis, and give a stand-in for its payload: a NUL byte,
// `oversized`, its size and its SHA-1. That is no readable job, and a deletion takes it for the
// job.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace interlock::store {

bool is_stand_in(std::string_view payload);
/// The size of a payload, or of the job that it stands in for.
std::int64_t stored_size(std::string_view payload);

/// Where a job was read.
struct Location {
  std::string key{};
  /// In a sorted set.
  std::string score{};
  /// In a list, which then had that length.
  std::int64_t index = 0;
  std::int64_t length = 0;
};

/// The bytes of an oversized job, from a copy that Redis keeps for as long as this lives.
class OversizedJob {
 public:
  OversizedJob(const Partition& partition, std::string_view stand_in, const Location& location);
  OversizedJob(const OversizedJob&) = delete;
  OversizedJob& operator=(const OversizedJob&) = delete;
  ~OversizedJob();

  /// False if the job has left its place since it was read.
  bool exists() const { return exists_; }
  /// In parts of about a mebibyte, which split no character of UTF-8.
  void for_each_part(const std::function<void(std::string_view)>& visit) const;

 private:
  redis::Database& database_;
  std::string key_;
  std::int64_t size_;
  bool exists_;
};

}  // namespace interlock::store
