#pragma once

#include <string>
#include <vector>

#include "clickhouse/mirror/mirror_state.hpp"
#include "clickhouse/site.hpp"
#include "clickhouse/sync/destination.hpp"

namespace interlock::clickhouse {

/// The PostgreSQL side of a mirror, as it is at one moment.
struct InstalledMirror {
  /// Throws Error, with the remedy, unless its trigger is recording every change.
  InstalledMirror(postgres::Connection& connection, const std::string& name,
                  const SyncOptions& options);

  /// Throws Error unless its table is the one that the mirror has filled.
  Destination destination(const Site& site) const;
  /// Whether the table has changed in ways that no event shows, since the last whole copy began.
  bool needs_whole_copy() const;
  /// Whether a later look has found the same tables.
  bool is_same_as(const InstalledMirror& later) const;
  /// For the holder of the lock.
  void begin_whole_copy();

  postgres::Connection& postgres;
  Capture capture;
  Copies copies;
  MirrorState state;
  SourceTable source;
  std::vector<Relation> relations;
};

}  // namespace interlock::clickhouse
