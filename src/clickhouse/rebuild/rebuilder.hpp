#pragma once

#include "clickhouse/pause.hpp"
#include "clickhouse/rebuild/parts.hpp"
#include "clickhouse/rebuild/rebuild_plan.hpp"
#include "clickhouse/rebuild/rebuild_state.hpp"
#include "clickhouse/rebuild/retries.hpp"
#include "clickhouse/scratch.hpp"

namespace interlock::clickhouse::rebuild {

/// Another run has the view.
class ViewBusy : public Error {
 public:
  using Error::Error;
};

/// Works on one view's rebuild, as the only process that does so while it lives.
///
/// A rebuild cuts each source in two during a pause: a snapshot holds the rows so far, and shadow
/// views catch what becomes of all later ones in deltas. The queries then run over the snapshots,
/// range by range. These pieces and the deltas are the whole answer at any moment, so the review
/// and the swap can be repeated freely. A paused section is never continued, only redone.
class Rebuilder {
 public:
  /// `wait` is the longest that a pause waits for running writers.
  Rebuilder(Site& site, std::string view, const Observer& observer, Duration wait);

  const RebuildState& state() const { return state_; }
  RebuildResult run(const RebuildOptions& options);
  /// Drops the disposable tables and views.
  void clean_up();
  void abandon();
  /// For `status` and the metrics.
  void record_problem(const Error& cause);

 private:
  /// For each table, another that stands for it.
  using Tables = std::map<std::string, std::string>;
  /// The moment that the review saw.
  struct Reviewed {
    /// For each source.
    std::vector<Parts> parts{};
    /// The marks of the sources' tails.
    std::map<std::string, Marks::value_type> tails{};
    /// Unset unless retries matter.
    std::optional<InsertCounts> counts{};
  };

  // rebuilder.cpp
  Plan plan(const RebuildOptions& options);
  RebuildResult advance(Plan current, const RebuildOptions& options);
  bool is_resumable(const Plan& plan) const;
  void finish(const Plan& plan);
  /// Drops what the state does not name.
  void sweep();
  void save();

  // rebuilder_fill.cpp
  bool cut(const Plan& plan);
  bool fill(const Plan& plan, std::optional<SteadyTime> deadline);
  bool fill(const View& view, const std::string& from, std::optional<SteadyTime> deadline);
  void link_pieces(const Stage& stage, const std::string& into) const;
  /// Makes a view for each of the plan's that writes to `targets` instead. Returns their names.
  std::vector<std::string> attach_views(const Client& paused, const Plan& plan,
                                        const Tables& targets) const;

  // rebuilder_review.cpp
  /// Unset if the work is outdated. Throws RebuildStopped if too much would go.
  std::optional<Reviewed> review(const Plan& plan);
  bool matches_replay(const Layout& source, const std::string& copy, const std::string& tail) const;
  /// Whether a target could count an insert that a source drops, and nobody has ruled that out.
  bool fears_retries(const Plan& plan, const Stage& stage) const;
  void weigh(const Plan& plan, const Tables& live, const Tables& rebuilt);

  // rebuilder_swap.cpp
  /// False if it has to be reviewed again.
  bool swap(const Plan& plan, const Reviewed& reviewed);
  bool has_only_inserts(const Client& paused, const Plan& plan, const Reviewed& reviewed) const;
  /// Whether an insert since the review may have reached only some of the tables that it should.
  bool may_have_partial_inserts(const Client& paused, const Plan& plan,
                                const Reviewed& reviewed) const;

  // rebuilder_pauses.cpp
  enum class Ending { done, disturbed, outdated };
  struct Paused {
    const Client& client;
    /// Waits out the inserts into the sources that are under way.
    std::function<void()> drain;
    /// Drains, and tells whether no insert has reached a source since the section began.
    std::function<bool()> is_quiet;
  };
  /// Runs `section` while writers are paused and no sync has an open batch.
  Ending during_pause(const Plan& plan, const std::function<Ending(const Paused&)>& section);
  /// Repeats `step` while inserts that ignore the pause disturb it. Returns whether it was done.
  bool persist(const Plan& plan, const std::function<Ending()>& step);
  void await_mutations(const Plan& plan) const;
  /// Parts with pending lightweight updates cannot be linked. Returns whether there were any.
  bool apply_patches(const Plan& plan) const;

  const Client& client() const { return tenure_.client(); }

  Site& site_;
  std::string name_;
  ViewOptions options_;
  const Observer& observer_;
  Duration wait_;
  Scratch scratch_;
  std::string query_id_prefix_;
  Tenure tenure_;
  RebuildState state_;
  RebuildResult result_;
  /// Those of the latest plan.
  std::vector<TableName> sources_;
  /// What the last review found that the user should know once the rebuild has finished.
  std::vector<std::string> cautions_;
  /// Whether this run has swapped, and whether a review since has found the targets right.
  bool has_swapped_ = false;
  bool is_confirmed_ = false;
};

/// For tables that are only read, and whose parts must stay as they were linked.
inline constexpr std::string_view without_merges = "max_bytes_to_merge_at_max_space_in_pool = 0";

}  // namespace interlock::clickhouse::rebuild
