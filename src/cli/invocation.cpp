#include <array>
#include <iostream>

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <interlock/command.hpp>

#include "cli/streams.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "support/host.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

std::string login_name() {
  if (auto name = environment_variable("SUDO_USER")) return std::move(*name);
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(::geteuid());
}

}  // namespace

std::optional<std::string> Invocation::text(std::string_view parameter) const {
  if (!has(parameter)) return std::nullopt;
  return values(parameter).back();
}

std::optional<std::int64_t> Invocation::integer(std::string_view parameter, std::int64_t least,
                                                std::int64_t most) const {
  return parsed(parameter, [&](std::string_view word) {
    const auto number = parse_number<std::int64_t>(word);
    if (number && *number >= least && *number <= most) return *number;
    throw ConfigError{
        fmt::format("expected a whole number from {} to {}, not {}", least, most, in_quotes(word))};
  });
}

std::optional<Duration> Invocation::duration(std::string_view parameter) const {
  return parsed(parameter, parse_duration);
}

std::optional<Rate> Invocation::rate(std::string_view parameter) const {
  return parsed(parameter, parse_rate);
}

std::string Invocation::user() const {
  return login_name() + '@' + host_name();
}

void Invocation::answer(const Value& value, std::string_view text) const {
  cli::erase_progress();
  fmt::print("{}\n", has("--json") ? value.json() : text);
  std::fflush(stdout);
}

void Invocation::print_record(const Record& record) const {
  answer(record, fmt::to_string(fmt::join(cli::record_lines(record), "\n")));
}

void Invocation::print_table(const std::vector<Record>& rows, std::string_view if_empty) const {
  if (rows.empty()) return answer(rows, if_empty);
  answer(rows, fmt::to_string(fmt::join(cli::table_lines(rows), "\n")));
}

void Invocation::note(std::string_view message) const {
  cli::erase_progress();
  cli::print_note(message);
}

Progress Invocation::progress(std::string_view activity) const {
  return Progress{activity};
}

void Invocation::confirm(std::string_view question) const {
  if (has("--yes")) return;
  if (::isatty(STDIN_FILENO) == 0) {
    throw Error{fmt::format("{} There is no terminal to ask, so nothing was changed; add --yes.",
                            question)};
  }
  std::cerr << printable(question) << " [y/N] ";
  std::string reply;
  std::getline(std::cin, reply);
  if (reply = lowercase(reply); reply != "y" && reply != "yes") throw Error{"nothing was changed"};
}

}  // namespace interlock
