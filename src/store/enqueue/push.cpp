#include "store/enqueue/push.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "store/enqueue/push_call.hpp"
#include "store/scripts.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using job::NewJob;
using redis::Command;

// Each step keeps Redis busy for about a millisecond.
constexpr std::size_t most_plain_jobs = 2000;
constexpr std::size_t most_scheduled_jobs = 500;
constexpr std::size_t most_scripted_jobs = 250;
constexpr std::size_t most_bytes = std::size_t{1} << 20;

/// Jobs that go to Redis in one round trip. Each share of them is one command.
struct Step {
  std::span<const NewJob> jobs;
  /// Whether each share goes to one key, and takes no deduplication key.
  bool plain = true;
};

Step next_step(std::span<const NewJob> jobs) {
  const NewJob& first = jobs.front();
  Step step;
  std::size_t count = 0;
  const std::size_t most = std::min(jobs.size(), first.at ? most_scheduled_jobs : most_plain_jobs);
  for (std::size_t bytes = 0; count < most; ++count) {
    const NewJob& job = jobs[count];
    const bool alike = !job.takes_key() && job.at.has_value() == first.at.has_value();
    if (bytes >= most_bytes || (count >= most_scripted_jobs && !(alike && step.plain))) break;
    step.plain = step.plain && alike;
    bytes += job.payload.size();
  }
  step.jobs = jobs.first(count);
  return step;
}

using Share = std::vector<const NewJob*>;

/// By partition, and if they go straight to a list, by queue.
using Shares = std::map<std::pair<const Partition*, std::string_view>, Share>;

Shares share_out(Router& router, const Step& step) {
  Shares shares;
  const unsigned turn = router.next_turn();
  Share* share = nullptr;
  for (const NewJob& job : step.jobs) {
    const bool follows =
        share != nullptr && !job.key && !share->back()->key && share->back()->queue == job.queue;
    if (!follows) {
      share = &shares[{&router.route(job.queue, job.key, turn),
                       step.plain && !job.at ? job.queue : ""}];
    }
    share->push_back(&job);
  }
  return shares;
}

/// Only the last of the commands that it adds decides whether the jobs are in.
void add_commands(std::vector<Command>& commands, const Keyspace& keys, const Share& share,
                  bool plain) {
  const NewJob& first = *share.front();
  if (!plain) {
    PushCall call{scripts::push, keys};
    for (const NewJob* job : share) call.add_job(*job);
    commands.push_back(std::move(call));
  } else if (first.at) {
    Command& add = commands.emplace_back("ZADD", keys.schedule());
    for (const NewJob* job : share) add.add(epoch_seconds(*job->at), job->payload);
  } else {
    commands.emplace_back("SADD", keys.queues(), first.queue);
    Command& add = commands.emplace_back("LPUSH", keys.queue(first.queue));
    for (const NewJob* job : share) add.add(job->payload);
  }
}

void push_step(Router& router, const Step& step, std::span<Receipt> receipts) {
  const Shares shares = share_out(router, step);
  std::vector<Command> commands;
  commands.reserve(2 * shares.size());
  for (const auto& [place, share] : shares) {
    add_commands(commands, place.first->keys, share, step.plain);
  }
  const redis::Answer answer = router.store.database.send({.commands = commands, .confirm = true});

  const std::size_t stride = commands.size() / shares.size();
  std::size_t refusals = 0;
  std::size_t refused = 0;
  for (std::size_t last = stride - 1; const auto& [place, share] : shares) {
    const redis::Reply& reply = answer.replies[last];
    if (reply.is_error()) {
      ++refusals;
      refused = last;
    }
    for (std::size_t index = 0; index < share.size() && !reply.is_error(); ++index) {
      Receipt& receipt = receipts[share[index] - step.jobs.data()];
      receipt = receipt_for(share[index]->jid, step.plain ? "" : reply[index].text);
      receipt.confirmed = answer.confirmed || !receipt;
    }
    last += stride;
  }
  if (refusals == shares.size())
    redis::throw_if_refused(commands[refused], answer.replies[refused]);
  if (refusals > 0) {
    throw OutcomeUnknown{"Redis took some and refused others: " +
                         printable(answer.replies[refused].text)};
  }
}

}  // namespace

std::vector<Receipt> push(Router& router, std::span<const NewJob> jobs) {
  std::vector<Receipt> receipts(jobs.size());
  for (std::size_t done = 0; done < jobs.size();) {
    const Step step = next_step(jobs.subspan(done));
    const auto explain = [&](const Error& cause, std::string_view fate) {
      if (jobs.size() == 1) return fmt::format("enqueueing job {}: {}", jobs[0].jid, cause.what());
      return fmt::format("enqueueing {} jobs: the first {} are in, the next {} {}: {}", jobs.size(),
                         done, step.jobs.size(), fate, cause.what());
    };
    try {
      push_step(router, step, std::span{receipts}.subspan(done));
    } catch (const OutcomeUnknown& cause) {
      throw OutcomeUnknown{explain(cause, "may be")};
    } catch (const RedisUnavailable& cause) {
      throw RedisUnavailable{explain(cause, "were not sent")};
    } catch (const RedisError& cause) {
      throw RedisError{explain(cause, "were refused")};
    }
    done += step.jobs.size();
  }
  return receipts;
}

}  // namespace interlock::store
