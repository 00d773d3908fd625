// Retrying, deleting and cancelling jobs, and revealing their arguments.

#include <algorithm>

#include <fmt/format.h>

#include "admin/bulk_changes.hpp"
#include "admin/cancel.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "web/pages/job_query.hpp"
#include "web/pages/pages.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

constexpr Duration revealed_for = 10min;

/// Each `job` of the form is an index, a colon and what JobText::exact_name_of gave.
admin::BulkChange picked_jobs(const Visit& visit, const JobQuery& query) {
  admin::Picks picks{{},
                     std::bind_front(&JobText::exact_name_of, &visit.dashboard.job_text),
                     std::numeric_limits<std::int64_t>::max()};
  Names ids;
  for (const auto& [name, value] : visit.parameters().pairs) {
    if (name != "job") continue;
    const std::size_t first_colon = value.find(':');
    const std::size_t second_colon = value.find(':', first_colon + 1);
    const std::int64_t index =
        parse_number<std::int64_t>(value.substr(0, first_colon)).value_or(-1);
    if (second_colon == std::string::npos || index < 0) {
      Visit::refuse(name, "expected INDEX:DIGEST:ID");
    }
    picks.first_index = std::min(picks.first_index, index);
    picks.names.insert(value.substr(first_colon + 1));
    ids.insert(value.substr(second_colon + 1));
  }
  if (ids.empty()) throw ConfigError{"No job is selected."};
  const admin::JobFilter source = query.selection.source();
  return {{source},
          fmt::format("{}, jid {}", source.describe(), fmt::join(ids, ", ")),
          std::move(picks)};
}

admin::BulkChange change_of(const Visit& visit) {
  const JobQuery query{visit, admin::parse_job_set(visit["set"])};
  if (choose(visit["scope"], {"selected", "all"}) == 0) return picked_jobs(visit, query);
  if (!query.text.empty() &&
      visit.text("revealed").has_value() != (query.arguments == Arguments::revealed)) {
    throw HttpError{409,
                    "Arguments were revealed or hidden since this list was made, so its search now "
                    "means other jobs. Nothing was changed. Reload the list."};
  }
  return {query.selection, query.describe()};
}

std::string change_jobs(admin::BulkAction action, const Visit& visit) {
  const admin::BulkChange change = change_of(visit);
  require_possible(action, change.selection.filter.set);
  auto work = [&store = visit.dashboard.store, author = visit.author(), action,
               change](admin::BulkProgress& progress) {
    const admin::BulkResult result = admin::change_jobs(store, author, action, change, progress);
    std::string outcome = result.describe(counted);
    if (result.was_stopped) return outcome + " Then it was stopped.";
    const bool missed = change.picks && std::ssize(change.picks->names) > progress.changed;
    return missed ? outcome + " The rest had moved on, or could not be changed." : outcome;
  };
  const std::string title =
      fmt::format("{} jobs: {}", activity_of(action), shortened(change.description, 200));
  return visit.dashboard.tasks.start(capitalized(title), Tasks::Kind::stoppable, visit.deadline,
                                     std::move(work));
}

std::string cancel_job(const Visit& visit) {
  const std::string jid = visit["id"];
  require_name("a job's id", jid);
  auto work = [&store = visit.dashboard.store, author = visit.author(),
               jid](admin::BulkProgress& /*progress*/) {
    return admin::cancel_job(store, author, jid).describe(jid);
  };
  return visit.dashboard.tasks.start("Cancelling job " + jid, Tasks::Kind::unstoppable,
                                     visit.deadline, std::move(work));
}

std::string reveal(const Visit& visit) {
  const auto id = visit.text("id");
  if (id) require_name("a job's id", *id);
  const std::string scope =
      id ? reveal_scope(*id) : std::string{to_string(admin::parse_job_set(visit["set"]))};
  // First, so that nothing is revealed off the record.
  store::record_change(visit.dashboard.store, visit.author().entry("jobs reveal", scope));
  visit.dashboard.authenticator.update(visit.visitor, [&](Visitor& visitor) {
    visitor.revealed = scope;
    visitor.revealed_until = steady_now() + revealed_for;
  });
  return "";
}

std::string conceal(const Visit& visit) {
  visit.dashboard.authenticator.update(visit.visitor,
                                       [](Visitor& visitor) { visitor.revealed.clear(); });
  return "";
}

std::string stop_task(const Visit& visit) {
  visit.dashboard.tasks.stop(visit["task"]);
  return "";
}

}  // namespace

void add_job_changes(Routes& routes) {
  routes.changes["retry-jobs"] = std::bind_front(change_jobs, admin::BulkAction::retry);
  routes.changes["delete-jobs"] = std::bind_front(change_jobs, admin::BulkAction::remove);
  routes.changes["cancel-job"] = cancel_job;
  routes.changes["reveal"] = reveal;
  routes.changes["conceal"] = conceal;
  routes.changes["stop-task"] = stop_task;
}

}  // namespace interlock::web
