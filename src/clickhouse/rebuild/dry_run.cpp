#include "clickhouse/rebuild/dry_run.hpp"

#include "clickhouse/rebuild/ambiguity.hpp"
#include "clickhouse/rebuild/losses.hpp"
#include "clickhouse/rebuild/retries.hpp"
#include "clickhouse/rebuild/split_key.hpp"
#include "clickhouse/rebuild/unfit.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

std::string describe_fill(const Site& site, const Plan& plan, const View& view) {
  const Client& client = site.clickhouse();
  const TableName& source = view.source.table.name;
  const std::string rows =
      plan.is_target(source)
          ? "the rebuilt rows"
          : count_of(client.select({"SELECT count() FROM " + source.sql()})[0].integer(0), "row");
  std::string text = fmt::format(
      "Run {}{} over {} of {}, in ranges of {}.", view.name.name,
      plan.scope.query && view.name == plan.view ? ", with the new query," : "", rows,
      source.text(),
      SplitKey::of(client, view.source, options_of(site.options, view.name.name).key).expression);
  if (view.source.merging == Merging::replacing)
    text += " Only the last version of each row counts.";
  for (const auto& [name, is_final] : view.shape.lookups) {
    text += fmt::format(" {} is read as it is now.", name);
  }
  return text;
}

}  // namespace

std::vector<std::string> dry_run(Site& site, const std::string& view,
                                 const RebuildOptions& options) {
  const ViewOptions own = options_of(site.options, view);
  std::vector<std::string> steps;
  try {
    const Plan plan =
        Plan::for_rebuild(site, site.clickhouse(),
                          {view, options.query, !options.skip_dependents && !own.skip_dependents});
    std::vector<std::string> targets;
    for (const Stage& stage : plan.stages) {
      // The rows that a later stage would read do not exist yet.
      if (&stage == &plan.stages.front()) {
        check_ambiguity(site.clickhouse(), stage,
                        [](const View& each) { return each.source.table.name.sql(); });
      }
      for (const View& each : stage.views) steps.push_back(describe_fill(site, plan, each));
      const Allowance allowance = Allowance::of(stage, site.options, own, options);
      std::string& comparison =
          steps.emplace_back(fmt::format("Compare the result with {}.", stage.name().text()));
      if (allowance.share < 1) {
        comparison += fmt::format(" Stop if over {:.3g}% of its keys or of a total would go.",
                                  100 * allowance.share);
      }
      if (!allowance.forgetting.empty()) {
        comparison +=
            fmt::format(" Stop if any row would go or change, because {}.", allowance.forgetting);
      }
      if (!allowance.assumes_no_retries && is_exposed_to_retries(plan, stage)) {
        if (const auto source = source_awaiting_retries(site.clickhouse(), site.options, plan)) {
          comparison += fmt::format(
              " Stop if it would gain or change rows, because an insert into {} may yet be "
              "retried.",
              source->text());
        }
      }
      targets.push_back(stage.name().text());
    }
    steps.push_back(
        fmt::format("Swap the new rows into {}, and keep the old ones.", fmt::join(targets, ", ")));
  } catch (const Unfit& cause) {
    throw Error{refusal_of(view, cause)};
  }
  return steps;
}

}  // namespace interlock::clickhouse::rebuild
