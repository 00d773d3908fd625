#include "job/payload.hpp"

#include <algorithm>
#include <utility>

#include <interlock/errors.hpp>

#include "job/active_job.hpp"
#include "job/fields.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::job {

std::optional<Payload> Payload::try_parse(std::string_view text) {
  try {
    return Payload{text};
  } catch (const InvalidJob&) {
    return std::nullopt;
  }
}

void Payload::read(std::string_view text) {
  text_ = text;
  unescaped_.clear();
  constexpr std::size_t most_kept = 4096;
  if (arguments_.capacity() > most_kept) arguments_ = std::vector<std::string_view>{};
  if (fields_.capacity() > most_kept) fields_ = std::vector<Member>{};
  split_object(text, fields_, field::args, arguments_);
  class_name_ = string(field::class_name).value_or("");
  if (class_name_.empty()) throw InvalidJob{"it has no class"};
  if (!json(field::args).value_or("").starts_with('['))
    throw InvalidJob{"its args are not an array"};
  if (is_active_job_wrapper(class_name_)) unwrap_active_job();
}

void Payload::unwrap_active_job() {
  if (arguments_.size() != 1 || !arguments_.front().starts_with('{')) return;
  std::vector<Member> wrapped;
  std::vector<std::string_view> arguments;
  split_object(arguments_.front(), wrapped, "arguments", arguments);
  const std::string_view job_class = find(wrapped, "job_class").value_or("");
  if (!job_class.starts_with('"') || job_class == R"("")") return;
  if (!find(wrapped, "arguments").value_or("").starts_with('[')) return;
  class_name_ = text_of(job_class);
  arguments_ = std::move(arguments);
}

Retry Payload::retry() const {
  if (const std::optional<int> limit = count(field::retry)) return *limit;
  return json(field::retry) != "false";
}

std::string_view Payload::text_of(std::string_view json_string) const {
  if (json_string.find('\\') != std::string_view::npos) {
    return unescaped_.emplace_front(unescape(json_string));
  }
  return json_string.substr(1, json_string.size() - 2);
}

std::optional<double> Payload::number(std::string_view name) const {
  const std::optional<std::string_view> value = json(name);
  return value ? parse_number<double>(*value) : std::nullopt;
}

std::optional<int> Payload::count(std::string_view name) const {
  const std::optional<double> value = number(name);
  if (!value) return std::nullopt;
  return static_cast<int>(std::clamp(*value, 0.0, 1e9));
}

std::optional<Time> Payload::time(std::string_view name) const {
  const std::optional<double> value = number(name);
  if (!value) return std::nullopt;
  // As seconds this would be the year 5138; as milliseconds it is 1973.
  constexpr double least_milliseconds = 1e11;
  return from_epoch_seconds(*value >= least_milliseconds ? *value / 1000 : *value);
}

Edit& Edit::set_json(std::string_view name, std::string json) {
  std::erase_if(changes_, [&](const Change& earlier) { return earlier.name == name; });
  changes_.push_back({name, std::move(json)});
  return *this;
}

Edit& Edit::set_string(std::string_view name, std::string_view text) {
  return set_json(name, json_string(text));
}

Edit& Edit::set_count(std::string_view name, int count) {
  return set_json(name, std::to_string(count));
}

Edit& Edit::set_time(std::string_view name, Time time) {
  return set_json(name, epoch_seconds(time));
}

Edit& Edit::erase(std::string_view name) {
  return payload_.json(name) ? set_json(name, "") : *this;
}

std::string Edit::text() const {
  std::size_t size = payload_.text().size();
  for (const Change& change : changes_) size += change.name.size() + change.json.size() + 4;
  std::string out;
  out.reserve(size);
  const auto append = [&](std::string_view name, std::string_view json) {
    if (json.empty()) return;
    out.append(out.empty() ? "{\"" : ",\"").append(name).append("\":").append(json);
  };
  for (const Member& field : payload_.fields()) {
    const auto change = std::ranges::find(changes_, field.name, &Change::name);
    append(field.name, change == changes_.end() ? field.json : change->json);
  }
  for (const Change& change : changes_) {
    if (!payload_.json(change.name)) append(change.name, change.json);
  }
  out += '}';
  return out;
}

std::string filtered_arguments(const Payload& payload, std::span<const std::size_t> loggable) {
  constexpr std::size_t most_bytes = 10'000;
  std::string out = "[";
  for (std::size_t index = 0; const std::string_view argument : payload.arguments()) {
    if (index > 0) out += ',';
    const bool is_number = argument.front() == '-' || (argument[0] >= '0' && argument[0] <= '9');
    const bool shows = is_number || std::ranges::find(loggable, index) != loggable.end();
    const std::string_view shown = shows ? argument : R"("[FILTERED]")";
    if (out.size() + shown.size() > most_bytes) {
      out += R"("...")";
      break;
    }
    out += shown;
    ++index;
  }
  out += ']';
  return out;
}

}  // namespace interlock::job
