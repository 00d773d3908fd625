#include "store/controls.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "flags/flag_store.hpp"
#include "store/clock.hpp"
#include "store/dump.hpp"
#include "store/scripts.hpp"
#include "store/switches.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using Kind = Control::Kind;
using nlohmann::json;
using redis::Command;

constexpr std::array<std::string_view, 7> kind_names{"drop",  "defer", "pause",     "pause_queue",
                                                     "limit", "pace",  "pace_queue"};

std::string field_of(Kind kind, std::string_view target) {
  return fmt::format("{}:{}", to_string(kind), target);
}

double seconds_of(Time time) {
  return to_seconds(time.time_since_epoch());
}

/// Operators' text is bounded, because every server reads the controls all the time.
std::string_view bounded(std::string_view text) {
  return first_characters(text, 1000);
}

std::string encode(const Control& control) {
  json value = {{"by", bounded(control.by)},
                {"reason", bounded(control.reason)},
                {"since", seconds_of(control.since)}};
  if (control.until) value["until"] = seconds_of(*control.until);
  const auto& [concurrency, rate, key_argument] = control.limit;
  if (concurrency) value["concurrency"] = *concurrency;
  if (rate) value["rate"] = {rate->count, to_seconds(rate->period)};
  if (key_argument) value["key_argument"] = *key_argument;
  return dump(value);
}

/// No value for what a later release, or somebody's hand, has written.
std::optional<Control> decode(std::string_view field, const std::string& text) {
  const std::size_t colon = field.find(':');
  const auto* kind = std::ranges::find(kind_names, field.substr(0, colon));
  if (kind == kind_names.end()) return std::nullopt;
  try {
    const json value = json::parse(text);
    Control control{static_cast<Kind>(kind - kind_names.begin()),
                    std::string{field.substr(colon + 1)}, value.at("by"), value.at("reason"),
                    from_epoch_seconds(value.at("since"))};
    if (value.contains("until")) control.until = from_epoch_seconds(value["until"]);
    Limit& limit = control.limit;
    if (value.contains("concurrency")) limit.concurrency = value["concurrency"].get<int>();
    if (value.contains("rate"))
      limit.rate = {value["rate"].at(0), from_seconds(value["rate"].at(1))};
    if (value.contains("key_argument"))
      limit.key_argument = value["key_argument"].get<std::size_t>();
    return control;
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

std::string encode(const std::optional<AuditEntry>& entry) {
  if (!entry) return "";
  return dump({{"time", seconds_of(entry->time)},
               {"by", bounded(entry->by)},
               {"action", entry->action},
               {"target", bounded(entry->target)},
               {"reason", bounded(entry->reason)},
               {"details", bounded(entry->details)}});
}

Command change_command(const Keyspace& keys, const std::optional<AuditEntry>& entry) {
  Command call{scripts::change_control};
  call.keys(keys.controls(), keys.controls_version(), keys.audit());
  call.add(encode(entry), audit_length);
  return call;
}

void add_switch(Store& store, Command& call, const Control& control, bool set) {
  const std::optional<std::string> name = flag_of(control.kind, control.target);
  if (!name) return;
  flags::FlagStore flags{store.database};
  call.keys(flags.key(flags::names_key), flags.key(*name));
  call.add(!set ? "remove" : control.kind == Kind::drop ? "on" : "off", *name);
  control.until ? call.add(to_milliseconds(control.until->time_since_epoch())) : call.add("");
}

std::vector<Control> read_stored_controls(Store& store) {
  const redis::Reply hash = store.database.call(Command{"HGETALL", store.home().keys.controls()});
  std::vector<Control> controls;
  for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
    if (auto control = decode(hash[word].text, hash[word + 1].text)) {
      controls.push_back(std::move(*control));
    }
  }
  return controls;
}

ControlState in_force(Store& store, ControlState state) {
  if (!state.controls.empty()) state.remove_expired(redis_now(store.home()));
  return state;
}

}  // namespace

std::string_view to_string(Kind kind) {
  return kind_names.at(static_cast<std::size_t>(kind));
}

std::int64_t call_confirmed(Store& store, const Command& call) {
  const redis::Answer answer = store.database.send({.commands = {&call, 1}, .confirm = true});
  redis::throw_if_refused(call, answer.replies.front());
  return answer.replies.front().integer;
}

std::int64_t read_controls_version(Store& store) {
  return static_cast<std::int64_t>(
      store.database.call(Command{"GET", store.home().keys.controls_version()}).number());
}

std::vector<Control> ControlState::remove_expired(Time now) {
  std::vector<Control> expired;
  std::erase_if(controls, [&](const Control& control) {
    if (!control.until || *control.until > now) return false;
    if (const auto name = flag_of(control.kind, control.target)) flags.erase(*name);
    expired.push_back(control);
    return true;
  });
  return expired;
}

// A switch's flag that was read without its control would seem to have no end.
ControlState read_control_state(Store& store) {
  for (std::int64_t version = read_controls_version(store);;) {
    ControlState state{version, read_stored_controls(store),
                       flags::FlagStore{store.database}.read()};
    version = read_controls_version(store);
    if (version == state.version) return state;
  }
}

std::vector<Control> read_controls(Store& store) {
  return in_force(store, {.controls = read_stored_controls(store)}).controls;
}

flags::FlagSet read_flags(Store& store) {
  return in_force(store, read_control_state(store)).flags;
}

std::int64_t set_control(Store& store, const Control& control,
                         const std::optional<AuditEntry>& entry) {
  Command call = change_command(store.home().keys, entry);
  call.add(field_of(control.kind, control.target), "", encode(control));
  add_switch(store, call, control, true);
  return call_confirmed(store, call);
}

std::int64_t clear_control(Store& store, Kind kind, std::string_view target,
                           const std::optional<AuditEntry>& entry, SwitchFlag flag) {
  Command call = change_command(store.home().keys, entry);
  call.add(field_of(kind, target), "", "");
  if (flag == SwitchFlag::remove) add_switch(store, call, {kind, std::string{target}}, false);
  return call_confirmed(store, call);
}

bool lift_control(Store& store, const Control& control, const AuditEntry& entry) {
  const std::string field = field_of(control.kind, control.target);
  const std::string stored =
      store.database.call(Command{"HGET", store.home().keys.controls(), field}).text;
  if (decode(field, stored) != control) return false;
  Command call = change_command(store.home().keys, entry);
  call.add(field, stored, "");
  add_switch(store, call, control, false);
  return !store.database.call(call).is_nil();
}

std::int64_t record_change(Store& store, const AuditEntry& entry) {
  return call_confirmed(store, change_command(store.home().keys, entry).add("", "", ""));
}

std::vector<AuditEntry> read_audit(Store& store, std::int64_t most) {
  std::vector<AuditEntry> entries;
  if (most <= 0) return entries;
  const redis::Reply lines =
      store.database.call(Command{"LRANGE", store.home().keys.audit(), 0, most - 1});
  for (const redis::Reply& line : lines.elements) {
    const json entry = json::parse(line.text, nullptr, false);
    if (!entry.is_object()) continue;
    entries.push_back({from_epoch_seconds(entry.value("time", 0.0)), entry.value("by", ""),
                       entry.value("action", ""), entry.value("target", ""),
                       entry.value("reason", ""), entry.value("details", "")});
  }
  return entries;
}

}  // namespace interlock::store
