#include "lease/redis_store.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "lease/scripts.hpp"
#include "redis/capabilities.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::lease {
namespace {

using redis::Command;
using redis::Reply;

// The tag keeps the counter and the marker in one slot.
constexpr std::string_view own_keys = "interlock:{leases}:";

Marker marker_named(std::string_view name) {
  if (name.empty()) return Marker::none;
  if (name == "retired") return Marker::retired;
  return name == "draining" ? Marker::draining : Marker::moving;
}

Draw draw_in(const Reply& reply) {
  return {.token = reply[0].integer, .marker = marker_named(reply[1].text)};
}

std::string escape_glob(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view{"*?[]\\"}.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

RedisStore::RedisStore(std::string_view url, std::string prefix)
    : database_{url},
      prefix_{std::move(prefix)},
      counter_{fmt::format("{}token:{}", own_keys, prefix_)},
      marker_{fmt::format("{}marker:{}", own_keys, prefix_)},
      takeover_{fmt::format("{}takeover:{}", own_keys, prefix_)} {
  if (own_keys.starts_with(prefix_) || prefix_.starts_with(own_keys)) {
    throw ConfigError{
        fmt::format("the lease prefix {} would take in Interlock's own keys; use one like "
                    "\"myapp:lease:\"",
                    in_quotes(prefix_))};
  }
}

bool RedisStore::write(const Claim& claim) {
  const Command undo = script_on(scripts::erase, claim.key, claim.uuid);
  Command command = script_on(scripts::write, claim.key, claim.uuid);
  return confirmed(command.add(to_milliseconds(claim.ttl)), &undo).integer == 1;
}

std::optional<Draw> RedisStore::write_and_draw(const Claim& claim) {
  if (!redis::scripts_take_any_keys(database_)) return Store::write_and_draw(claim);
  const Command undo = script_on(scripts::erase, claim.key, claim.uuid);
  Command command = script_on(scripts::write_and_draw, claim.key, claim.uuid);
  const Reply reply =
      confirmed(command.keys(counter_, marker_).add(to_milliseconds(claim.ttl)), &undo);
  if (reply.is_nil()) return std::nullopt;
  return reply.elements.empty() ? Draw{.token = reply.integer} : draw_in(reply);
}

bool RedisStore::extend(const Claim& claim) {
  Command command = script_on(scripts::extend, claim.key, claim.uuid);
  return confirmed(command.add(to_milliseconds(claim.ttl))).integer == 1;
}

// Losing a deletion in a failover only makes the next holder wait, so none is confirmed.
bool RedisStore::erase(std::string_view key, std::string_view uuid) {
  return database_.call(script_on(scripts::erase, key, uuid)).integer == 1;
}

std::optional<Copy> RedisStore::read(std::string_view key) {
  return read_name(name_of(key));
}

std::vector<std::string> RedisStore::keys() {
  std::vector<std::string> names = database_.scan(escape_glob(prefix_) + '*');
  for (std::string& name : names) name.erase(0, prefix_.size());
  return names;
}

Draw RedisStore::draw(std::int64_t floor) {
  return draw_in(confirmed(Command{scripts::draw}.keys(counter_, marker_).add(floor, 0)));
}

Draw RedisStore::mark_draw_and_read(Duration marker_ttl, std::string_view key) {
  if (!redis::scripts_take_any_keys(database_)) return Store::mark_draw_and_read(marker_ttl, key);
  const Reply reply = confirmed(Command{scripts::draw}
                                    .keys(counter_, marker_, name_of(key))
                                    .add(0, to_milliseconds(marker_ttl)));
  Draw drawn = draw_in(reply);
  if (!reply[2].is_nil()) drawn.holder = reply[2].text;
  return drawn;
}

MarkerState RedisStore::marker() {
  const std::optional<Copy> value = read_name(marker_);
  return value ? MarkerState{marker_named(value->uuid), value->remaining} : MarkerState{};
}

void RedisStore::extend_marker(Duration at_least) {
  confirmed(Command{scripts::extend_marker}.keys(marker_).add(to_milliseconds(at_least)));
}

void RedisStore::fix_marker(Marker marker) {
  const char* name = marker == Marker::retired ? "retired" : "draining";
  confirmed(Command{scripts::fix_marker}.keys(marker_).add(name));
}

bool RedisStore::has_taken_over() {
  return database_.call(Command{"EXISTS", takeover_}).integer == 1;
}

void RedisStore::take_over() {
  confirmed(Command{"SET", takeover_, iso8601(wall_now())});
}

std::string RedisStore::name_of(std::string_view key) const {
  std::string name;
  name.reserve(prefix_.size() + key.size());
  name.append(prefix_).append(key);
  return name;
}

Command RedisStore::script_on(const redis::Script& script, std::string_view key,
                              std::string_view uuid) const {
  Command command{script};
  command.keys(name_of(key)).add(uuid);
  return command;
}

Reply RedisStore::confirmed(const Command& command, const Command* undo) {
  redis::Answer answer = database_.send({.commands = {&command, 1}, .confirm = true, .undo = undo});
  redis::throw_if_refused(command, answer.replies.front());
  if (!answer.confirmed) {
    throw RedisError{fmt::format(
        "the replicas of Redis at {} did not confirm a lease in time, so it does not count",
        database_.describe())};
  }
  return std::move(answer.replies.front());
}

std::optional<Copy> RedisStore::read_name(std::string_view name) {
  Reply reply = database_.call(Command{scripts::read}.keys(name));
  if (reply[0].is_nil()) return std::nullopt;
  Copy copy{std::move(reply[0].text), std::nullopt};
  if (reply[1].integer >= 0) copy.remaining = from_seconds(reply[1].number() / 1000);
  return copy;
}

}  // namespace interlock::lease
