#include "admin/sampling.hpp"

#include <algorithm>

#include "store/inspect/list_reader.hpp"

namespace interlock::admin {
namespace {

void visit_if_readable(const JobVisitor& visit, JobSet set, std::string_view text,
                       std::string_view queue) {
  if (const auto payload = job::Payload::try_parse(text)) {
    visit(set, *payload, queue.empty() ? payload->queue() : queue);
  }
}

/// Starts with a page that was read already, which for most queues is enough.
void sample_list(const JobList& list, std::vector<std::string> page, std::int64_t most,
                 const JobVisitor& visit) {
  std::optional<store::ListReader> reader;
  if (std::ssize(page) < std::min(list.length, most)) {
    page = reader.emplace(list.partition, list.key).next();
  }
  for (std::int64_t seen = 0; !page.empty();) {
    for (const std::string& text : page) visit_if_readable(visit, JobSet::queue, text, list.queue);
    seen += std::ssize(page);
    page = reader && seen < most ? reader->next() : std::vector<std::string>{};
  }
}

/// Returns whether no queue had more.
bool sample_queues(Store& store, std::int64_t most, const JobVisitor& visit) {
  constexpr std::size_t lists_at_once = 32;
  bool complete = true;
  std::vector<JobList> lists;
  std::vector<std::string> keys;
  const auto read_lists = [&] {
    for (std::size_t index = 0; auto& page : store::oldest_pages(store.database, keys)) {
      sample_list(lists[index++], std::move(page), most, visit);
    }
    lists.clear();
    keys.clear();
  };
  for_each_list(store, {JobSet::queue}, [&](const JobList& list) {
    if (list.length == 0) return true;
    complete = complete && list.length <= most;
    keys.push_back(lists.emplace_back(list).key);
    if (lists.size() == lists_at_once) read_lists();
    return true;
  });
  if (!lists.empty()) read_lists();
  return complete;
}

}  // namespace

bool sample_jobs(Store& store, std::int64_t most, const JobVisitor& visit) {
  bool complete = true;
  for (const JobSet set : {JobSet::schedule, JobSet::retry, JobSet::busy}) {
    std::int64_t seen = 0;
    for_each_page(store, {set}, [&](std::span<FoundJob> page) {
      for (const FoundJob& found : page) visit_if_readable(visit, set, found.payload, found.queue);
      return (seen += std::ssize(page)) <= most;
    });
    complete = complete && seen <= most;
  }
  return sample_queues(store, most, visit) && complete;
}

}  // namespace interlock::admin
