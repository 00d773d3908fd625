#pragma once

// A subcommand of `run_cli`. Interlock's own are written against this header too.

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <interlock/errors.hpp>
#include <interlock/server.hpp>
#include <interlock/setting.hpp>
#include <interlock/workers.hpp>

namespace interlock {

struct Extension;
class Invocation;
class Value;
/// Named values: one JSON object, or one row of a table.
using Record = std::vector<std::pair<std::string, Value>>;

/// Something to print, in both forms: as JSON, and as text that is safe for a terminal.
class Value {
 public:
  /// Null.
  Value() = default;
  Value(std::string_view text);
  Value(const std::string& text) : Value{std::string_view{text}} {}
  Value(const char* text) : Value{std::string_view{text}} {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Value(Number number) : json_{} {
    detail::encode(json_, number);
    text_ = json_;
  }
  /// In JSON, seconds.
  Value(Duration duration);
  /// UTC, ISO 8601.
  Value(Time time);
  Value(const RawJson& json);
  Value(const Record& record);
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value{}) {}
  template <class T>
  Value(const std::vector<T>& values) : Value(list({values.begin(), values.end()})) {}

  /// The same JSON, with other words for people.
  Value shown_as(std::string_view text) const;

  const std::string& json() const { return json_; }
  const std::string& text() const { return text_; }

 private:
  static Value list(const std::vector<Value>& values);

  std::string json_ = "null";
  std::string text_ = "-";
};

/// One thing that a command takes.
struct Parameter {
  enum class Kind {
    single,
    /// Must be given.
    required,
    /// An option that may be given several times.
    repeated,
    /// Every word after `--`, untouched.
    rest,
  };

  /// As in a usage line: `CLASS` is positional, `--yes` a switch, and `-q,--queue NAME` an option
  /// with a value. An Invocation knows them as `CLASS`, `--yes` and `--queue`.
  std::string usage;
  std::string help;
  Kind kind = Kind::single;
  /// Values for the shell to offer. Without it, a `CLASS` or a `--queue` completes to the known
  /// names, and a `FILE` or a `DIR` to paths. What it throws is ignored.
  std::function<std::vector<std::string>(Invocation&)> suggest{};
};

/// For `Parameter::suggest`.
inline auto one_of(std::vector<std::string> words) {
  return [words = std::move(words)](Invocation&) { return words; };
}

/// Lets a command end in good order. While it lives, the first SIGINT, SIGTERM or SIGHUP fires its
/// token and a second ends the process with exit code 1; a closed output ends nothing. A process
/// has one at a time.
class StopOnSignal {
 public:
  StopOnSignal();
  ~StopOnSignal();

  std::stop_token token() const { return stop_.get_token(); }

 private:
  struct Watcher;

  std::stop_source stop_;
  std::unique_ptr<Watcher> watcher_;
};

/// Shows on standard error, for as long as it lives, how some work is going: as a line that is
/// redrawn in a terminal, and as an occasional line elsewhere. Quick work shows nothing.
/// Thread-safe.
class Progress {
 public:
  Progress(Progress&&) noexcept;
  Progress& operator=(Progress&&) noexcept;
  ~Progress();

  /// Replaces the words that it began with.
  void describe(std::string_view activity) const;
  /// Both count what is done. Until one is called, only the time shows.
  void add(std::int64_t amount) const;
  void set(std::int64_t done, std::optional<std::int64_t> total) const;

 private:
  friend class Invocation;
  class Display;

  explicit Progress(std::string_view activity);

  std::unique_ptr<Display> display_;
};

/// One run of a command: what it was given, and where its answers go. The readers throw
/// ConfigError, which names the parameter, for a value of another type.
class Invocation {
 public:
  virtual const std::vector<std::string>& values(std::string_view parameter) const = 0;
  bool has(std::string_view parameter) const { return !values(parameter).empty(); }
  std::optional<std::string> text(std::string_view parameter) const;
  std::optional<std::int64_t> integer(std::string_view parameter, std::int64_t least = 0,
                                      std::int64_t most = std::numeric_limits<int>::max()) const;
  std::optional<Duration> duration(std::string_view parameter) const;
  std::optional<Rate> rate(std::string_view parameter) const;
  /// For any other type. `parse` takes the text, and throws ConfigError for one that is wrong.
  template <class Parse>
  auto parsed(std::string_view parameter, Parse parse) const -> std::optional<decltype(parse(""))> {
    const std::optional<std::string> given = text(parameter);
    if (!given) return std::nullopt;
    try {
      return std::make_optional(parse(*given));
    } catch (const ConfigError& cause) {
      throw ConfigError{std::string{parameter} + ": " + cause.what()};
    }
  }

  /// These three have the configuration file applied.
  virtual const Setting& settings() const = 0;
  virtual const Workers& workers() const = 0;
  virtual const ServerOptions& server_options() const = 0;
  /// The workers, and the classes that the file describes for another program to run.
  virtual std::vector<std::string> class_names() const = 0;
  /// Null for a class that is not among those.
  virtual const WorkerOptions* options_for(std::string_view class_name) const = 0;
  /// The configured Redis, or else the private one of an `interlock run` in this folder. Throws
  /// ConfigError if there is neither.
  virtual const std::string& redis_url() = 0;
  /// Those that `run_cli` was given.
  virtual const std::vector<Extension>& extensions() const = 0;
  /// `user@host`, for the audit log.
  std::string user() const;

  /// Prints `value` under `--json`, and otherwise `text`, which the caller has made safe.
  void answer(const Value& value, std::string_view text) const;
  /// A JSON object, or a line for each field.
  void print_record(const Record& record) const;
  /// A JSON array, or aligned columns.
  void print_table(const std::vector<Record>& rows, std::string_view if_empty) const;
  /// A remark on standard error.
  void note(std::string_view message) const;
  /// `activity` is such as `deleting jobs`. End it before asking anything.
  [[nodiscard]] Progress progress(std::string_view activity) const;
  /// Returns if the command was given `--yes` or the user agrees at a terminal; else throws Error.
  void confirm(std::string_view question) const;

 protected:
  ~Invocation() = default;
};

/// Every command also takes `-C FILE`, `-e ENVIRONMENT` and `--json`.
struct Command {
  /// One word, or several for a command in a group: `jobs list`.
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters{};
  /// For `--help`, each without the program's name.
  std::vector<std::string> examples{};
  /// Returns the exit code. A ConfigError exits with 2 and any other exception with 1. A command
  /// without it only describes its group.
  std::function<int(Invocation&)> run{};
};

}  // namespace interlock
