#include "cli/checks_cron.hpp"

#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "admin/cron_listing.hpp"
#include "support/spelling.hpp"

namespace interlock::cli {

void check_cron(Findings& findings, Session& session) {
  // The home partition's entries are found even without the servers' configuration file.
  admin::EntryZones zones = store::read_cron_zones(session.store().home());
  zones.merge(admin::read_entry_zones(session.store(), session.workers()));

  std::vector<std::string> disputed;
  std::set<std::string> disputed_zones;
  std::set<std::string> agreed_zones;
  for (const auto& [id, entry] : zones) {
    const bool is_disputed = entry.live.size() > 1;
    (is_disputed ? disputed_zones : agreed_zones).insert(entry.live.begin(), entry.live.end());
    if (is_disputed) {
      disputed.push_back(
          fmt::format("{} (fires in {})", id.substr(0, id.find('\n')), entry.in_force));
    }
  }
  if (!disputed.empty()) {
    findings.warn("cron",
                  fmt::format("servers are in different time zones ({}), and these entries have no "
                              "zone of their own: {}",
                              fmt::join(disputed_zones, ", "), first_few(disputed)),
                  "End each of those expressions with a zone, or give every server the same TZ.");
  } else if (!agreed_zones.empty()) {
    findings.ok("cron", fmt::format("entries without a time zone fire in {}",
                                    fmt::join(agreed_zones, ", ")));
  }
}

}  // namespace interlock::cli
