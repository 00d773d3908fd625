// A payload's whole life: read, decoded for a worker, edited, failed and enqueued.

#include "job/payload.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

#include "fuzz/target.hpp"
#include "job/failure.hpp"
#include "job/new_job.hpp"

namespace interlock::fuzz {
namespace {

using namespace std::chrono_literals;
using job::Payload;
using Json = nlohmann::json;

const Time now{1'800'000'000s};

/// What nlohmann/json makes of a text.
struct SecondOpinion {
  explicit SecondOpinion(std::string_view text) {
    bool is_too_deep = false;
    const auto watch_depth = [&](int depth, Json::parse_event_t event, Json&) {
      using enum Json::parse_event_t;
      if (depth >= max_payload_depth && (event == array_start || event == object_start)) {
        is_too_deep = true;
      }
      return true;
    };
    try {
      value = Json::parse(text, watch_depth);
      // It takes a NUL for the end of the text.
      is_valid = !is_too_deep && text.find('\0') == std::string_view::npos;
    } catch (const Json::parse_error&) {
      is_valid = false;
    } catch (const Json::out_of_range&) {
      // ignored: it cannot hold a number that is too large for a double, so it has no opinion.
    }
  }

  std::optional<bool> is_valid;
  Json value;
};

void check_against_nlohmann(std::string_view text) {
  // Whether a byte order mark is skipped depends on the version of simdjson.
  if (text.starts_with("\uFEFF")) return;
  const auto members = unless_refused<InvalidJob>([&] { return job::split_object(text); });
  const auto elements = unless_refused<InvalidJob>([&] { return job::split_array(text); });
  const SecondOpinion other{text};
  if (!other.is_valid) return;
  require(members.has_value() == (*other.is_valid && other.value.is_object()),
          "both parsers accept the same objects");
  require(elements.has_value() == (*other.is_valid && other.value.is_array()),
          "both parsers accept the same arrays");
  if (!members && !elements) return;

  Json rebuilt = members ? Json::object() : Json::array();
  if (members) {
    for (const auto& [name, json] : *members) {
      rebuilt[job::unescape('"' + std::string{name} + '"')] = Json::parse(json);
    }
  } else {
    for (const std::string_view json : *elements) rebuilt.push_back(Json::parse(json));
  }
  require(rebuilt == other.value, "the slices hold what the other parser read");
}

template <class T>
void check_decoding_as(std::string_view json, bool fits) {
  const auto value = unless_refused<ArgumentError>([&] { return detail::decode<T>({json, 0}); });
  require(value || !fits, "an argument of the right type is accepted");
  if (!value) return;
  std::string encoded;
  detail::encode(encoded, *value);
  require(detail::decode<T>({encoded, 0}) == *value, "an argument survives being passed on");
}

void check_argument(std::string_view json) {
  const Json other = Json::parse(json, nullptr, false);
  check_decoding_as<bool>(json, other.is_boolean());
  check_decoding_as<std::uint64_t>(json, other.is_number_unsigned());
  check_decoding_as<std::int8_t>(json, other.is_number_unsigned() && other < 128U);
  // To nlohmann/json, a number that is too small for a double is zero.
  const bool is_double = other.is_number() && other != 0;
  check_decoding_as<double>(json, is_double);
  check_decoding_as<std::optional<std::string>>(json, other.is_string() || other.is_null());
  check_decoding_as<std::vector<RawJson>>(json, other.is_array());
  check_decoding_as<std::map<std::string, RawJson>>(json, other.is_object());
  if (other.is_string()) {
    require(detail::Argument{json, 0}.string() == other.get<std::string>(),
            "both parsers read the same string");
  }
  if (is_double) {
    require(detail::Argument{json, 0}.number() == other.get<double>(),
            "both parsers read the same number");
  }
}

void require_only_these_change(const Payload& before, const Payload& after,
                               std::initializer_list<std::string_view> changed) {
  const auto others = [&](const Payload& payload) {
    std::vector<std::pair<std::string_view, std::string_view>> fields;
    for (const auto& [name, json] : payload.fields()) {
      if (std::ranges::find(changed, name) == changed.end()) fields.emplace_back(name, json);
    }
    return fields;
  };
  require(others(before) == others(after), "other fields keep their bytes and their order");
  require(std::ranges::equal(before.arguments(), after.arguments()), "arguments keep their bytes");
}

void check_edit(const Payload& payload) {
  const std::string text = job::Edit{payload}
                               .set_string("jid", payload.text())
                               .set_time("at", now)
                               .erase("retry")
                               .text();
  const Payload edited{text};
  require_only_these_change(payload, edited, {"jid", "at", "retry"});
  require(edited.jid() == payload.text() && edited.time("at") == now && !edited.json("retry"),
          "an edit takes effect");

  const std::string manual = job::for_manual_run(payload, now);
  require_only_these_change(payload, Payload{manual},
                            {"retry_count", "interrupted_count", "enqueued_at"});
}

void check_failure(const Payload& payload, const WorkerOptions* options) {
  using enum job::RetryDecision::Kind;
  // The cut may fall inside a character, as a message need not be UTF-8.
  const std::runtime_error error{std::string{payload.text().substr(payload.text().size() / 2)}};
  const job::RetryDecision decision =
      job::decide_retry({payload, "fetched", options, error, job::Failure{error}}, 25, now);
  if (decision.kind == discard) {
    require(
        options != nullptr && (payload.json("retry") == "false" || payload.json("dead") == "false"),
        "a job is discarded only by a stated rule");
    return;
  }
  const Payload failed{decision.payload};
  require_only_these_change(payload, failed,
                            {"queue", "interrupted_count", "error_class", "error_message",
                             "error_backtrace", "failed_at", "retried_at", "retry_count"});
  require(failed.count("retry_count") && failed.time("failed_at"), "a failure is recorded");
  require(decision.kind == bury || now + decision.delay >= now + 15s, "a retry lies ahead");
}

void check_client(std::string_view arguments) {
  const Job job{.class_name = "A", .args = std::string{arguments}, .jid = "1"};
  const auto encoded = unless_refused<InvalidJob>([&] { return job::encode(job, now).payload; });
  if (!encoded) return;
  const Payload payload{*encoded};
  require(payload.class_name() == "A" && payload.jid() == "1" && payload.fields().size() == 7,
          "arguments cannot add fields to a payload");
  const SecondOpinion given{arguments};
  require(!given.is_valid || given.value == Json::parse(*payload.json("args")),
          "the client sends the arguments that it was given");
}

void check(std::string_view input) {
  check_against_nlohmann(input);
  check_client(input);
  const auto payload = unless_refused<InvalidJob>([&] { return Payload{input}; });
  if (!payload) return;
  require(!payload->class_name().empty(), "a job has a class");
  for (const std::string_view argument : payload->arguments()) check_argument(argument);
  check_edit(*payload);
  const WorkerOptions options;
  check_failure(*payload, &options);
  check_failure(*payload, nullptr);

  const std::string logged = job::filtered_arguments(*payload, {});
  for (const std::string_view shown : job::split_array(logged)) {
    const std::string_view type = job::json_type(shown);
    require(
        type == "integer" || type == "float" || shown == R"("[FILTERED]")" || shown == R"("...")",
        "logs show no argument but numbers");
  }
}

const Target target{"payload", check};

}  // namespace
}  // namespace interlock::fuzz
