#include <fmt/format.h>

#include "job/fields.hpp"
#include "web/pages/job_query.hpp"
#include "web/pages/pages.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using admin::JobSet;

constexpr std::int64_t page_length = 25;

List argument_chips(const JobText& jobs, const job::Payload& payload, Arguments arguments) {
  constexpr std::size_t most = 6;
  List chips;
  for (const auto& json : jobs.arguments_of(payload, arguments)) {
    const bool is_last = chips.size() == most;
    chips.emplace_back(Fields{{"json", is_last ? "…" : shortened(json.value_or(""), 60)}});
    if (is_last) break;
  }
  return chips;
}

Data job_row(const JobText& jobs, const JobQuery& query, const admin::Hit& hit) {
  const admin::FoundJob& job = hit.job;
  const std::string id = jobs.id_of(job);
  Fields row{{"id", id},
             {"index", std::to_string(hit.index)},
             {"link", job_link(id, query.selection.source(), hit.index)},
             {"exact_name", jobs.exact_name_of(job)},
             {"place", jobs.place_of(job, query.arguments)}};
  const auto payload = job::Payload::try_parse(job.payload);
  if (!payload) {
    row.insert(row.end(), {{"bytes", counted(job.size(), "byte")},
                           {"queue_name", job.queue},
                           {"time", moment(job.at)}});
    return row;
  }
  const auto text = [&](std::string_view field, std::size_t characters) {
    return shortened(payload->string(field).value_or(""), characters);
  };
  const bool has_own_time = job.at || job.set == JobSet::busy;
  const auto retries = payload->count(job::field::retry_count);
  row.insert(
      row.end(),
      {{"class_name", shortened(payload->class_name(), 100)},
       {"queue_name", shortened(job.queue.empty() ? payload->queue() : job.queue, 60)},
       {"time", moment(has_own_time ? job.at : payload->time(job::field::enqueued_at))},
       {"arguments", argument_chips(jobs, *payload, query.arguments)},
       {"failures", retries ? counted(*retries + 1, "failure") : ""},
       {"error_class", text("error_class", 80)},
       {"error_message", text("error_message", 200)},
       {"similar_link", link(query.page.name, {{"class", shortened(payload->class_name(), 255)}})},
       {"deferred", payload->json(job::field::deferred) == "true"}});
  return row;
}

/// A search cannot know how many matches lie before or after, so it only goes on.
Fields paging(const JobQuery& query, const admin::Search& search,
              const admin::SearchResult& found) {
  const auto from = [&](std::int64_t passed, const std::string& last = "") {
    return link(query.address(), {{"from", std::to_string(passed)}, {"last", last}});
  };
  const std::int64_t start = search.from.passed;
  const std::int64_t end = found.next ? found.next->passed : found.total;
  const bool searches = !query.selection.is_whole_source();
  Fields fields{{"searches", searches},
                {"start", grouped(std::min(start + 1, end))},
                {"end", grouped(end)},
                {"total", grouped(found.total)},
                {"percent", percent_of(end, found.total)},
                {"first", start > 0 ? query.address() : ""},
                {"next", found.next ? from(end, searches ? found.next->last : "") : ""}};
  if (!searches && start > 0) {
    fields.emplace_back("previous", from(std::max<std::int64_t>(start - page_length, 0)));
  }
  if (!searches && found.next) {
    fields.emplace_back("final", from((found.total - 1) / page_length * page_length));
  }
  return fields;
}

Page job_list(const Visit& visit, JobSet set) {
  const JobQuery query{visit, set};
  admin::Search search = search_for(visit, query.selection);
  search.backwards = set == JobSet::dead;
  search.most = page_length;
  List rows;
  const admin::SearchResult found =
      admin::search_jobs(visit.dashboard.store, search, [&](const admin::Hit& hit) {
        rows.push_back(job_row(visit.dashboard.job_text, query, hit));
      });

  Fields fields = query.fields();
  fields.insert(fields.end(), {{"page", query.page.name},
                               {"about", query.page.about},
                               {"if_empty", query.page.if_empty},
                               {"time_label", query.page.time_label},
                               {"place_label", set == JobSet::busy     ? "Process"
                                               : set == JobSet::parked ? "Lot"
                                                                       : ""},
                               {"has_errors", set == JobSet::retry || set == JobSet::dead},
                               {"has_jobs", found.total > 0},
                               {"deletable", visit.visitor.operates() && set != JobSet::busy},
                               {"retry_label", set == JobSet::schedule ? "Enqueue"
                                               : as_sorted_set(set)    ? "Retry"
                                                                       : ""},
                               {"first_page", query.address()},
                               {"jobs", rows},
                               {"page_length", std::to_string(page_length)},
                               {"paging", paging(query, search, found)}});
  return {label_of(query.page.name), "jobs", std::move(fields), set == JobSet::busy};
}

}  // namespace

void add_job_lists(Routes& routes) {
  routes.changes["search-jobs"] = [](const Visit& visit) {
    save_search(visit);
    return "";
  };
  for (const SetPage& page : set_pages) {
    routes.pages[page.name] = [set = page.set](const Visit& visit) { return job_list(visit, set); };
  }
}

}  // namespace interlock::web
