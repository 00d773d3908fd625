#pragma once

// Searching a set in steps of limited time, with nothing kept between them.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "admin/jobs.hpp"
#include "support/time.hpp"

namespace interlock::admin {

/// The jobs that a filter matches and that pass a further test, if there is one.
struct Selection {
  bool includes(const FoundJob& job) const {
    return filter.matches(job.payload, job.queue) && (!test || test(job));
  }
  /// The part of the filter that picks keys. Its jobs can be counted and reached by index.
  JobFilter source() const;
  bool is_whole_source() const;
  /// Such a source has no jobs, and is not to be read.
  bool names_unknown_queue(Store& store) const;

  JobFilter filter;
  std::function<bool(const FoundJob&)> test{};
};

/// How far a search has come.
struct Bookmark {
  std::int64_t passed = 0;
  /// The name of the last job that it read, to find the place again after servers have taken jobs.
  std::string last{};
};

struct Search {
  Selection selection;
  std::function<std::string(const FoundJob&)> name_of;
  bool backwards = false;
  Bookmark from{};
  std::size_t most = 1;
  /// It reads a few hundred small jobs however late it is.
  SteadyTime deadline{};
};

struct Hit {
  const FoundJob& job;
  /// In the selection's source, from the oldest.
  std::int64_t index;
};

struct SearchResult {
  std::size_t hits = 0;
  /// The size of the source.
  std::int64_t total = 0;
  /// Unset at its end.
  std::optional<Bookmark> next;
};

using HitVisitor = std::function<void(const Hit&)>;

/// Jobs may be large, so each hit is visited as it is found and none is kept.
SearchResult search_jobs(Store& store, const Search& search, const HitVisitor& visit);

}  // namespace interlock::admin
