#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <interlock/clickhouse.hpp>

#include "redis/database.hpp"

namespace interlock::clickhouse::rebuild {

/// One view's run over its source.
struct Fill {
  bool is_done() const { return pieces.size() > bounds.size(); }

  std::string key{};
  std::vector<std::string> bounds{};
  /// The query's result for each range so far.
  std::vector<std::string> pieces{};
};

/// The tables of a rebuild that is under way. Each is named only once it is complete.
struct Work {
  std::set<std::string> tables() const;
  /// The share of the ranges that are filled.
  double progress() const;
  /// Where the next range begins, unless that is a view's first or there is none.
  std::optional<std::string> next_value() const;

  std::string fingerprint{};
  /// For each source, its rows at the cut, and those inserted since.
  std::map<std::string, std::string> snapshots{};
  std::map<std::string, std::string> tails{};
  /// For each target, what the views have made of the rows since the cut.
  std::map<std::string, std::string> deltas{};
  /// The views that write to the tails and the deltas.
  std::vector<std::string> shadows{};
  /// For each view that has begun.
  std::map<std::string, Fill> fills{};
};

/// What Redis remembers of a view's rebuilds.
struct RebuildState {
  /// A state that is missing or cannot be read is an empty one, which starts from the beginning.
  static RebuildState load(redis::Database& redis, const std::string& view);
  /// Of the configured views, and of any other that has been rebuilt.
  static std::map<std::string, RebuildState> load_all(redis::Database&, const Options&);
  void save(redis::Database& redis, const std::string& view) const;

  std::optional<Time> started_at{};
  /// Of the last rebuild that finished.
  std::optional<Time> finished_at{};
  /// False from the finish until the disposable tables are gone.
  bool is_clean = true;
  /// The uuids of this rebuild's own attempts at a target, which are not worth keeping.
  std::vector<std::string> attempts{};
  /// The query and the consents that the rebuild under way was begun with.
  RebuildOptions request{};
  /// The stored query that the request's is to replace.
  std::optional<std::string> replaced_query{};
  std::optional<Work> work{};
  /// Why the last run was refused or failed.
  std::optional<std::string> problem{};
  /// Whether the cron worker waits for somebody to act on that.
  bool is_held = false;
};

}  // namespace interlock::clickhouse::rebuild
