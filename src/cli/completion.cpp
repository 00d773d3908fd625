#include "cli/completion.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "admin/classes.hpp"
#include "cli/detached.hpp"
#include "store/inspect/queues.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cli {
namespace {

using Words = std::vector<std::string>;
using Source = std::function<Words(Session&)>;
/// Each with its description.
using Candidates = std::map<std::string, std::string>;

/// Follows a command line, a word at a time, and forgives its mistakes.
class Reader {
 public:
  explicit Reader(std::span<const Command> commands) : commands_{commands} {}

  void read(const std::string& word) {
    if (is_past_dashes) return;
    if (awaited_ != nullptr) {
      request.values[Usage{*std::exchange(awaited_, nullptr)}.name()].push_back(word);
    } else if (word == "--") {
      is_past_dashes = true;
    } else if (word.starts_with('-') && word != "-") {
      read_option(word);
    } else if (positionals_ == 0 && subcommands().contains(word)) {
      enter(word);
    } else {
      ++positionals_;
    }
  }

  /// The parameter that the next word is a value of, if any.
  const Parameter* expected(bool looks_like_option) const {
    if (awaited_ != nullptr || looks_like_option) return awaited_;
    std::size_t position = 0;
    for (const Parameter& parameter : parameters_) {
      const bool is_positional =
          !parameter.usage.starts_with('-') && parameter.kind != Parameter::Kind::rest;
      if (is_positional && position++ == positionals_) return &parameter;
    }
    return nullptr;
  }

  Candidates subcommands() const {
    Candidates found;
    for (const Command& command : commands_) {
      if (positionals_ > 0 || !command.name.starts_with(path_)) continue;
      const std::string rest = command.name.substr(path_.size());
      const std::size_t space = rest.find(' ');
      std::string& summary = found[rest.substr(0, space)];
      if (space == std::string::npos) summary = command.summary;
    }
    return found;
  }

  Candidates options() const {
    Candidates found{{"--help", "Show the options and examples"}};
    for (const Parameter& parameter : parameters_) {
      const std::string name = Usage{parameter}.name();
      const bool may_come =
          parameter.kind == Parameter::Kind::repeated || !request.values.contains(name);
      if (name.starts_with('-') && may_come) found[name] = parameter.help;
    }
    return found;
  }

  Request request;
  bool is_past_dashes = false;

 private:
  void enter(const std::string& word) {
    const auto command = std::ranges::find(commands_, path_ + word, &Command::name);
    path_ += word + ' ';
    parameters_ = common_parameters();
    if (command == commands_.end()) return;
    request.command = &*command;
    parameters_.insert(parameters_.end(), command->parameters.begin(), command->parameters.end());
  }

  void read_option(const std::string& word) {
    const std::size_t equals = word.find('=');
    for (const Parameter& parameter : parameters_) {
      const Usage usage{parameter};
      if (std::ranges::count(usage.names, word.substr(0, equals)) == 0) continue;
      if (!usage.placeholder.empty() && equals == std::string::npos) {
        awaited_ = &parameter;
      } else {
        request.values[usage.name()].push_back(word.substr(equals + 1));
      }
    }
  }

  std::span<const Command> commands_;
  /// The command's words so far, each with a space after it.
  std::string path_;
  std::vector<Parameter> parameters_ = common_parameters();
  std::size_t positionals_ = 0;
  const Parameter* awaited_ = nullptr;
};

Words configured_classes(Session& session) {
  return session.class_names();
}

Words classes_in_redis(Session& session) {
  const admin::Survey survey{session.store(), "", nullptr};
  return {survey.classes.begin(), survey.classes.end()};
}

Words configured_queues(Session& session) {
  Words names;
  for (const std::string& name : session.class_names()) {
    names.push_back(session.options_for(name)->queue);
  }
  for (const QueueOption& queue : session.server_options().queues) names.push_back(queue.name);
  return names;
}

Words queues_in_redis(Session& session) {
  return store::queue_names(session.store());
}

std::vector<Source> sources_for(const Parameter& parameter) {
  if (parameter.suggest) return {parameter.suggest};
  const Usage usage{parameter};
  if (usage.placeholder == "CLASS") return {configured_classes, classes_in_redis};
  if (usage.placeholder == "QUEUE" || usage.name() == "--queue")
    return {configured_queues, queues_in_redis};
  return {};
}

/// The part of the word under the cursor that is being completed, and what stands before it.
struct Cursor {
  void offer(const Candidates& candidates) const {
    fmt::print("words\n");
    for (const auto& [word, description] : candidates) {
      // A name from Redis may hold a line break or a terminal's codes.
      if (word.empty() || !word.starts_with(stem) || printable(word) != word) continue;
      fmt::print("{}{}\t{}\n", option, word, printable(description));
    }
  }

  /// Such as `--set=`.
  std::string option;
  std::string stem;
};

/// Somebody is waiting at the keyboard, so what is slow or fails is left out.
void offer_values(const Cursor& cursor, std::span<const Source> sources, Session& session) {
  const SteadyTime deadline = steady_now() + std::chrono::seconds{2};
  std::vector<std::shared_future<Words>> answers;
  answers.reserve(sources.size());
  for (const Source& source : sources) {
    answers.push_back(start_detached([&] { return source(session); }));
  }
  Candidates candidates;
  bool all_ended = true;
  for (const std::shared_future<Words>& answer : answers) {
    if (answer.wait_until(deadline) != std::future_status::ready) {
      all_ended = false;
      continue;
    }
    try {
      for (const std::string& word : answer.get()) candidates[word];
    } catch (const std::exception&) {
      // ignored: running the command will say what is wrong.
    }
  }
  cursor.offer(candidates);
  if (!all_ended) exit_at_once(0);
}

}  // namespace

void complete(std::span<char* const> words, std::span<const Command> commands,
              const std::function<config::Configuration(const Request&)>& configure) {
  Reader reader{commands};
  Cursor cursor{.option = "", .stem = words.empty() ? "" : words.back()};
  for (std::size_t index = 0; index + 1 < words.size(); ++index) reader.read(words[index]);
  if (const std::size_t equals = cursor.stem.find('=');
      cursor.stem.starts_with("--") && equals != std::string::npos) {
    reader.read(cursor.stem.substr(0, equals));
    cursor = {cursor.stem.substr(0, equals + 1), cursor.stem.substr(equals + 1)};
  }

  const bool looks_like_option = cursor.stem.starts_with('-');
  const Parameter* parameter = reader.expected(looks_like_option);
  const std::string placeholder = parameter != nullptr ? Usage{*parameter}.placeholder : "";
  if (reader.is_past_dashes || placeholder == "FILE") return fmt::print("paths\n");
  if (placeholder == "DIR") return fmt::print("folders\n");
  if (parameter == nullptr) {
    const Candidates subcommands = reader.subcommands();
    return cursor.offer(looks_like_option || subcommands.empty() ? reader.options() : subcommands);
  }

  config::Configuration configuration;
  try {
    configuration = configure(reader.request);
  } catch (const std::exception&) {
    // ignored: fixed values need none.
  }
  Session session{reader.request, std::move(configuration)};
  offer_values(cursor, sources_for(*parameter), session);
}

}  // namespace interlock::cli
