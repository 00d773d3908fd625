#include "clickhouse/rebuild/views.hpp"

#include "clickhouse/rebuild/rebuild_plan.hpp"
#include "clickhouse/rebuild/rebuild_state.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

double read_share(const Setting& value) {
  const std::string text = value.text();
  const auto percent =
      text.ends_with('%') ? parse_number<double>(text.substr(0, text.size() - 1)) : std::nullopt;
  if (percent && *percent >= 0 && *percent <= 100) return *percent / 100;
  value.refuse("must be a percentage from 0% to 100%, such as 5%");
}

}  // namespace

void read_view(const Setting& entry, ViewOptions& view) {
  if (const auto value = entry["key"]) view.key = value.text();
  if (const auto value = entry["every"]) view.every = value.duration();
  if (const auto value = entry["batch_size"]) view.batch_size = value.integer(1);
  if (const auto value = entry["time_budget"]) view.time_budget = value.duration();
  if (const auto value = entry["max_loss"]) view.max_loss = read_share(value);
  if (const auto value = entry["allow_history_loss"]) view.allow_history_loss = value.boolean();
  if (const auto value = entry["skip_dependents"]) view.skip_dependents = value.boolean();
  if (const auto value = entry["assume_no_retries"]) view.assume_no_retries = value.boolean();
  if (const auto value = entry["allow_ttl"]) value.refuse("is now called allow_history_loss");
}

void check_view(Findings& findings, Site& site, const std::string& subject,
                const std::string& name) {
  const ViewOptions& options = site.options.views.at(name);
  std::string forgetting;
  try {
    forgetting =
        rebuild::Plan::for_rebuild(site, site.clickhouse(),
                                   {.view = name, .with_dependents = !options.skip_dependents})
            .own_view()
            .forgetting();
  } catch (const rebuild::Unfit& cause) {
    throw Error{refusal_of("it", cause)};
  }
  if (const auto problem = rebuild::RebuildState::load(site.redis, name).problem) {
    return findings.fail(
        subject, *problem,
        fmt::format("Run `interlock clickhouse rebuild {}` to see more, and to go on.", name));
  }
  if (!forgetting.empty() && !options.allow_history_loss) {
    return findings.warn(
        subject, "its rebuild stops once rows would go, because " + forgetting,
        "Set allow_history_loss on the view, if its target may lose those rows too.");
  }
  findings.ok(subject, "it can be rebuilt exactly");
}

}  // namespace interlock::clickhouse
