#include "web/pages/job_query.hpp"

#include <algorithm>

#include "support/random.hpp"
#include "support/text.hpp"
#include "web/wording.hpp"

namespace interlock::web {

const SetPage& SetPage::of(admin::JobSet set) {
  return *std::ranges::find(set_pages, set, &SetPage::set);
}

JobQuery::JobQuery(const Visit& visit, admin::JobSet set)
    : page{SetPage::of(set)},
      saved_as{visit["search"]},
      text{visit["q"]},
      arguments{visit.visitor.sees_arguments_of(to_string(set)) ? Arguments::revealed
                                                                : Arguments::hidden},
      selection{{set, visit.text("class"), visit.text("queue")}} {
  if (!saved_as.empty()) {
    const auto saved = std::ranges::find(visit.visitor.searches, saved_as, &SavedSearch::name);
    if (saved == visit.visitor.searches.end()) {
      throw HttpError{404,
                      "That search belongs to another session, or is forgotten. Search again."};
    }
    text = saved->text;
    selection.filter = {set, saved->class_name, saved->queue};
  }
  if (text.empty()) return;
  selection.test = [&jobs = visit.dashboard.job_text, wanted = lowercase(text), seen = arguments](
                       const admin::FoundJob& job) { return jobs.mentions(job, wanted, seen); };
}

Fields JobQuery::fields() const {
  const admin::JobFilter& filter = selection.filter;
  const std::string next_search = random_hex(8);
  return {{"set", to_string(filter.set)},
          {"class", filter.class_name},
          {"queue", filter.queue},
          {"q", text},
          {"next_search", next_search},
          {"next_search_link", link(page.name, {{"search", next_search}})},
          {"filtered", filter.class_name || filter.queue || !text.empty()},
          {"revealed", arguments == Arguments::revealed}};
}

std::string JobQuery::address() const {
  if (!saved_as.empty()) return link(page.name, {{"search", saved_as}});
  return link(page.name, {{"class", selection.filter.class_name.value_or("")},
                          {"queue", selection.filter.queue.value_or("")},
                          {"q", text}});
}

std::string JobQuery::describe() const {
  std::string filter = selection.filter.describe();
  if (text.empty()) return filter;
  return filter + ", text " +
         (arguments == Arguments::hidden ? in_quotes(text) : "in revealed arguments");
}

void save_search(const Visit& visit) {
  constexpr std::size_t most = 20;
  const SavedSearch search{visit["search"], visit["q"], visit.text("class"), visit.text("queue")};
  require_name("a search's name", search.name);
  visit.dashboard.authenticator.update(visit.visitor, [&](Visitor& visitor) {
    visitor.searches.insert(visitor.searches.begin(), search);
    if (visitor.searches.size() > most) visitor.searches.pop_back();
  });
}

std::string job_link(const std::string& id, const admin::JobFilter& source, std::int64_t index) {
  return link("job", {{"id", id},
                      {"set", to_string(source.set)},
                      {"class", source.class_name.value_or("")},
                      {"queue", source.queue.value_or("")},
                      {"near", std::to_string(index)}});
}

std::string reveal_scope(const std::string& id) {
  return "jid " + id;
}

admin::Search search_for(const Visit& visit, admin::Selection selection) {
  return {.selection = std::move(selection),
          .name_of = std::bind_front(&JobText::exact_name_of, &visit.dashboard.job_text),
          .from = {visit.integer("from").value_or(0), visit["last"]},
          .deadline = visit.deadline};
}

}  // namespace interlock::web
