// Drop, defer, pause, limit and resume.

#include <fmt/format.h>

#include "admin/resumption.hpp"
#include "support/rate.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "web/pages/pages.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using Kind = admin::Control::Kind;

admin::Target target_of(const Visit& visit) {
  const auto queue = visit.text("queue");
  admin::Target target{queue.value_or(visit["class"]), queue.has_value()};
  require_name("a class or queue name", target.name);
  return target;
}

std::string term_of(std::optional<Duration> lasting) {
  return lasting ? "for " + format_duration(*lasting) : "until further notice";
}

std::string hold(const Visit& visit, Kind kind) {
  const admin::Target target = target_of(visit);
  const auto lasting = visit.parsed("expiry", parse_duration);
  return visit.announce(fmt::format("Jobs of {} are {} {}.", target.describe(),
                                    admin::effect_of(kind), term_of(lasting)),
                        admin::hold(visit.dashboard.store, visit.author(), kind, target, lasting));
}

std::string limit(const Visit& visit) {
  const std::string name = visit["class"];
  constexpr int most = std::numeric_limits<int>::max();
  const Limit given{visit.integer("concurrency", 1, most), visit.parsed("rate", parse_rate),
                    visit.integer("key_argument", 0, most)};
  if (given == Limit{}) throw ConfigError{"Give a concurrency or a rate."};
  const auto lasting = visit.parsed("expiry", parse_duration);
  return visit.announce(
      fmt::format("{} is limited to {}, {}.", name, admin::describe(given), term_of(lasting)),
      admin::set_limit(visit.dashboard.store, visit.author(), name, given, lasting));
}

std::string clear_limit(const Visit& visit) {
  const std::string name = target_of(visit).name;
  return visit.announce(name + " has only the limits in its own options.",
                        admin::clear_limit(visit.dashboard.store, visit.author(), name));
}

std::string resume(const Visit& visit) {
  const admin::Target target = target_of(visit);
  const auto pace =
      visit.parsed("rate", [](std::string_view text) { return admin::Pace{parse_pace(text)}; });
  auto work = [&dashboard = visit.dashboard, author = visit.author(), target,
               pace](admin::BulkProgress& progress) mutable {
    author.watcher = [&](std::int64_t count) { progress.changed += count; };
    const admin::Resumption done = admin::resume_jobs(
        dashboard.store, author, target, pace, dashboard.invocation.server_options().release_rate);
    std::string text = fmt::format("Resumed {}. {}", target.describe(), describe(done.rollout));
    if (const std::int64_t released = done.parked + done.brought_forward; released > 0) {
      text += fmt::format(" {} will start {}.", counted(released, "waiting job"),
                          done.rate ? "at " + format_rate(*done.rate) : "at once");
    }
    return text;
  };
  return visit.dashboard.tasks.start("Resuming " + target.describe(), Tasks::Kind::unstoppable,
                                     visit.deadline, std::move(work));
}

}  // namespace

void add_controls(Routes& routes) {
  routes.changes["drop"] = [](const Visit& visit) { return hold(visit, Kind::drop); };
  routes.changes["defer"] = [](const Visit& visit) { return hold(visit, Kind::defer); };
  routes.changes["pause"] = [](const Visit& visit) { return hold(visit, Kind::pause); };
  routes.changes["limit"] = limit;
  routes.changes["clear-limit"] = clear_limit;
  routes.changes["resume"] = resume;
}

}  // namespace interlock::web
