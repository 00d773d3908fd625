// The only file that sees CLI11, which is slow to compile.

#include "cli/parser.hpp"

#include <algorithm>
#include <filesystem>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

using Kind = Parameter::Kind;

std::string path_of(const CLI::App& app) {
  const CLI::App* parent = const_cast<CLI::App&>(app).get_parent();
  return parent == nullptr ? app.get_name() : path_of(*parent) + ' ' + app.get_name();
}

void add_parameter(CLI::App& app, const Parameter& parameter) {
  if (parameter.kind == Kind::rest) return;
  const Usage usage{parameter};
  const std::string names = CLI::detail::join(usage.names);
  if (usage.placeholder.empty()) {
    app.add_flag(names, parameter.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(names, CLI::callback_t{}, parameter.help);
  if (names.starts_with('-')) option->type_name(usage.placeholder);
  if (parameter.kind == Kind::required) option->required();
  if (parameter.kind == Kind::repeated) option->take_all();
}

void add_common_parameters(CLI::App& app) {
  for (const Parameter& parameter : common_parameters()) add_parameter(app, parameter);
}

/// Adds any group that is not there yet.
CLI::App& subcommand(CLI::App& root, const std::string& name) {
  CLI::App* app = &root;
  for (const std::string& word : CLI::detail::split(name, ' ')) {
    const auto found = app->get_subcommands([&](CLI::App* each) { return each->check_name(word); });
    app = found.empty() ? app->add_subcommand(word)->footer("") : found.front();
  }
  return *app;
}

const Parameter* rest_of(const Command& command) {
  const auto found = std::ranges::find(command.parameters, Kind::rest, &Parameter::kind);
  return found == command.parameters.end() ? nullptr : &*found;
}

std::string list_examples(const std::vector<std::string>& examples, const std::string& program) {
  std::string text = examples.empty() ? "" : "Examples:\n";
  for (const std::string& example : examples) text += fmt::format("  {} {}\n", program, example);
  return text;
}

/// Its own, and the first of each command in its group.
std::vector<std::string> examples_of(const Command& command, std::span<const Command> commands) {
  std::vector<std::string> examples = command.examples;
  for (const Command& other : commands) {
    if (other.name.starts_with(command.name + ' ') && !other.examples.empty()) {
      examples.push_back(other.examples.front());
    }
  }
  return examples;
}

void describe(CLI::App& app, const Command& command, const std::string& examples) {
  app.description(command.summary);
  for (const Parameter& parameter : command.parameters) add_parameter(app, parameter);
  if (command.run) add_common_parameters(app);
  const Parameter* rest = rest_of(command);
  app.footer(rest == nullptr
                 ? examples
                 : fmt::format("After --:\n  {}  {}\n\n{}", rest->usage, rest->help, examples));
}

CLI::App& chosen(CLI::App& app) {
  return app.get_subcommands().empty() ? app : chosen(*app.get_subcommands().front());
}

[[noreturn]] void refuse(const CLI::App& app, std::string_view why) {
  throw ConfigError{fmt::format("{} (see `{} --help`)", why, path_of(app))};
}

void refuse_extra_words(const CLI::App& app) {
  if (app.remaining().empty()) return;
  Names known;
  for (const CLI::App* each : app.get_subcommands({})) known.insert(each->get_name());
  for (const CLI::Option* each : app.get_options()) {
    if (each->nonpositional()) known.insert(each->get_name());
  }
  const std::string word = app.remaining().front();
  refuse(app, fmt::format("unexpected {}{}", in_quotes(word), did_you_mean(word, known)));
}

void collect(CLI::App& app, Request& request) {
  refuse_extra_words(app);
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() > 0) request.values[option->get_name()] = option->results();
  }
  for (CLI::App* inner : app.get_subcommands()) collect(*inner, request);
}

}  // namespace

Usage::Usage(const Parameter& parameter) {
  const std::size_t space = parameter.usage.find(' ');
  names = CLI::detail::split(parameter.usage.substr(0, space), ',');
  std::ranges::sort(names, {}, [](const std::string& each) { return each.size(); });
  if (space != std::string::npos) placeholder = parameter.usage.substr(space + 1);
  if (!parameter.usage.starts_with('-')) placeholder = name();
}

std::vector<Parameter> common_parameters() {
  return {{"-C,--config FILE", "The configuration (default: interlock.yml)"},
          {"-e,--environment NAME", "Which of its environment sections applies"},
          {"--json", "Print JSON"}};
}

std::optional<std::string> Request::value(std::string_view parameter) const {
  const auto found = values.find(parameter);
  if (found == values.end() || found->second.empty()) return std::nullopt;
  return found->second.back();
}

std::optional<Request> parse(std::span<char* const> argv, std::span<const Command> commands) {
  const std::string program = std::filesystem::path{argv.front()}.filename();
  CLI::App root{"Background jobs on Sidekiq's Redis format.", program};
  root.allow_extras()->require_subcommand(0, 1)->group("Commands");
  root.get_formatter()->label("REQUIRED", "");
  root.set_version_flag("-V,--version", "interlock " INTERLOCK_VERSION);
  root.footer(fmt::format(
      "{}\n`{} COMMAND --help` has each command's options and examples.\n",
      list_examples({"run --chaos", "enqueue Chaos::SleepWorker '[5]'", "stats"}, program),
      program));
  add_common_parameters(root);
  std::map<const CLI::App*, const Command*> runnable;
  for (const Command& command : commands) {
    CLI::App& app = subcommand(root, command.name);
    describe(app, command, list_examples(examples_of(command, commands), program));
    if (command.run && !runnable.emplace(&app, &command).second) {
      throw ConfigError{fmt::format("the command {} is defined twice", in_quotes(command.name))};
    }
  }

  // CLI11 would read a later word such as `[a,b]` as a list.
  const auto dashes = std::ranges::find(argv, std::string_view{"--"});
  try {
    root.parse(static_cast<int>(dashes - argv.begin()), argv.data());
  } catch (const CLI::Success& help_or_version) {
    root.exit(help_or_version);
    return std::nullopt;
  } catch (const CLI::ParseError& cause) {
    refuse(chosen(root), cause.what());
  }

  Request request;
  request.program = program;
  collect(root, request);
  const CLI::App& app = chosen(root);
  if (!runnable.contains(&app)) {
    std::cerr << root.help();
    refuse(app, "a command is missing");
  }
  request.command = runnable[&app];
  if (dashes != argv.end()) {
    const Parameter* rest = rest_of(*request.command);
    if (rest == nullptr) refuse(app, "unexpected \"--\"");
    request.values[rest->usage] = {dashes + 1, argv.end()};
  }
  return request;
}

}  // namespace interlock::cli
