#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <interlock/clickhouse.hpp>

#include "redis/database.hpp"

namespace interlock::clickhouse {

/// What Redis remembers of a view's rebuilds. It names a table only once that table is complete.
struct RebuildState {
  /// A state that is missing or cannot be read is an empty one, which starts from the beginning.
  static RebuildState load(redis::Database& redis, const std::string& view);
  /// Of the configured views, and of any other that has been rebuilt.
  static std::map<std::string, RebuildState> load_all(redis::Database&, const Options&);
  void save(redis::Database& redis, const std::string& view) const;

  bool has_cut() const { return !shadow.empty(); }
  bool is_backfilled() const { return bounds && pieces.size() > bounds->size(); }
  /// Where the next range begins, unless that is the first or there is none.
  std::optional<std::string> next_value() const;
  std::set<std::string> tables() const;

  std::optional<Time> started_at{};
  /// Unset while a rebuild is under way.
  std::optional<Time> finished_at{};
  /// False from the finish until the disposable tables are gone.
  bool is_clean = true;
  std::optional<std::string> query{};
  bool allow_ttl = false;
  /// The uuids of this rebuild's own attempts at a target, which are not worth keeping.
  std::vector<std::string> attempts{};

  std::string fingerprint{};
  /// The source at the cut; the view that has caught every insert since; and what it has caught.
  std::string snapshot{};
  std::string shadow{};
  std::string delta{};
  std::string key{};
  std::optional<std::vector<std::string>> bounds{};
  /// The query's result for each range of the snapshot so far.
  std::vector<std::string> pieces{};
};

}  // namespace interlock::clickhouse
