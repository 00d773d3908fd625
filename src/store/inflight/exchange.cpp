#include "store/inflight/exchange.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "store/inflight/ack.hpp"
#include "store/queue_weights.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;
using redis::Reply;

constexpr std::size_t most_queues_per_fetch = 8;
/// What one script call takes, unless a single job is larger.
constexpr std::size_t byte_budget = std::size_t{1} << 20;
constexpr std::size_t watcher_byte_budget = std::size_t{32} * 1024;

/// An error about this request's keys, which sending it again would not mend.
bool is_lasting(const Reply& reply) {
  return reply.is_error("WRONGTYPE") || reply.is_error("NOPERM");
}

/// The arguments that `read_demand` in shared/grant.lua reads.
void add_demand(ScriptCall& call, const Keyspace& keys, std::string_view owner,
                const ParkedQueueRequest& request) {
  const ParkedQueue& parked_queue = *request.parked_queue;
  const auto& [concurrency, rate, key_argument] = request.limit;
  const auto [slots, field] = slot_entry(keys, owner, parked_queue);
  call.add(concurrency ? call.position_of_new(slots) : 0, field, concurrency.value_or(0));
  const double spacing = rate ? to_seconds(rate->period) / static_cast<double>(rate->count) : 0;
  call.add(rate ? call.position_of_new(keys.rate(parked_queue)) : 0,
           fmt::format("{}", spacing * 1000));
  call.add(request.slots_in_use, request.admitted, request.fresh, request.most_slots,
           std::min(request.to_take, most_jobs_per_list), request.ahead);
}

Grant to_grant(const Reply& grant) {
  return {static_cast<std::size_t>(grant[0].integer), static_cast<std::size_t>(grant[1].integer),
          std::chrono::milliseconds{grant[2].integer}, grant[3].integer == 1};
}

void add_wrong_types(std::vector<WrongType>& all, const Reply& found) {
  for (const Reply& key : found.elements) all.push_back({key[0].text, key[1].text, key[2].text});
}

}  // namespace

void Exchange::ack(std::span<const Ack> acks) {
  if (acks.empty()) return;
  ack_command_ = commands_.size();
  commands_.push_back(ack_command(partition_.keys, owner_, ++last_number_, acks));
}

void Exchange::free_keys(std::span<const job::DeduplicationKey> keys) {
  if (keys.empty()) return;
  Command& call = commands_.emplace_back(scripts::free_keys);
  for (const auto& key : keys) call.keys(partition_.keys.deduplication(key.name)).add(key.jid);
}

void Exchange::ask_for_grants(std::span<const ParkedQueueRequest> requests) {
  if (requests.empty()) return;
  const Keyspace& keys = partition_.keys;
  ScriptCall call{scripts::grant};
  call.keys(keys.owners(), keys.owned(owner_)).add(owner_, ++last_number_);
  for (const ParkedQueueRequest& request : requests) {
    add_demand(call, keys, owner_, request);
    call.add(request.has_parked);
  }
  grant_command_ = commands_.size();
  commands_.push_back(std::move(call));
}

void Exchange::admit(std::span<const ParkedQueueRequest> requests) {
  if (requests.empty()) return;
  const Keyspace& keys = partition_.keys;
  ScriptCall call{scripts::admit};
  call.keys(keys.owners(), keys.owned(owner_), keys.parked_classes());
  call.add(owner_, last_number_ + std::ssize(requests), byte_budget);
  const std::int64_t first_number = last_number_ + 1;
  for (const ParkedQueueRequest& request : requests) {
    const ParkedQueue& parked_queue = *request.parked_queue;
    const std::int64_t number = ++last_number_;
    call.add(call.position_of_new(keys.parked_queue(parked_queue)),
             call.position_of(keys.parked_queues(parked_queue.parked_class)), parked_queue.name,
             parked_queue.parked_class.id(), keys.queue(parked_queue.parked_class.queue));
    call.add(call.position_of_new(keys.in_flight(owner_, number)), number);
    call.add(request.grant.has_value());
    if (const std::optional<Grant>& grant = request.grant) {
      call.add(grant->slots, grant->starts, to_milliseconds(grant->wait), grant->is_full);
    } else {
      add_demand(call, keys, owner_, request);
    }
  }
  admit_command_ = commands_.size();
  commands_.push_back(std::move(call));
  for (std::int64_t number = first_number; const ParkedQueueRequest& request : requests) {
    const bool may_take = request.grant ? request.grant->starts > 0 : request.to_take > 0;
    parked_queue_readings_.emplace_back(request.parked_queue->parked_class.queue,
                                        may_take ? std::optional{read_list(number)} : std::nullopt);
    ++number;
  }
}

void Exchange::fetch(std::span<const QueueOption> queues, std::size_t count,
                     std::optional<std::int64_t> newest_seen) {
  const std::int64_t trip_start = newest_seen ? last_number_ + 1 : 1;
  for (std::size_t asked = 0; asked < count; asked += most_jobs_per_list) {
    add_fetch(queues, std::min(count - asked, most_jobs_per_list), trip_start,
              newest_seen.value_or(0));
  }
}

void Exchange::add_fetch(std::span<const QueueOption> queues, std::size_t count,
                         std::int64_t trip_start, std::int64_t newest_seen) {
  if (queues.empty()) return;
  const Keyspace& keys = partition_.keys;
  const std::size_t draws = std::min(count, most_queues_per_fetch);
  const auto list_count = static_cast<std::int64_t>(std::min(draws, queues.size()));
  const std::int64_t first_number = last_number_ + 1;
  last_number_ += list_count;

  Fetch& fetch = fetches_.emplace_back(Fetch{commands_.size()});
  Command& call = commands_.emplace_back(scripts::fetch);
  call.keys(keys.owners(), keys.owned(owner_));
  for (auto number = first_number; number <= last_number_; ++number) {
    call.keys(keys.in_flight(owner_, number));
  }
  for (const QueueOption& queue : queues) call.keys(keys.queue(queue.name));
  call.keys(keys.dead());
  call.add(owner_, first_number, list_count, count);
  call.add(trip_start == 0 ? watcher_byte_budget : byte_budget, trip_start, newest_seen);
  if (const std::vector<int> weights = weights_of(queues); weights.size() > 1) {
    for (const int weight : weights) call.add(weight);
    for (std::size_t draw = 0; draw < draws; ++draw) call.add(fmt::format("{}", random_fraction()));
  }
  for (auto number = first_number; number <= last_number_; ++number) {
    fetch.readings.push_back(read_list(number));
  }
}

Exchange::Reading Exchange::read_list(std::int64_t number) {
  commands_.push_back(read_list_command(partition_.keys, owner_, number));
  return {number, commands_.size() - 1};
}

Exchange::Answer Exchange::interpret(std::vector<Reply> replies) {
  Answer answer;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply& reply = replies[index];
    const bool takes_jobs = index == grant_command_ || index == admit_command_ ||
                            commands_[index].script() == &scripts::fetch;
    if (index == ack_command_ && (reply.is_error("OOM") || is_lasting(reply))) {
      answer.is_full = reply.is_error("OOM");
      answer.unacked = answer.is_full ? "Redis is out of memory" : printable(reply.text);
    } else if (takes_jobs && is_lasting(reply)) {
      answer.refusal = printable(reply.text);
    } else {
      redis::throw_if_refused(commands_[index], reply);
      answer.unregistered = answer.unregistered || (takes_jobs && reply.is_nil());
    }
  }
  const auto succeeded = [&](std::optional<std::size_t> index) {
    return index && !replies[*index].elements.empty();
  };
  for (const std::optional<std::size_t>& index : {ack_command_, grant_command_, admit_command_}) {
    if (succeeded(index)) add_wrong_types(answer.wrong_types, replies[*index].elements.back());
  }
  if (succeeded(ack_command_)) answer.restored = Acked::from(replies[*ack_command_]).restored;
  if (succeeded(grant_command_)) {
    std::ranges::transform(replies[*grant_command_][0].elements, std::back_inserter(answer.grants),
                           to_grant);
  }
  if (succeeded(admit_command_)) collect_parked_queues(replies, answer);
  for (const Fetch& fetch : fetches_) collect_fetched(fetch, replies, answer);
  return answer;
}

InFlightList Exchange::collect(const Reading& reading, std::string queue,
                               std::vector<Reply>& replies) {
  Reply& jobs = replies[reading.command];
  // After SCRIPT FLUSH the script runs second, so the first reading came too early.
  if (jobs.text.empty()) jobs = partition_.database.call(commands_[reading.command]);
  return to_list(reading.number, std::move(queue), std::move(jobs));
}

void Exchange::collect_parked_queues(std::vector<Reply>& replies, Answer& answer) {
  for (std::size_t index = 0; const Reply& parked_queue : replies[*admit_command_][0].elements) {
    const auto count = [&](std::size_t field) {
      return static_cast<std::size_t>(parked_queue[field].integer);
    };
    const auto& [queue, reading] = parked_queue_readings_.at(index++);
    answer.parked_queues.push_back({
        .slots = count(0),
        .starts = count(1),
        .taken = count(2) > 0 ? std::optional{collect(*reading, queue, replies)} : std::nullopt,
        .still_parked = count(3),
        .wait = std::chrono::milliseconds{parked_queue[4].integer},
    });
  }
}

void Exchange::collect_fetched(const Fetch& fetch, std::vector<Reply>& replies, Answer& answer) {
  const Reply& reply = replies[fetch.command];
  if (reply.elements.empty()) return;
  answer.was_cut_short = answer.was_cut_short || reply[0].integer == 1;
  if (reply.elements.size() > 2) answer.unseen_list = reply[2].integer;
  for (std::size_t index = 0; const Reply& source : reply[1].elements) {
    const Reading& reading = fetch.readings.at(index++);
    const std::string& queue_key = source[0].text;
    if (queue_key.empty()) continue;
    InFlightList list = collect(reading, partition_.keys.queue_name(queue_key), replies);
    if (source.elements.size() > 1) list.oversized = source[1].integer;
    answer.lists.push_back(std::move(list));
  }
}

}  // namespace interlock::store
