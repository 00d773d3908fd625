#include "admin/jobs.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "job/payload.hpp"
#include "store/inflight/owners.hpp"
#include "store/inspect/list_reader.hpp"
#include "store/inspect/queues.hpp"
#include "store/inspect/set_reader.hpp"
#include "store/parking/parking.hpp"
#include "store/placement.hpp"
#include "store/processes.hpp"
#include "store/shards.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

constexpr std::array<std::string_view, 6> set_names{"queue", "schedule", "retry",
                                                    "dead",  "parked",   "busy"};

/// Whether the keys that a filter picks hold nothing but matches, so that sizes can be trusted.
bool is_decided_by_keys(const JobFilter& filter) {
  if (filter.jid || filter.set == JobSet::busy) return false;
  if (filter.set == JobSet::parked) return true;
  return !filter.class_name && (filter.set == JobSet::queue || !filter.queue);
}

void for_each_queue(Store& store, const JobFilter& filter, const ListVisitor& visit) {
  const std::vector<std::string> names =
      filter.queue ? std::vector{*filter.queue} : store::queue_names(store);
  std::vector<JobList> lists;
  std::vector<std::string> list_keys;
  for (const store::Partition* partition : store::partitions_of(store, names)) {
    for (const std::string& name : store::queues_in(*partition, names)) {
      lists.push_back({*partition, partition->keys.queue(name), name, "", 0});
      list_keys.push_back(lists.back().key);
    }
  }
  for (std::size_t index = 0;
       const std::int64_t length : store::queue_lengths(store.database, list_keys)) {
    JobList& list = lists[index++];
    list.length = length;
    if (!visit(list)) return;
  }
}

void for_each_parked_queue(Store& store, const JobFilter& filter, const ListVisitor& visit) {
  for (const store::Partition* partition :
       store::with_parked_jobs(store::partitions_of(store, filter.queue))) {
    for (const store::ParkedClass& parked_class : store::parked_classes(*partition)) {
      if (filter.queue.value_or(parked_class.queue) != parked_class.queue) continue;
      if (filter.class_name.value_or(parked_class.class_name) != parked_class.class_name) continue;
      const auto visit_parked_queue = [&](const store::ParkedQueue& parked_queue,
                                          std::int64_t length) {
        return visit({*partition, partition->keys.parked_queue(parked_queue), parked_class.queue,
                      parked_queue.name, length});
      };
      if (!store::for_each_parked_queue(*partition, parked_class, visit_parked_queue)) return;
    }
  }
}

std::optional<store::Location> location_of(std::string_view payload, const auto& reader) {
  return store::is_stand_in(payload) ? std::optional{reader.location()} : std::nullopt;
}

/// One pass over a set.
class Walk {
 public:
  Walk(Store& store, const JobFilter& filter, const PageVisitor& visit, std::int64_t skip)
      : store_{store}, filter_{filter}, visit_{visit} {
    (is_decided_by_keys(filter) ? jump_ : skip_) = skip;
  }

  void through_set(store::SortedSet set) {
    store::MergedSetReader reader{store::partitions_of(store_, filter_.queue), set, jump_};
    for (auto jobs = reader.next(); !jobs.empty(); jobs = reader.next()) {
      for (store::MergedSetReader::Job& job : jobs) {
        const Time at = from_epoch_seconds(parse_number<double>(job.score).value_or(0));
        std::optional<store::Location> location;
        if (store::is_stand_in(job.payload))
          location = {key_of(job.partition->keys, set), job.score};
        offer({filter_.set, std::move(job.payload), store::implied_queue(*job.partition),
               std::move(job.score), at, "", job.partition, std::move(location)});
      }
      if (!deliver()) return;
    }
  }

  bool through_list(const JobList& list) {
    const std::int64_t jump = std::exchange(jump_, std::max<std::int64_t>(jump_ - list.length, 0));
    if (jump >= list.length) return true;
    store::ListReader reader{list.partition, list.key, jump};
    for (auto jobs = reader.next(); !jobs.empty(); jobs = reader.next()) {
      for (std::string& payload : jobs) {
        auto location = location_of(payload, reader);
        offer({.set = filter_.set,
               .payload = std::move(payload),
               .queue = list.queue,
               .place = list.parked_queue,
               .partition = &list.partition,
               .location = std::move(location)});
      }
      if (!deliver()) return false;
    }
    return true;
  }

  void through_busy_jobs() {
    std::map<std::string, std::vector<store::RunningJob>> running;
    for (const store::Partition* partition : store::partitions_of(store_, filter_.queue)) {
      for (const std::string& owner : store::all_owners(*partition)) {
        const auto [jobs, is_new] = running.try_emplace(owner);
        if (is_new) jobs->second = running_jobs(owner);
        if (!through_lists(*partition, owner, jobs->second)) return;
      }
    }
    for (const auto& [info, status] : store::read_processes(store_)) {
      if (info.interlock_version) continue;
      const auto offer_one = [&, &identity = info.identity](store::RunningJob job) {
        offer({JobSet::busy, std::move(job.payload), job.queue, "", job.started_at, identity});
        return deliver();
      };
      if (!store::for_each_running_job(store_, info.identity, offer_one)) return;
    }
  }

 private:
  /// A server reports only the small ones.
  std::vector<store::RunningJob> running_jobs(const std::string& owner) {
    std::vector<store::RunningJob> jobs;
    store::for_each_running_job(store_, owner, [&](store::RunningJob job) {
      jobs.push_back(std::move(job));
      return true;
    });
    return jobs;
  }

  bool through_lists(const store::Partition& partition, const std::string& owner,
                     std::span<const store::RunningJob> running) {
    return for_each_in_flight_page(partition, owner, [&](std::span<FoundJob> page) {
      for (FoundJob& job : page) {
        const auto run = std::ranges::find(running, job.payload, &store::RunningJob::payload);
        if (run != running.end()) job.at = run->started_at;
        offer(std::move(job));
      }
      return deliver();
    });
  }

  void offer(FoundJob job) {
    if (filter_.matches(job.payload, job.queue) && skip_-- <= 0) page_.push_back(std::move(job));
  }

  bool deliver() {
    const bool wants_more = page_.empty() || visit_(page_);
    page_.clear();
    return wants_more;
  }

  Store& store_;
  const JobFilter& filter_;
  const PageVisitor& visit_;
  /// Jobs to pass over by index, and matches to pass over one by one.
  std::int64_t jump_ = 0;
  std::int64_t skip_ = 0;
  std::vector<FoundJob> page_;
};

}  // namespace

std::string_view to_string(JobSet set) {
  return set_names.at(static_cast<std::size_t>(set));
}

JobSet parse_job_set(std::string_view name) {
  return static_cast<JobSet>(choose(name, set_names));
}

std::optional<store::SortedSet> as_sorted_set(JobSet set) {
  if (set == JobSet::schedule) return store::SortedSet::schedule;
  if (set == JobSet::retry) return store::SortedSet::retry;
  if (set == JobSet::dead) return store::SortedSet::dead;
  return std::nullopt;
}

bool JobFilter::matches(std::string_view payload, std::string_view stored_queue) const {
  if (queue && !stored_queue.empty() && stored_queue != *queue) return false;
  const bool payload_names_queue = queue && stored_queue.empty();
  if (!class_name && !jid && !payload_names_queue) return true;
  const auto job = job::Payload::try_parse(payload);
  return job && (!class_name || job->class_name() == *class_name) && (!jid || job->jid() == *jid) &&
         (!payload_names_queue || job->queue() == *queue);
}

std::string JobFilter::describe() const {
  std::string text{to_string(set)};
  if (queue) text += (set == JobSet::queue ? " " : ", queue ") + *queue;
  if (class_name) text += ", class " + *class_name;
  if (jid) text += ", jid " + *jid;
  return text;
}

void for_each_list(Store& store, const JobFilter& filter, const ListVisitor& visit) {
  filter.set == JobSet::queue ? for_each_queue(store, filter, visit)
                              : for_each_parked_queue(store, filter, visit);
}

bool for_each_in_flight_page(const store::Partition& partition, const std::string& owner,
                             const PageVisitor& visit) {
  for (const auto& [number, queue] : store::read_ownership(partition, owner).lists) {
    store::InFlightReader reader{partition, owner, number};
    for (auto jobs = reader.next(); !jobs.empty(); jobs = reader.next()) {
      std::vector<FoundJob> page;
      page.reserve(jobs.size());
      for (std::string& payload : jobs) {
        auto location = location_of(payload, reader);
        page.push_back({JobSet::busy, std::move(payload), queue, "", std::nullopt, owner,
                        &partition, std::move(location)});
      }
      if (!visit(page)) return false;
    }
  }
  return true;
}

void for_each_page(Store& store, const JobFilter& filter, const PageVisitor& visit,
                   std::int64_t skip) {
  Walk walk{store, filter, visit, skip};
  if (const auto sorted = as_sorted_set(filter.set)) {
    walk.through_set(*sorted);
  } else if (filter.set == JobSet::busy) {
    walk.through_busy_jobs();
  } else {
    for_each_list(store, filter, [&](const JobList& list) { return walk.through_list(list); });
  }
}

std::vector<FoundJob> list_jobs(Store& store, const JobFilter& filter, std::int64_t skip,
                                std::size_t most) {
  std::vector<FoundJob> jobs;
  const auto keep = [&](std::span<FoundJob> page) {
    std::ranges::move(page.first(std::min(page.size(), most - jobs.size())),
                      std::back_inserter(jobs));
    return jobs.size() < most;
  };
  for_each_page(store, filter, keep, skip);
  return jobs;
}

std::int64_t count_jobs(Store& store, const JobFilter& filter) {
  std::int64_t count = 0;
  const auto add = [&](std::int64_t more) {
    count += more;
    return true;
  };
  if (!is_decided_by_keys(filter)) {
    for_each_page(store, filter, [&](std::span<FoundJob> page) { return add(std::ssize(page)); });
  } else if (const auto sorted = as_sorted_set(filter.set)) {
    add(store::size_of(store::partitions_of(store), *sorted));
  } else {
    for_each_list(store, filter, [&](const JobList& list) { return add(list.length); });
  }
  return count;
}

// In the order in which jobs travel, so that one that moves on is met further along.
std::optional<FoundJob> find_job(Store& store, const std::string& jid) {
  using enum JobSet;
  for (const JobSet set : {busy, schedule, retry, queue, busy, parked, dead, busy}) {
    std::vector<FoundJob> found = list_jobs(store, {.set = set, .jid = jid}, 0, 1);
    if (!found.empty()) return std::move(found.front());
  }
  return std::nullopt;
}

}  // namespace interlock::admin
