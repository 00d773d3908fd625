#pragma once

// The sets of jobs as pages, and which of their jobs a request means.

#include <array>
#include <string>
#include <string_view>

#include "admin/search.hpp"
#include "web/visit.hpp"

namespace interlock::web {

struct SetPage {
  static const SetPage& of(admin::JobSet set);

  admin::JobSet set;
  const char* name;
  /// What the time of its jobs is.
  const char* time_label;
  const char* about;
  const char* if_empty;
};

/// In the order in which jobs travel, so that a search meets one that moves on further along.
inline constexpr std::array<SetPage, 6> set_pages{{
    {admin::JobSet::schedule, "scheduled", "Due", "Jobs for later, the earliest first.",
     "No job is scheduled."},
    {admin::JobSet::retry, "retries", "Next try", "Jobs that failed and will run again.",
     "No job is waiting for a retry."},
    {admin::JobSet::queue, "enqueued", "Enqueued", "Jobs that wait for a thread, the next first.",
     "Every queue is empty."},
    {admin::JobSet::parked, "parked", "Enqueued", "Jobs that a pause or a limit holds in line.",
     "No job is parked."},
    {admin::JobSet::busy, "running", "Started", "Jobs in Interlock's servers and in Ruby.",
     "No job is running."},
    {admin::JobSet::dead, "dead", "Died", "Jobs that will not run again, the latest first.",
     "No job has died."},
}};

/// The parameters `class`, `queue` and `q`, or the saved `search` that stands for them. A list and
/// its bulk changes both go through this, so that they mean the same jobs.
struct JobQuery {
  JobQuery(const Visit& visit, admin::JobSet set);

  /// For views/job_query.html.
  Fields fields() const;
  std::string address() const;
  /// For the audit log and for every visitor, so without text that may be a hidden argument.
  std::string describe() const;

  const SetPage& page;
  /// Empty unless it is a saved search.
  std::string saved_as;
  std::string text;
  Arguments arguments;
  admin::Selection selection;
};

/// Keeps the parameters of this visit in its session, under the name in `search`.
void save_search(const Visit& visit);

/// The address of a job's page. It says where the job was, to spare a search.
std::string job_link(const std::string& id, const admin::JobFilter& source, std::int64_t index);
/// What a visitor reveals to see the arguments of one job.
std::string reveal_scope(const std::string& id);

/// A search by this visit, from the bookmark in its parameters `from` and `last`.
admin::Search search_for(const Visit& visit, admin::Selection selection);

}  // namespace interlock::web
