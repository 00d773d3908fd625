#include "store/push.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using job::NewJob;
using redis::Command;

// Each step keeps Redis busy for about a millisecond.
constexpr std::size_t most_plain_jobs = 2000;
constexpr std::size_t most_scripted_jobs = 250;
constexpr std::size_t most_bytes = std::size_t{1} << 20;

ScriptCall push_call(const redis::Script& script, const Keyspace& keys) {
  ScriptCall call{script};
  call.keys(keys.queues(), keys.duplicate_count());
  return call;
}

void add_job(ScriptCall& call, const Keyspace& keys, const NewJob& job) {
  call.add_claim(keys, job.key);
  call.add(call.position_of(job.at ? keys.schedule() : keys.queue(job.queue)),
           job.at ? epoch_seconds(*job.at) : "", job.queue, job.payload);
}

Receipt receipt_for(std::string_view jid, const std::string& rival) {
  return rival.empty() ? Receipt{std::string{jid}} : Receipt{rival, Receipt::Status::duplicate};
}

/// Jobs that go to Redis as one command, which takes all of them or none.
struct Step {
  std::span<const NewJob> jobs;
  /// Whether they all go to the same key and take no deduplication key.
  bool plain = true;
};

Step next_step(std::span<const NewJob> jobs) {
  const NewJob& first = jobs.front();
  Step step;
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < std::min(jobs.size(), most_plain_jobs); ++count) {
    const NewJob& job = jobs[count];
    const bool alike =
        !job.key && (first.at ? job.at.has_value() : !job.at && job.queue == first.queue);
    if (bytes >= most_bytes || (count >= most_scripted_jobs && !(alike && step.plain))) break;
    step.plain = step.plain && alike;
    bytes += job.payload.size();
  }
  step.jobs = jobs.first(count);
  return step;
}

std::vector<Command> commands_for(const Step& step, const Keyspace& keys) {
  std::vector<Command> commands;
  commands.reserve(2);
  const NewJob& first = step.jobs.front();
  if (!step.plain) {
    ScriptCall call = push_call(scripts::push, keys);
    for (const NewJob& job : step.jobs) add_job(call, keys, job);
    commands.push_back(std::move(call));
  } else if (first.at) {
    Command& add = commands.emplace_back("ZADD", keys.schedule());
    for (const NewJob& job : step.jobs) add.add(epoch_seconds(*job.at), job.payload);
  } else {
    commands.emplace_back("SADD", keys.queues(), first.queue);
    Command& add = commands.emplace_back("LPUSH", keys.queue(first.queue));
    for (const NewJob& job : step.jobs) add.add(job.payload);
  }
  return commands;
}

void push_step(Store& store, const Step& step, std::vector<Receipt>& receipts) {
  const std::vector<Command> commands = commands_for(step, store.keys);
  // Only the last command decides whether the jobs are in.
  const auto [replies, confirmed] = store.database.send({.commands = commands, .confirm = true});
  redis::throw_if_refused(commands.back(), replies.back());
  for (std::size_t index = 0; index < step.jobs.size(); ++index) {
    receipts.push_back(
        receipt_for(step.jobs[index].jid, step.plain ? "" : replies.back()[index].text));
    receipts.back().confirmed = confirmed || !receipts.back();
  }
}

}  // namespace

std::vector<Receipt> push(Store& store, std::span<const NewJob> jobs) {
  std::vector<Receipt> receipts;
  receipts.reserve(jobs.size());
  while (receipts.size() < jobs.size()) {
    const Step step = next_step(jobs.subspan(receipts.size()));
    const auto explain = [&](const Error& cause, std::string_view fate) {
      if (jobs.size() == 1) return fmt::format("enqueueing job {}: {}", jobs[0].jid, cause.what());
      return fmt::format("enqueueing {} jobs: the first {} are in, the next {} {}: {}", jobs.size(),
                         receipts.size(), step.jobs.size(), fate, cause.what());
    };
    try {
      push_step(store, step, receipts);
    } catch (const OutcomeUnknown& cause) {
      throw OutcomeUnknown{explain(cause, "may be")};
    } catch (const RedisUnavailable& cause) {
      throw RedisUnavailable{explain(cause, "were not sent")};
    } catch (const RedisError& cause) {
      throw RedisError{explain(cause, "were refused")};
    }
  }
  return receipts;
}

std::string cron_id(std::string_view name, std::string_view expression) {
  return fmt::format("{}\n{}", name, expression);
}

std::vector<std::chrono::sys_seconds> begin_cron(Store& store, std::span<const std::string> ids,
                                                 std::chrono::sys_seconds now) {
  std::vector<Command> commands;
  Command read{"HMGET", store.keys.cron_ticks()};
  for (const std::string& id : ids) {
    commands.emplace_back("HSETNX", store.keys.cron_ticks(), id, now.time_since_epoch().count());
    read.add(id);
  }
  commands.push_back(std::move(read));
  const std::vector<redis::Reply> replies = store.database.call(commands);
  std::vector<std::chrono::sys_seconds> ticks;
  ticks.reserve(ids.size());
  for (const redis::Reply& tick : replies.back().elements) {
    ticks.push_back(std::chrono::floor<std::chrono::seconds>(from_epoch_seconds(tick.number())));
  }
  return ticks;
}

std::optional<Receipt> record_tick(Store& store, std::string_view id, std::chrono::sys_seconds tick,
                                   const NewJob* job) {
  ScriptCall call = push_call(scripts::cron_tick, store.keys);
  call.keys(store.keys.cron_ticks()).add(id, tick.time_since_epoch().count());
  if (job != nullptr) add_job(call, store.keys, *job);
  const redis::Reply rival = store.database.call(call);
  if (rival.is_nil()) return std::nullopt;
  return receipt_for(job != nullptr ? job->jid : "", rival.text);
}

Time redis_time(Store& store) {
  const redis::Reply time = store.database.call(Command{"TIME"});
  return from_epoch_seconds(time[0].number() + time[1].number() / 1e6);
}

}  // namespace interlock::store
