#include "clickhouse/registry.hpp"

#include <atomic>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "clickhouse/confirmed.hpp"
#include "clickhouse/scripts.hpp"
#include "redis/capabilities.hpp"
#include "support/random.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::size_t nonce_bytes = 6;

redis::Command call(redis::Database& redis, const redis::Script& script) {
  constexpr std::string_view writers = "click_house:workers:active_workers";
  redis::Command command{script};
  command.keys(writers, redis::tag_beside(redis, writers) + "interlock:clickhouse:writers");
  return command;
}

}  // namespace

struct Registry::Entry {
  /// The last fifth is left for the job to stop in.
  void extend(SteadyTime asked_at, Duration ttl) { good_until = asked_at + ttl * 4 / 5; }

  /// It reads the clock, so it is right even in a process that has only just thawed.
  bool is_good() {
    if (steady_now() >= good_until.load()) end(true);
    return !ended;
  }

  void end(bool is_loss) {
    const std::lock_guard lock{mutex};
    if (!ended.exchange(true) && is_loss && on_loss) on_loss();
  }

  std::string member;
  /// A nonce, a space and the description.
  std::string owner;
  std::function<void()> on_loss;
  std::atomic<SteadyTime> good_until;
  std::atomic<bool> ended = false;
  std::mutex mutex;
};

std::vector<std::string> Registry::running() {
  std::vector<std::string> writers;
  for (const redis::Reply& each : redis_.call(call(redis_, scripts::running)).elements) {
    const std::string& owner = each[1].text;
    writers.push_back(
        owner.empty() ? each[0].text
                      : fmt::format("{} ({})", owner.substr(owner.find(' ') + 1), each[0].text));
  }
  return writers;
}

std::vector<std::shared_ptr<Registry::Entry>> Registry::entries() {
  const std::lock_guard lock{mutex_};
  return {entries_.begin(), entries_.end()};
}

Duration Registry::renew() {
  auto due = entries();
  std::erase_if(due, [](const auto& entry) { return !entry->is_good(); });
  std::vector<redis::Command> commands;
  commands.reserve(due.size());
  for (const auto& entry : due) {
    commands.push_back(
        call(redis_, scripts::renew).add(entry->member, entry->owner, to_milliseconds(ttl_)));
  }
  if (commands.empty()) return ttl_ / 5;
  try {
    const SteadyTime asked_at = steady_now();
    const std::vector<redis::Reply> replies = write_confirmed(redis_, commands);
    for (std::size_t index = 0; index < due.size(); ++index) {
      replies[index].integer == 1 ? due[index]->extend(asked_at, ttl_) : due[index]->end(true);
    }
    return ttl_ / 5;
  } catch (const Error&) {
    return ttl_ / 20;
  }
}

Duration Registry::watch_clock() {
  for (const auto& entry : entries()) entry->is_good();
  return ttl_ / 30;
}

Registry::Registration::Registration(Registry& registry, Writer writer)
    : registry_{registry}, entry_{std::make_shared<Entry>()} {
  const std::string nonce = random_hex(nonce_bytes);
  entry_->owner = nonce + ' ' + writer.description;
  entry_->on_loss = std::move(writer.on_loss);
  entry_->extend(steady_now(), registry.ttl_);
  // One that is not confirmed is left to lapse.
  redis::Command enter = call(registry.redis_, scripts::enter);
  enter.add(writer.member, writer.member + ':' + nonce, entry_->owner,
            to_milliseconds(registry.ttl_));
  entry_->member = write_confirmed(registry.redis_, {&enter, 1}).front().text;
  permit_ = std::make_shared<const Permit>(
      Permit{fmt::format("{}{}-{}-", writer_prefix, writer.member, nonce), [entry = entry_] {
               if (entry->is_good()) return;
               throw Interrupted{"this ClickHouse writer is no longer registered"};
             }});

  const std::lock_guard lock{registry.mutex_};
  if (!registry.watcher_) {
    registry.renewer_.emplace("writers renewer", [&registry] { return registry.renew(); });
    registry.watcher_.emplace("writers watcher", [&registry] { return registry.watch_clock(); });
  }
  registry.entries_.insert(entry_);
}

Registry::Registration::~Registration() {
  entry_->end(false);
  {
    const std::lock_guard lock{registry_.mutex_};
    registry_.entries_.erase(entry_);
  }
  try {
    registry_.redis_.call(
        call(registry_.redis_, scripts::leave).add(entry_->member, entry_->owner));
  } catch (const Error&) {
    // ignored: it lapses.
  }
}

}  // namespace interlock::clickhouse
