#include <interlock/cli.hpp>
#include <interlock/errors.hpp>

#include "cli/chaos.hpp"
#include "cli/commands/commands.hpp"
#include "cli/completion.hpp"
#include "cli/orphan_reaper.hpp"
#include "cli/session.hpp"
#include "cli/streams.hpp"
#include "support/descriptors.hpp"

namespace interlock {
namespace {

int dispatch(std::span<char* const> argv, Workers workers, std::span<const Extension> extensions) {
  std::vector<Command> commands;
  const auto add = [&](const auto& more) {
    commands.insert(commands.end(), more.begin(), more.end());
  };
  for (cli::CommandGroup* group : cli::command_groups) add(group());
  for (const Extension& extension : extensions) add(extension.commands);

  const auto configure = [&](const cli::Request& request) {
    // Before the file is read, so that it can change their options.
    if (request.value("--chaos")) cli::add_chaos_workers(workers);
    return config::load_configuration(request.value("--config"), request.value("--environment"),
                                      std::move(workers), extensions);
  };
  if (argv.size() > 1 && argv[1] == cli::completion_word) {
    cli::complete(argv.subspan(2), commands, configure);
    return 0;
  }

  std::optional<cli::Request> request = cli::parse(argv, commands);
  if (!request) return 0;
  const Command& command = *request->command;
  // A shell runs that one as it starts, in whichever folder.
  config::Configuration configuration =
      command.name == "completion" ? config::Configuration{} : configure(*request);
  cli::Session session{std::move(*request), std::move(configuration)};
  for (const std::string& note : session.configuration().notes) session.note(note);
  // Any other command works on the main thread, and may wait there for children of its own.
  std::optional<cli::OrphanReaper> orphan_reaper;
  if (command.name == "run") orphan_reaper.emplace();
  return command.run(session);
}

}  // namespace

int run_cli(int argc, char** argv, Workers workers, const std::vector<Extension>& extensions) {
  try {
    raise_descriptor_limit();
    return dispatch({argv, static_cast<std::size_t>(argc)}, std::move(workers), extensions);
  } catch (const std::exception& error) {
    cli::print_note(error.what());
    return dynamic_cast<const ConfigError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace interlock
