// The forge's command line: Interlock's, with a few commands more. `scripts/demo cells` shows it.

#include <functional>

#include "forge.hpp"

namespace {

using forge::Forge;
using interlock::Invocation;
using interlock::Setting;

std::optional<interlock::cells::Cell> cell_in(const Setting& file,
                                              std::optional<interlock::Flags> flags = {}) {
  auto options = interlock::cells::read_cell(file, forge::claims());
  if (!options) return std::nullopt;
  options->flags = std::move(flags);
  return interlock::cells::Cell{*options};
}

std::string database_in(const Setting& file) {
  return interlock::postgres::database_url(file).value_or("");
}

/// `action` gets the words that `names` describes, and returns what to print.
using Words = std::vector<std::string>;
interlock::Command command(std::string name, std::string summary, const Words& names,
                           const std::function<std::string(Forge&, const Words&)>& action) {
  interlock::Command result{std::move(name), std::move(summary)};
  for (const std::string& each : names) {
    result.parameters.push_back({each, "", interlock::Parameter::Kind::required});
  }
  result.run = [=](Invocation& invocation) {
    const std::string& redis = invocation.server_options().redis_url;
    const auto cell =
        cell_in(invocation.settings(),
                redis.empty() ? std::nullopt : std::optional{interlock::Flags{redis}});
    if (!cell) throw interlock::ConfigError{"the configuration has no `cell:`"};
    interlock::postgres::Connection database{database_in(invocation.settings())};
    Forge forge{*cell, database};
    Words words;
    for (const std::string& each : names) words.push_back(*invocation.text(each));
    const interlock::Value answer = action(forge, words);
    invocation.answer(answer, answer.text());
    return 0;
  };
  return result;
}

std::vector<interlock::Command> commands() {
  return {
      command("install", "Create the tables", {},
              [](Forge& forge, const Words&) {
                forge.install();
                return "installed";
              }),
      {"group", "Change groups"},
      command("group create", "Create a group", {"PATH"},
              [](Forge& forge, const Words& words) {
                forge.create_group(words[0]);
                return words[0];
              }),
      command("group move", "Rename or transfer a group", {"FROM", "TO"},
              [](Forge& forge, const Words& words) {
                forge.move_group(words[0], words[1]);
                return words[1];
              }),
      command("group delete", "Schedule a group's deletion", {"PATH"},
              [](Forge& forge, const Words& words) { return forge.schedule_deletion(words[0]); }),
      command("group restore", "Take that back", {"PATH"},
              [](Forge& forge, const Words& words) { return forge.restore(words[0]); }),
      command("email", "Add an unconfirmed email to a user", {"USER_ID", "EMAIL"},
              [](Forge& forge, const Words& words) {
                forge.add_email(std::stoll(words[0]), words[1]);
                return words[1];
              }),
  };
}

void add_workers(const Setting& file, interlock::Workers& workers, interlock::ServerOptions&) {
  using Worker = forge::UnconfirmedEmailsWorker;
  const auto cell = cell_in(file);
  if (!cell) return;
  workers.add<Worker>(
      [worker = Worker{*cell, interlock::postgres::Pool{database_in(file)}}] { return worker; });
  workers.add_cron({"unconfirmed_emails", "0 * * * *", interlock::make_job<Worker>()});
}

}  // namespace

int main(int argc, char** argv) {
  return interlock::run_cli(argc, argv, {},
                            {interlock::postgres::extension(),
                             interlock::cells::extension(forge::claims()),
                             {commands(), add_workers}});
}
