#include <algorithm>
#include <array>
#include <iostream>

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <interlock/command.hpp>

#include "cli/configuration.hpp"
#include "cli/parsing.hpp"
#include "cli/terminal.hpp"
#include "support/host.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

using Cells = std::vector<std::string>;

std::string aligned(const std::vector<Cells>& lines) {
  std::vector<std::size_t> widths;
  for (const Cells& line : lines) {
    widths.resize(std::max(widths.size(), line.size()));
    for (std::size_t column = 0; column < line.size(); ++column) {
      widths[column] = std::max(widths[column], line[column].size());
    }
  }
  std::string text;
  for (const Cells& line : lines) {
    if (!text.empty()) text += '\n';
    for (std::size_t column = 0; column < line.size(); ++column) {
      const bool last = column + 1 == line.size();
      text += last ? line[column] : fmt::format("{:{}}  ", line[column], widths[column]);
    }
  }
  return text;
}

/// JSON names carry their unit, as in the logs. In text the value does.
std::string label(std::string name) {
  if (name.ends_with("_s")) name.resize(name.size() - 2);
  return printable(name);
}

std::string login_name() {
  if (auto name = cli::environment_variable("SUDO_USER")) return std::move(*name);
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
  return cli::parsed(*this, parameter, [&](std::string_view word) {
    const auto number = parse_number<std::int64_t>(word);
    if (number && *number >= least && *number <= most) return *number;
    throw ConfigError{
        fmt::format("expected a whole number from {} to {}, not {}", least, most, in_quotes(word))};
  });
}

std::optional<Duration> Invocation::duration(std::string_view parameter) const {
  return cli::parsed(*this, parameter, parse_duration);
}

std::optional<Rate> Invocation::rate(std::string_view parameter) const {
  return cli::parsed(*this, parameter, parse_rate);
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
  std::vector<Cells> lines;
  for (const auto& [name, value] : record) lines.push_back({label(name), value.text()});
  answer(record, aligned(lines));
}

void Invocation::print_table(const std::vector<Record>& rows, std::string_view if_empty) const {
  if (rows.empty()) return answer(rows, if_empty);
  std::vector<Cells> lines(rows.size() + 1);
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    const auto is_blank = [&](const Record& row) { return row.at(column).second.text() == "-"; };
    if (std::ranges::all_of(rows, is_blank)) continue;
    std::string& heading = lines[0].emplace_back(label(rows.front()[column].first));
    for (char& letter : heading) letter = static_cast<char>(std::toupper(letter));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      lines[row + 1].push_back(rows[row][column].second.text());
    }
  }
  answer(rows, aligned(lines));
}

void Invocation::note(std::string_view message) const {
  cli::erase_progress();
  std::cerr << fmt::format("interlock: {}\n", printable(message));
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
