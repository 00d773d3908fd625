// The page of one job, and the search for it.

#include <algorithm>

#include <fmt/format.h>

#include "job/backtrace.hpp"
#include "job/fields.hpp"
#include "support/spelling.hpp"
#include "web/pages/job_query.hpp"
#include "web/pages/pages.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using admin::JobSet;

/// A page shows this much of any one list and of any one text.
constexpr std::size_t most_items = 200;
constexpr std::size_t most_characters = 20'000;
/// How far forward a job may have moved since its list was shown, to be found without a search.
constexpr std::int64_t drift = 300;

List argument_rows(const JobText& jobs, const job::Payload& payload, Arguments arguments) {
  List rows;
  for (const auto& json : jobs.arguments_of(payload, arguments)) {
    if (rows.size() == most_items) break;
    rows.emplace_back(Fields{{"position", std::to_string(rows.size())},
                             {"json", shortened(json.value_or(""), most_characters)}});
  }
  return rows;
}

List field_rows(const Dashboard& dashboard, admin::FoundJob job, const job::Payload& payload,
                Arguments arguments) {
  const Names shown_apart{"class",       "args",          "set",
                          "error_class", "error_message", "error_backtrace"};
  List rows;
  job.place = dashboard.job_text.place_of(job, arguments);
  for (const auto& [name, value] :
       admin::job_details(dashboard.invocation, job, payload, arguments)) {
    if (shown_apart.contains(name) || rows.size() == most_items) continue;
    const std::string text = name == job::field::dedup_key
                                 ? dashboard.job_text.deduplication_key_of(payload, arguments)
                                 : value.text();
    rows.emplace_back(Fields{{"label", shortened(name, 60)}, {"value", shortened(text, 1000)}});
  }
  return rows;
}

Fields readable_job(const Dashboard& dashboard, const admin::FoundJob& job,
                    const job::Payload& payload, Arguments arguments) {
  List backtrace;
  for (const std::string& line : job::backtrace_of(payload)) {
    if (backtrace.size() < most_items) backtrace.emplace_back(shortened(line, 1000));
  }
  const auto text = [&](std::string_view field) {
    return shortened(payload.string(field).value_or(""), most_characters);
  };
  const auto shown = dashboard.job_text.arguments_of(payload, arguments);
  const auto hides_field = [&](const job::Member& field) {
    return field.name != job::field::args &&
           !admin::shows_field(dashboard.invocation, field.name, arguments);
  };
  return {{"class_link", class_link(shortened(payload.class_name(), 255))},
          {"arguments", rows_of(argument_rows(dashboard.job_text, payload, arguments))},
          {"hides", std::ranges::any_of(shown, [](const auto& json) { return !json; }) ||
                        std::ranges::any_of(payload.fields(), hides_field)},
          {"fields", field_rows(dashboard, job, payload, arguments)},
          {"has_error",
           payload.string(job::field::error_class) || payload.string(job::field::error_message)},
          {"error_class", text("error_class")},
          {"error_message", text("error_message")},
          {"backtrace", rows_of(backtrace)}};
}

Page job_page(const Visit& visit, const admin::Hit& hit, const admin::JobFilter& source) {
  const admin::FoundJob& job = hit.job;
  const std::string id = visit["id"];
  const SetPage& page = SetPage::of(job.set);
  const bool revealed = visit.visitor.sees_arguments_of(reveal_scope(id)) ||
                        visit.visitor.sees_arguments_of(to_string(job.set));
  const auto payload = job::Payload::try_parse(job.payload);
  Fields fields{
      {"unreadable", counted(job.size(), "byte")},
      {"hides", !revealed},
      {"bytes", revealed && !job.location ? shortened(job.payload, most_characters) : ""}};
  if (payload) {
    fields = readable_job(visit.dashboard, job, *payload,
                          revealed ? Arguments::revealed : Arguments::hidden);
  }
  fields.insert(fields.end(), {{"id", id},
                               {"set", to_string(job.set)},
                               {"class", source.class_name},
                               {"queue", source.queue},
                               {"exact_name", visit.dashboard.job_text.exact_name_of(job)},
                               {"index", std::to_string(hit.index)},
                               {"own_link", job_link(id, source, hit.index)},
                               {"page", page.name},
                               {"page_label", label_of(page.name)},
                               {"time_label", page.time_label},
                               {"time", moment(job.at)},
                               {"revealed", revealed},
                               {"running", job.set == JobSet::busy},
                               {"retryable", payload && as_sorted_set(job.set)}});
  return {.title = payload ? shortened(payload->class_name(), 255) : "Unreadable job",
          .view = "job",
          .fields = std::move(fields),
          .section = page.name};
}

admin::Search search_in(const Visit& visit, const admin::JobFilter& filter) {
  return search_for(visit, {filter, [&visit, id = visit["id"]](const admin::FoundJob& job) {
                              return visit.dashboard.job_text.has_id(job, id);
                            }});
}

/// Sets `page` if the search finds the job.
admin::SearchResult look(const Visit& visit, const admin::Search& search,
                         std::optional<Page>& page) {
  return admin::search_jobs(visit.dashboard.store, search, [&](const admin::Hit& hit) {
    page = job_page(visit, hit, search.selection.source());
  });
}

std::optional<Page> look_nearby(const Visit& visit, JobSet set) {
  admin::Search search = search_in(visit, {set, visit.text("class"), visit.text("queue")});
  const std::int64_t near = visit.integer("near").value_or(0);
  const SteadyTime deadline = std::exchange(search.deadline, {});
  for (const std::int64_t start : {near, std::max<std::int64_t>(near - drift, 0)}) {
    search.from = {start};
    std::optional<Page> found;
    look(visit, search, found);
    if (found) return found;
    search.deadline = deadline;
  }
  return std::nullopt;
}

/// Goes through every set, for as long as one request may, from the one named in `in`.
Page look_everywhere(const Visit& visit) {
  const std::string id = visit["id"];
  const JobSet first = visit.parsed("in", admin::parse_job_set).value_or(set_pages[0].set);
  for (const SetPage& page : std::span{&SetPage::of(first), set_pages.end()}) {
    admin::Search search = search_in(visit, {page.set});
    if (page.set != first) search.from = {};
    std::optional<Page> job;
    const admin::SearchResult found = look(visit, search, job);
    if (job) return std::move(*job);
    if (!found.next) continue;
    const auto& [passed, last] = *found.next;
    return {"Find a job",
            "job_search",
            {{"id", id},
             {"page", page.name},
             {"end", grouped(passed)},
             {"total", grouped(found.total)},
             {"percent", percent_of(passed, found.total)},
             {"next", link("job", {{"id", id},
                                   {"in", to_string(page.set)},
                                   {"from", std::to_string(passed)},
                                   {"last", last}})}}};
  }
  throw HttpError{
      404, fmt::format("No set holds the job {}. It may have finished.", shortened(id, 100))};
}

Page one_job(const Visit& visit) {
  if (!visit.text("id")) throw ConfigError{"Give the id of a job."};
  if (const auto set = visit.parsed("set", admin::parse_job_set)) {
    if (std::optional<Page> page = look_nearby(visit, *set)) return std::move(*page);
  }
  return look_everywhere(visit);
}

}  // namespace

void add_job(Routes& routes) {
  routes.pages["job"] = one_job;
}

}  // namespace interlock::web
