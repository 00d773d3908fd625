#pragma once

#include <forward_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/options.hpp>
#include <interlock/time.hpp>

#include "job/fields.hpp"
#include "job/json.hpp"

namespace interlock::job {

/// A job in Sidekiq's format, as a view of text that the caller keeps alive.
class Payload {
 public:
  Payload() = default;
  /// Throws InvalidJob unless the text is a JSON object with a `class` and `args`.
  explicit Payload(std::string_view text) { read(text); }
  /// No value where the constructor would throw.
  static std::optional<Payload> try_parse(std::string_view text);
  Payload(Payload&&) = default;
  Payload& operator=(Payload&&) = default;

  /// Like the constructor, but reuses this object's memory.
  void read(std::string_view text);

  std::string_view text() const { return text_; }
  /// For an ActiveJob wrapper, these two are the wrapped job's.
  std::string_view class_name() const { return class_name_; }
  std::span<const std::string_view> arguments() const { return arguments_; }
  /// Empty if it has none.
  std::string_view jid() const { return string(field::jid).value_or(""); }
  /// A job that came without one uses its `jid`.
  std::string_view correlation_id() const { return string(field::correlation_id).value_or(jid()); }
  std::string_view queue() const { return string(field::queue).value_or("default"); }
  Retry retry() const;

  std::span<const Member> fields() const { return fields_; }
  /// Each has no value if the field is missing or is of another type.
  std::optional<std::string_view> json(std::string_view name) const { return find(fields_, name); }
  std::optional<std::string_view> string(std::string_view name) const {
    const std::optional<std::string_view> value = json(name);
    if (!value || !value->starts_with('"')) return std::nullopt;
    return text_of(*value);
  }
  std::optional<double> number(std::string_view name) const;
  /// Kept between 0 and a billion, so that arithmetic on it is safe.
  std::optional<int> count(std::string_view name) const;
  /// Sidekiq 6 and 7 write seconds, and Sidekiq 8 milliseconds.
  std::optional<Time> time(std::string_view name) const;

 private:
  std::string_view text_of(std::string_view json_string) const;
  void unwrap_active_job();

  std::string_view text_;
  std::string_view class_name_;
  std::vector<Member> fields_;
  std::vector<std::string_view> arguments_;
  mutable std::forward_list<std::string> unescaped_;
};

/// A payload with some fields changed. All others keep their bytes and their order.
class Edit {
 public:
  explicit Edit(const Payload& payload) : payload_{payload} {}

  /// `name` must outlive the edit.
  Edit& set_json(std::string_view name, std::string json);
  Edit& set_string(std::string_view name, std::string_view text);
  Edit& set_count(std::string_view name, int count);
  Edit& set_time(std::string_view name, Time time);
  Edit& erase(std::string_view name);

  std::string text() const;

 private:
  struct Change {
    std::string_view name;
    /// Empty to erase.
    std::string json;
  };

  const Payload& payload_;
  std::vector<Change> changes_;
};

/// The arguments as a JSON array for logs and listings. Any that is not a number or at one of the
/// `loggable` positions is hidden, and past 10 KB the rest is cut.
std::string filtered_arguments(const Payload& payload, std::span<const std::size_t> loggable);

}  // namespace interlock::job
