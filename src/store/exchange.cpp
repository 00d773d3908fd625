#include "store/exchange.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "store/settle.hpp"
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
constexpr std::size_t doorbell_byte_budget = std::size_t{32} * 1024;

/// An error about this request's keys, which sending it again would not mend.
bool is_lasting(const Reply& reply) {
  return reply.is_error("WRONGTYPE") || reply.is_error("NOPERM");
}

/// The arguments that `read_demand` in shared/grant.lua reads.
void add_demand(ScriptCall& call, const Keyspace& keys, std::string_view holder,
                const LotRequest& request) {
  const Lot& lot = *request.lot;
  const auto& [concurrency, rate, key_argument] = request.limit;
  const auto [slots, field] = slot_entry(keys, holder, lot);
  call.add(concurrency ? call.position_of_new(slots) : 0, field, concurrency.value_or(0));
  const double spacing = rate ? to_seconds(rate->period) / static_cast<double>(rate->count) : 0;
  call.add(rate ? call.position_of_new(keys.rate(lot)) : 0, fmt::format("{}", spacing * 1000));
  call.add(request.slots_in_use, request.admitted, request.fresh, request.most_slots,
           std::min(request.to_take, most_jobs_per_batch), request.ahead);
}

Grant to_grant(const Reply& grant) {
  return {static_cast<std::size_t>(grant[0].integer), static_cast<std::size_t>(grant[1].integer),
          std::chrono::milliseconds{grant[2].integer}, grant[3].integer == 1};
}

}  // namespace

void Exchange::settle(std::span<const Settlement> settlements) {
  if (settlements.empty()) return;
  settle_command_ = commands_.size();
  commands_.push_back(settle_command(partition_.keys, holder_, ++last_number_, settlements));
}

void Exchange::free_keys(std::span<const job::DeduplicationKey> keys) {
  if (keys.empty()) return;
  Command& call = commands_.emplace_back(scripts::free_keys);
  for (const auto& key : keys) call.keys(partition_.keys.deduplication(key.name)).add(key.jid);
}

void Exchange::announce(const Trial& trial) {
  commands_.emplace_back(scripts::announce_trial)
      .keys(partition_.keys.held(holder_))
      .add(fmt::format("{}:{}:{}", trial.suspect.batch, trial.suspect.index,
                       trial.shared ? "shared" : "alone"));
}

void Exchange::ask_for_grants(std::span<const LotRequest> requests) {
  if (requests.empty()) return;
  const Keyspace& keys = partition_.keys;
  ScriptCall call{scripts::grant};
  call.keys(keys.holders(), keys.held(holder_)).add(holder_, ++last_number_);
  for (const LotRequest& request : requests) {
    add_demand(call, keys, holder_, request);
    call.add(request.has_parked);
  }
  grant_command_ = commands_.size();
  commands_.push_back(std::move(call));
}

void Exchange::admit(std::span<const LotRequest> requests) {
  if (requests.empty()) return;
  const Keyspace& keys = partition_.keys;
  ScriptCall call{scripts::admit};
  call.keys(keys.holders(), keys.held(holder_), keys.parked_classes());
  call.add(holder_, last_number_ + std::ssize(requests), byte_budget);
  const std::int64_t first_number = last_number_ + 1;
  for (const LotRequest& request : requests) {
    const Lot& lot = *request.lot;
    const std::int64_t number = ++last_number_;
    call.add(call.position_of_new(keys.lot(lot)), call.position_of(keys.lots(lot.owner)), lot.name,
             lot.owner.id(), keys.queue(lot.owner.queue));
    call.add(call.position_of_new(keys.batch(holder_, number)), number);
    call.add(request.grant.has_value());
    if (const std::optional<Grant>& grant = request.grant) {
      call.add(grant->slots, grant->starts, to_milliseconds(grant->wait), grant->is_full);
    } else {
      add_demand(call, keys, holder_, request);
    }
  }
  admit_command_ = commands_.size();
  commands_.push_back(std::move(call));
  for (std::int64_t number = first_number; const LotRequest& request : requests) {
    const bool may_take = request.grant ? request.grant->starts > 0 : request.to_take > 0;
    lot_readings_.emplace_back(request.lot->owner.queue,
                               may_take ? std::optional{read_batch(number)} : std::nullopt);
    ++number;
  }
}

void Exchange::fetch(std::span<const QueueOption> queues, std::size_t count) {
  for (std::size_t asked = 0; asked < count; asked += most_jobs_per_batch) {
    add_fetch(queues, std::min(count - asked, most_jobs_per_batch), false);
  }
}

void Exchange::add_fetch(std::span<const QueueOption> queues, std::size_t count,
                         bool for_doorbell) {
  if (queues.empty()) return;
  const Keyspace& keys = partition_.keys;
  const std::size_t draws = std::min(count, most_queues_per_fetch);
  const auto batch_count = static_cast<std::int64_t>(std::min(draws, queues.size()));
  const std::int64_t first_number = last_number_ + 1;
  last_number_ += batch_count;

  Fetch& fetch = fetches_.emplace_back(Fetch{commands_.size()});
  Command& call = commands_.emplace_back(scripts::fetch);
  call.keys(keys.holders(), keys.held(holder_));
  for (auto number = first_number; number <= last_number_; ++number) {
    call.keys(keys.batch(holder_, number));
  }
  for (const QueueOption& queue : queues) call.keys(keys.queue(queue.name));
  call.keys(keys.dead());
  call.add(holder_, first_number, batch_count, count);
  call.add(for_doorbell ? doorbell_byte_budget : byte_budget, for_doorbell);
  const auto has_weight = [](const QueueOption& queue) { return queue.weight.has_value(); };
  if (queues.size() > 1 && std::ranges::any_of(queues, has_weight)) {
    for (const QueueOption& queue : queues) call.add(std::max(queue.weight.value_or(1), 1));
    for (std::size_t draw = 0; draw < draws; ++draw) call.add(fmt::format("{}", random_fraction()));
  }
  for (auto number = first_number; number <= last_number_; ++number) {
    fetch.readings.push_back(read_batch(number));
  }
}

Exchange::Reading Exchange::read_batch(std::int64_t number) {
  commands_.push_back(read_batch_command(partition_.keys, holder_, number));
  return {number, commands_.size() - 1};
}

Exchange::Answer Exchange::interpret(std::vector<Reply> replies) {
  Answer answer;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const Reply& reply = replies[index];
    const bool takes_jobs = index == grant_command_ || index == admit_command_ ||
                            commands_[index].script() == &scripts::fetch;
    if (index == settle_command_ && (reply.is_error("OOM") || is_lasting(reply))) {
      answer.is_full = reply.is_error("OOM");
      answer.unsettled = answer.is_full ? "Redis is out of memory" : printable(reply.text);
    } else if (takes_jobs && is_lasting(reply)) {
      answer.refusal = printable(reply.text);
    } else {
      redis::throw_if_refused(commands_[index], reply);
      answer.unregistered = answer.unregistered || (takes_jobs && reply.is_nil());
    }
  }
  if (settle_command_ && !answer.unsettled) {
    answer.restored = Settled::from(replies[*settle_command_]).restored;
  }
  if (grant_command_) {
    std::ranges::transform(replies[*grant_command_].elements, std::back_inserter(answer.grants),
                           to_grant);
  }
  if (admit_command_) collect_lots(replies, answer);
  for (const Fetch& fetch : fetches_) collect_fetched(fetch, replies, answer);
  return answer;
}

Batch Exchange::collect(const Reading& reading, std::string queue, std::vector<Reply>& replies) {
  Reply& jobs = replies[reading.command];
  // After SCRIPT FLUSH the script runs second, so the first reading came too early.
  if (jobs.text.empty()) jobs = partition_.database.call(commands_[reading.command]);
  return to_batch(reading.number, std::move(queue), std::move(jobs));
}

void Exchange::collect_lots(std::vector<Reply>& replies, Answer& answer) {
  for (std::size_t index = 0; const Reply& lot : replies[*admit_command_].elements) {
    const auto count = [&](std::size_t field) {
      return static_cast<std::size_t>(lot[field].integer);
    };
    const auto& [queue, reading] = lot_readings_.at(index++);
    answer.lots.push_back({
        .slots = count(0),
        .starts = count(1),
        .taken = count(2) > 0 ? std::optional{collect(*reading, queue, replies)} : std::nullopt,
        .still_parked = count(3),
        .wait = std::chrono::milliseconds{lot[4].integer},
    });
  }
}

void Exchange::collect_fetched(const Fetch& fetch, std::vector<Reply>& replies, Answer& answer) {
  const Reply& reply = replies[fetch.command];
  if (reply.elements.empty()) return;
  answer.was_cut_short = answer.was_cut_short || reply[0].integer == 1;
  for (std::size_t index = 0; const Reply& source : reply[1].elements) {
    const Reading& reading = fetch.readings.at(index++);
    const std::string& queue_key = source[0].text;
    if (queue_key.empty()) continue;
    Batch batch = collect(reading, partition_.keys.queue_name(queue_key), replies);
    if (source.elements.size() > 1) batch.oversized = source[1].integer;
    answer.batches.push_back(std::move(batch));
  }
}

}  // namespace interlock::store
