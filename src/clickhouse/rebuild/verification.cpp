#include "clickhouse/rebuild/verification.hpp"

#include <algorithm>
#include <future>

#include "clickhouse/pause.hpp"
#include "clickhouse/rebuild/ambiguity.hpp"
#include "clickhouse/rebuild/comparison.hpp"
#include "clickhouse/rebuild/parts.hpp"
#include "clickhouse/rebuild/progress_reporter.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "clickhouse/sync/sync.hpp"
#include "support/random.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using namespace std::chrono_literals;

constexpr int most_attempts = 5;

std::string live_source(const View& view) {
  return view.source.table.name.sql();
}

/// Verifies a target on one server.
class Verifier {
 public:
  Verifier(Site& site, const Client& node, const std::string& view, const Observer& observer)
      : site_{site},
        observer_{observer},
        node_{node},
        client_{with_permit(
            node, std::make_shared<const Permit>(Permit{prefix_,
                                                        [&observer] {
                                                          if (observer.stop.stop_requested())
                                                            throw Interrupted{"stopped on request"};
                                                        }}))},
        plan_{Plan::judge(client_, site.options, {.view = view, .with_dependents = false})},
        tables_{plan_.source_names()},
        comparer_{client_, stage().target, Rows::of_table(stage().name().sql()),
                  Rows::of_query(stage_rows(stage(), live_source))} {
    tables_.push_back(stage().name());
  }

  Verification run() const {
    check_ambiguity(client_, stage(), live_source);
    std::int64_t rows = 0;
    for (const TableName& source : plan_.source_names()) {
      rows += client_.select({"SELECT count() FROM " + source.sql()})[0].integer(0);
    }
    std::optional<Comparison> found;
    {
      const ProgressReporter reporter{client_, observer_, prefix_, 0, rows, rows};
      found = compare_beside_writers();
      for (int attempt = 0; !found && attempt < most_attempts; ++attempt)
        found = compare_in_a_pause();
    }
    if (!found) {
      refuse(
          "inserts that ignore a pause, or that a replica has yet to fetch, kept its tables from "
          "being read at one moment");
    }
    if (observer_.progress) observer_.progress(rows, rows);
    return {found->rows, found->gained, found->lost,
            comparer_.examples(*found, "unexpected", "missing"), found->unjudged};
  }

 private:
  const Stage& stage() const { return plan_.stages.front(); }

  /// Whether the tables are as the marks say, with no insert on its way into any of them.
  bool is_settled(const Marks& marks, const Patience& patience) const {
    patience.await_statements(node_, inserts_into(node_, tables_));
    const auto is_behind = [&](const Layout& layout) {
      return layout.table.engine.starts_with("Replicated") &&
             !node_
                  .select({"SELECT 1 FROM system.replicas WHERE database = {database:String} AND "
                           "table = {table:String} AND (inserts_in_queue > 0 OR log_pointer <= "
                           "log_max_index)",
                           {{"database", layout.table.name.database},
                            {"table", layout.table.name.name}}})
                  .empty();
    };
    return !is_behind(stage().target) && std::ranges::none_of(plan_.sources, is_behind) &&
           marks_of(node_, tables_) == marks;
  }

  /// Unset if it finds a difference that an insert under way could explain.
  std::optional<Comparison> compare_beside_writers() const {
    const Marks marks = marks_of(node_, tables_);
    Comparison found = comparer_.compare_at_once();
    if (found.is_same() || is_settled(marks, {observer_, site_.options.wait})) return found;
    return std::nullopt;
  }

  /// A statement reads the parts that there were when it began, so the pause need not outlast that.
  std::optional<Comparison> compare_in_a_pause() const {
    std::future<Comparison> running;
    bool is_steady = false;
    {
      const Patience patience{observer_, site_.options.wait};
      const Tenure own{site_,
                       patience.await_lease(site_, "click_house:verify", "another verification"),
                       prefix_, observer_.stop};
      const Pause pause{site_, own, patience, observer_.stop};
      settle_syncs(site_, pause.client());
      patience.await_statements(node_, inserts_into(node_, tables_));
      const Marks marks = marks_of(node_, tables_);
      running = std::async(std::launch::async, [this] { return comparer_.compare_at_once(); });
      while (running.wait_for(20ms) == std::future_status::timeout && !is_reading()) pause.check();
      is_steady = is_settled(marks, patience);
    }
    Comparison found = running.get();
    return found.is_same() || is_steady ? std::optional{std::move(found)} : std::nullopt;
  }

  bool is_reading() const {
    // Such a subquery reads rows before the rest of the statement has chosen its parts.
    if (std::ranges::any_of(stage().views,
                            [](const View& each) { return each.shape.has_scalar_subquery; })) {
      return false;
    }
    return !node_
                .select(
                    {"SELECT 1 FROM system.processes WHERE startsWith(query_id, {prefix:String}) "
                     "AND read_rows > 0 AND position(query, 'interlock_key') > 0",
                     {{"prefix", prefix_}}})
                .empty();
  }

  Site& site_;
  const Observer& observer_;
  std::string prefix_ = fmt::format("interlock-verify-{}-", random_hex(4));
  const Client& node_;
  Client client_;
  Plan plan_;
  /// The sources and the target.
  std::vector<TableName> tables_;
  Comparer comparer_;
};

}  // namespace

Verification verify(Site& site, const std::string& view, const Observer& observer) {
  Verification found;
  try {
    for (const Client& node : site.topology().each_node(site.clickhouse())) {
      found = Verifier{site, node, view, observer}.run();
      if (!found.matches()) break;
    }
  } catch (const Unfit& cause) {
    throw Error{fmt::format("{} cannot be verified: {}", view, cause.what())};
  }
  return found;
}

}  // namespace interlock::clickhouse::rebuild
