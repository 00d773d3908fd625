#pragma once

#include "clickhouse/pause.hpp"
#include "clickhouse/rebuild/rebuild_state.hpp"
#include "clickhouse/rebuild/view.hpp"
#include "clickhouse/scratch.hpp"

namespace interlock::clickhouse {

/// Another run has the view.
class ViewBusy : public Error {
 public:
  using Error::Error;
};

/// Works on one view, as the only process that does so while it lives.
///
/// A rebuild cuts the source in two during a pause: a snapshot holds the rows so far, and a shadow
/// view catches all later ones in `delta`. The query then runs over the snapshot, range by range.
/// These pieces and `delta` are the whole answer at any moment, so the swap that links them into a
/// new target can be repeated freely. A paused section is never continued, only redone.
class Rebuilder {
 public:
  /// `wait` is the longest that a pause waits for running writers.
  Rebuilder(Site& site, std::string view, const Observer& observer, Duration wait);

  const RebuildState& state() const { return state_; }
  RebuildResult run(const RebuildOptions& options);
  /// Drops the disposable tables and views. Returns the name of the former target among them.
  std::optional<std::string> clean_up();
  void abandon();
  Verification verify();

 private:
  View inspect(const RebuildOptions& options);
  bool is_resumable(const View& view) const;
  bool cut(const View& view, const RebuildOptions& options);
  bool backfill(const View& view, std::optional<SteadyTime> deadline);
  bool swap(const View& view);
  /// Drops what the state does not name. Returns the names of all the target's old tables.
  std::vector<std::string> sweep();

  /// It calls `drain` to wait out the inserts into the source that are under way.
  using Section = std::function<void(const Client&, const std::function<void()>& drain)>;
  /// Runs `section` and then `commit` while writers are paused and no sync has an open batch.
  /// Returns false instead of committing if the view has changed, or an insert has ignored the
  /// pause.
  bool undisturbed(const View& view, const Section& section,
                   const std::function<void(const Client&)>& commit);
  [[noreturn]] void give_up(const std::string& source) const;
  void save();
  const Client& client() const { return tenure_.client(); }

  static constexpr int most_attempts = 8;

  Site& site_;
  std::string name_;
  ViewOptions options_;
  const Observer& observer_;
  Duration wait_;
  Scratch scratch_;
  std::string query_id_prefix_;
  Tenure tenure_;
  RebuildState state_;
  std::optional<std::string> old_table_;
  Duration longest_pause_{};
};

}  // namespace interlock::clickhouse
