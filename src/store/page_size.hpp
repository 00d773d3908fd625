#pragma once

#include <algorithm>
#include <cstdint>

#include "redis/reply.hpp"

namespace interlock::store {

/// How many jobs one step may handle so that Redis is busy for about a millisecond.
class PageSize {
 public:
  static constexpr std::int64_t most_jobs = 250;
  static constexpr std::int64_t most_bytes = std::int64_t{256} * 1024;

  std::int64_t get() const { return jobs_; }
  /// How many jobs make a page, if they are like those that came when `get()` were asked for.
  std::int64_t fitting(const redis::Reply& page) const {
    std::int64_t bytes = 1;
    for (const redis::Reply& element : page.elements) bytes += std::ssize(element.text);
    return std::clamp<std::int64_t>(jobs_ * most_bytes / bytes, 1, most_jobs);
  }
  void learn_from(const redis::Reply& page) { jobs_ = std::min(fitting(page), 4 * jobs_); }

 private:
  std::int64_t jobs_ = 4;
};

}  // namespace interlock::store
