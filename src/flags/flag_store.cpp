#include "flags/flag_store.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "flags/scripts.hpp"
#include "support/text.hpp"

namespace interlock::flags {
namespace {

using redis::Command;

constexpr std::string_view actor_prefix = "actors/";

// These keys come and go, so finding one free now does not make it safe.
constexpr std::array<std::string_view, 8> reserved_names{
    "schedule", "retry", "dead", "queues", "processes", "process_cleanup", "cron_jobs", names_key};
constexpr std::array<std::string_view, 9> reserved_prefixes{
    "queue:",    "stat:",      "interlock:", "gitlab:", "click_house:",
    "cron_job:", "cron_jobs:", "it-",        "j|"};

Flag to_flag(std::string name, const redis::Reply& hash) {
  Flag flag{.name = std::move(name)};
  for (std::size_t index = 0; index + 1 < hash.elements.size(); index += 2) {
    const std::string& gate = hash[index].text;
    const redis::Reply& value = hash[index + 1];
    if (gate == "boolean") {
      flag.boolean = value.text == "true" || value.text == "1";
    } else if (gate == "percentage_of_actors") {
      flag.percentage_of_actors = value.number();
    } else if (gate == "percentage_of_time") {
      flag.percentage_of_time = value.number();
    } else if (gate.starts_with(actor_prefix)) {
      flag.actors.insert(gate.substr(actor_prefix.size()));
    } else {
      flag.ruby_only_gates.insert(gate);
    }
  }
  return flag;
}

std::string percentage_text(double percentage) {
  return fmt::format("{}", require_percentage(percentage));
}

}  // namespace

double parse_percentage(std::string_view text) {
  if (text.ends_with('%')) text.remove_suffix(1);
  if (const auto number = parse_number<double>(text)) return require_percentage(*number);
  throw ConfigError{fmt::format("expected a number from 0 to 100, not {}", in_quotes(text))};
}

double require_percentage(double percentage) {
  if (percentage >= 0 && percentage <= 100) return percentage;
  throw ConfigError{fmt::format("a percentage must be from 0 to 100, not {}", percentage)};
}

// A flag that was removed between the two reads would look disabled, which for a flag that is on
// by default is the opposite. So the names are read again, until they hold still.
FlagSet FlagStore::read() {
  const Command list_names{"SMEMBERS", key(names_key)};
  for (redis::Reply names = database_.call(list_names); !names.elements.empty();) {
    std::vector<Command> reads;
    reads.reserve(names.elements.size() + 1);
    for (const redis::Reply& name : names.elements) reads.emplace_back("HGETALL", key(name.text));
    reads.push_back(list_names);
    std::vector<redis::Reply> replies = database_.attempt(reads);
    redis::throw_if_refused(list_names, replies.back());

    FlagSet flags;
    for (std::size_t index = 0; index < names.elements.size(); ++index) {
      if (!replies[index].is_error("WRONGTYPE"))
        redis::throw_if_refused(reads[index], replies[index]);
      flags.try_emplace(names[index].text, to_flag(names[index].text, replies[index]));
    }
    names = std::move(replies.back());
    const auto was_read = [&](const redis::Reply& name) { return flags.contains(name.text); };
    if (names.elements.size() == flags.size() && std::ranges::all_of(names.elements, was_read)) {
      return flags;
    }
  }
  return {};
}

std::string FlagStore::key(std::string_view name) {
  return std::string{database_.common_tag()}.append(name);
}

void FlagStore::enable(std::string_view name) {
  write(name, "replace", "boolean", "true");
}

void FlagStore::disable(std::string_view name) {
  write(name, "replace");
}

void FlagStore::remove(std::string_view name) {
  write(name, "remove");
}

void FlagStore::enable_actor(std::string_view name, std::string_view actor) {
  write(name, "set", fmt::format("{}{}", actor_prefix, actor), "1");
}

void FlagStore::disable_actor(std::string_view name, std::string_view actor) {
  write(name, "unset", fmt::format("{}{}", actor_prefix, actor));
}

void FlagStore::set_percentage_of_actors(std::string_view name, double percentage) {
  write(name, "set", "percentage_of_actors", percentage_text(percentage));
}

void FlagStore::set_percentage_of_time(std::string_view name, double percentage) {
  write(name, "set", "percentage_of_time", percentage_text(percentage));
}

void FlagStore::write(std::string_view name, std::string_view action, std::string_view field,
                      std::string_view value) {
  require_name("a flag's name", name);
  const bool reserved =
      std::ranges::find(reserved_names, name) != reserved_names.end() ||
      std::ranges::any_of(reserved_prefixes, [&](auto prefix) { return name.starts_with(prefix); });
  const auto call = [&] {
    return Command{scripts::write}.keys(key(names_key), key(name)).add(name, action, field, value);
  };
  if (reserved || database_.call(call()).integer == 0) {
    throw Error{fmt::format(
        "cannot use {} as a flag: a flag lives under its bare name, and that key is for other data",
        in_quotes(name))};
  }
}

}  // namespace interlock::flags
