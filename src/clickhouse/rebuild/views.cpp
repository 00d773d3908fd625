#include "clickhouse/rebuild/views.hpp"

#include <fmt/format.h>

#include "clickhouse/rebuild/view.hpp"

namespace interlock::clickhouse {

void read_view(const Setting& entry, ViewOptions& view) {
  if (const auto value = entry["key"]) view.key = value.text();
  if (const auto value = entry["every"]) view.every = value.duration();
  if (const auto value = entry["batch_size"]) view.batch_size = value.integer(1);
  if (const auto value = entry["time_budget"]) view.time_budget = value.duration();
  if (const auto value = entry["allow_ttl"]) view.allow_ttl = value.boolean();
}

void check_view(cli::Findings& findings, const Site& site, const std::string& subject,
                const std::string& name) {
  const ViewOptions& options = site.options.views.at(name);
  const View view = View::inspect(site.clickhouse(), name, site.options);
  SplitKey::of(site.clickhouse(), view, options);
  if (const auto loss = view.source_loss(); loss && !options.allow_ttl) {
    return findings.fail(
        subject,
        fmt::format("it is not rebuilt, because its source {} {}", view.source.name.text(), *loss),
        "Set allow_ttl on the view, if its target may lose those rows too.");
  }
  findings.ok(subject, "it can be rebuilt exactly");
}

}  // namespace interlock::clickhouse
