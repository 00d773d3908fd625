#include "server/simulation/model_redis.hpp"

#include <algorithm>
#include <ranges>

namespace interlock::test {

using server::Destination;

ModelRedis::Answer ModelRedis::run(const Request& request) {
  Owner& owner = owners[request.owner];
  server::RoundTrip& trip = *request.trip;
  ack(owner, trip.acks.acks());
  for (const job::DeduplicationKey& key : trip.keys) freed_keys.insert(std::stoi(key.jid));
  if (!owner.is_registered) return {.unregistered = true};

  Answer answer;
  for (const store::ParkedQueueRequest& each : trip.grants) {
    answer.grants.push_back(request.is_repeat ? recall_grant(owner, each)
                                              : grant(owner, each, each.to_take, each.has_parked));
  }
  std::int64_t number = request.number;
  for (const store::ParkedQueueRequest& each : trip.admissions)
    answer.parked_queues.push_back(admit(request, each, number++));
  if (trip.fetch == 0) return answer;
  answer.was_cut_short = request.is_repeat;
  if (!request.is_repeat && owner.is_ahead_of(request.newest_seen)) {
    answer.was_cut_short = true;
    answer.unseen_list = owner.newest;
  } else if (!request.is_repeat && !queue.empty()) {
    take(queue, trip.fetch, owner, owner.newest = number);
  }
  if (owner.lists.contains(number)) answer.lists.push_back(read(request.owner, number));
  return answer;
}

std::optional<store::InFlightList> ModelRedis::run_watcher(int server, std::int64_t number,
                                                           std::int64_t newest_seen) {
  Owner& owner = owners[server];
  if (!owner.is_registered || owner.is_ahead_of(newest_seen)) return std::nullopt;
  take(queue, 1, owner, owner.newest = number);
  return read(server, number);
}

void ModelRedis::move(Owner& owner, const store::Ack& ack, const store::Ack::Entry& entry,
                      bool to_front) {
  const auto list = owner.lists.find(ack.list);
  const store::Transition* transition = entry.transition;
  const Destination destination =
      transition != nullptr ? transition->destination : Destination::nowhere;
  if (list == owner.lists.end() || (destination == Destination::front) != to_front) return;
  const int job = std::exchange(list->second.at(entry.index), -1);
  if (job < 0) return;
  if (destination == Destination::nowhere) {
    finished.insert(job);
    return;
  }
  std::deque<int>& target = transition->parked_queue ? parked[*transition->parked_queue] : queue;
  to_front ? target.push_front(job) : target.push_back(job);
}

void ModelRedis::ack(Owner& owner, const std::vector<store::Ack>& acks) {
  for (const store::Ack& ack : acks | std::views::reverse) {
    for (const store::Ack::Entry& entry : ack.entries | std::views::reverse)
      move(owner, ack, entry, true);
  }
  for (const store::Ack& ack : acks) {
    for (const store::Ack::Entry& entry : ack.entries) move(owner, ack, entry, false);
    if (!ack.ends_list || !owner.lists.contains(ack.list)) continue;
    for (const auto list = owner.lists.extract(ack.list); const int job : list.mapped()) {
      if (job >= 0) finished.insert(job);
    }
  }
}

std::size_t ModelRedis::free_slots(const Owner& owner,
                                   const store::ParkedQueueRequest& request) const {
  if (!request.limit.concurrency) return 1'000'000;
  std::int64_t free = *request.limit.concurrency;
  for (const auto& [id, other] : owners)
    free -= &other != &owner ? static_cast<std::int64_t>(other.slots) : 0;
  return static_cast<std::size_t>(std::max<std::int64_t>(free, 0));
}

store::Grant ModelRedis::grant(Owner& owner, const store::ParkedQueueRequest& request,
                               std::size_t to_take, bool has_parked) {
  const std::size_t usable = std::min(free_slots(owner, request), request.most_slots);
  const std::size_t room = usable - std::min(usable, request.admitted);
  const std::size_t wanted = has_parked ? std::min(to_take, room + request.ahead) : request.fresh;
  const std::size_t starts = usable > 0 ? wanted : 0;
  const std::size_t slots = std::min(usable, request.admitted + starts);
  if (request.limit.concurrency) owner.slots = std::max(slots, request.slots_in_use);
  return {slots, starts};
}

store::Grant ModelRedis::recall_grant(const Owner& owner,
                                      const store::ParkedQueueRequest& request) const {
  return {request.limit.concurrency ? std::min(free_slots(owner, request), owner.slots)
                                    : request.most_slots};
}

store::ParkedQueueAnswer ModelRedis::admit(const Request& request,
                                           const store::ParkedQueueRequest& admission,
                                           std::int64_t number) {
  Owner& owner = owners[request.owner];
  std::deque<int>& jobs = parked[*admission.parked_queue];
  store::ParkedQueueAnswer answer;
  if (request.is_repeat) {
    answer.slots = admission.grant.value_or(recall_grant(owner, admission)).slots;
  } else {
    const std::size_t most =
        std::min(jobs.size(), admission.grant ? admission.grant->starts : admission.to_take);
    const store::Grant granted =
        admission.grant ? *admission.grant : grant(owner, admission, most, !jobs.empty());
    answer = {granted.slots, jobs.empty() ? granted.starts : 0};
    take(jobs, std::min(most, granted.starts), owner, number);
  }
  if (owner.lists.contains(number)) answer.taken = read(request.owner, number);
  answer.still_parked = jobs.size();
  return answer;
}

void ModelRedis::take(std::deque<int>& from, std::size_t count, Owner& owner, std::int64_t number) {
  for (; count > 0 && !from.empty(); --count, from.pop_front())
    owner.lists[number].push_back(from.front());
}

store::InFlightList ModelRedis::read(int owner, std::int64_t number) {
  constexpr std::size_t width = 4;
  const std::vector<int>& jobs = owners[owner].lists.at(number);
  std::string text;
  for (const int job : jobs) text += std::to_string(10'000 + job).substr(1);
  store::InFlightList list{number, "default", {}, std::make_shared<const std::string>(text)};
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    list.payloads.push_back(std::string_view{*list.bytes}.substr(index * width, width));
  }
  return list;
}

bool ModelRedis::renew(int owner) {
  return std::exchange(owners[owner].is_registered, true);
}

void ModelRedis::recover(int owner) {
  for (const auto& [number, jobs] : owners[owner].lists | std::views::reverse) {
    for (const int job : jobs | std::views::reverse) {
      if (job >= 0) queue.push_front(job);
    }
  }
  owners.erase(owner);
}

std::multiset<int> ModelRedis::everywhere() const {
  std::multiset<int> jobs{queue.begin(), queue.end()};
  jobs.insert(finished.begin(), finished.end());
  for (const auto& [name, waiting] : parked) jobs.insert(waiting.begin(), waiting.end());
  for (const auto& [id, owner] : owners) {
    for (const auto& [number, list] : owner.lists) jobs.insert(list.begin(), list.end());
  }
  jobs.erase(-1);
  return jobs;
}

bool ModelRedis::is_clean() const {
  return std::ranges::all_of(owners | std::views::values, [](const Owner& owner) {
    return owner.lists.empty() && owner.slots == 0;
  });
}

}  // namespace interlock::test
