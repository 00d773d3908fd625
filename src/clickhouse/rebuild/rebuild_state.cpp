#include "clickhouse/rebuild/rebuild_state.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "clickhouse/confirmed.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Json = nlohmann::json;

constexpr std::string_view views_key = "interlock:clickhouse:views";

std::string key_of(const std::string& view) {
  return "rebuild_click_house_materialized_view:" + view;
}

Json seconds_of(const std::optional<Time>& time) {
  return time ? Json(to_seconds(time->time_since_epoch())) : Json();
}

std::optional<Time> time_of(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional{from_epoch_seconds(json.get<double>())};
}

std::optional<std::string> text_at(const Json& json, const char* key) {
  return json.contains(key) ? std::optional{json[key].get<std::string>()} : std::nullopt;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fill, key, bounds, pieces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Work, fingerprint, snapshots, tails, deltas, shadows, fills)

std::set<std::string> Work::tables() const {
  std::set<std::string> names{shadows.begin(), shadows.end()};
  for (const auto* tables : {&snapshots, &tails, &deltas}) {
    for (const auto& [model, name] : *tables) names.insert(name);
  }
  for (const auto& [view, fill] : fills) names.insert(fill.pieces.begin(), fill.pieces.end());
  return names;
}

double Work::progress() const {
  double views = 0;
  for (const auto& [view, fill] : fills) {
    views += static_cast<double>(fill.pieces.size()) / static_cast<double>(fill.bounds.size() + 1);
  }
  return views / static_cast<double>(shadows.size() - tails.size());
}

std::optional<std::string> Work::next_value() const {
  for (const auto& [view, fill] : fills) {
    if (!fill.pieces.empty() && !fill.is_done()) return fill.bounds[fill.pieces.size() - 1];
  }
  return std::nullopt;
}

RebuildState RebuildState::load(redis::Database& redis, const std::string& view) {
  const std::string text = redis.call(redis::Command{"GET", key_of(view)}).text;
  RebuildState state;
  try {
    const Json json = Json::parse(text);
    state.started_at = time_of(json.at("started_at"));
    state.finished_at = time_of(json.at("finished_at"));
    json.at("is_clean").get_to(state.is_clean);
    json.at("attempts").get_to(state.attempts);
    state.request = {.query = text_at(json, "query"),
                     .allow_history_loss = json.value("allow_ttl", false),
                     .accept_differences = json.value("accept_differences", false),
                     .skip_dependents = json.value("skip_dependents", false),
                     .assume_no_retries = json.value("assume_no_retries", false)};
    state.replaced_query = text_at(json, "replaced_query");
    if (json.contains("work")) state.work = json["work"].get<Work>();
    state.problem = text_at(json, "problem");
    state.is_held = json.value("is_held", false);
  } catch (const Json::exception&) {
    return {};
  }
  return state;
}

std::map<std::string, RebuildState> RebuildState::load_all(redis::Database& redis,
                                                           const Options& options) {
  std::map<std::string, RebuildState> states;
  for (const auto& [name, view] : options.views) states[name];
  for (const redis::Reply& name : redis.call(redis::Command{"SMEMBERS", views_key}).elements) {
    states[name.text];
  }
  for (auto& [name, state] : states) state = load(redis, name);
  return states;
}

void RebuildState::save(redis::Database& redis, const std::string& view) const {
  const std::optional<std::string> next = work ? work->next_value() : std::nullopt;
  Json json{{"next_value", next ? Json(*next) : Json()},
            {"started_at", seconds_of(started_at)},
            {"last_update_at", seconds_of(wall_now())},
            {"finished_at", seconds_of(finished_at)},
            {"is_clean", is_clean},
            {"attempts", attempts},
            {"allow_ttl", request.allow_history_loss},
            {"accept_differences", request.accept_differences},
            {"skip_dependents", request.skip_dependents},
            {"assume_no_retries", request.assume_no_retries},
            {"is_held", is_held}};
  if (request.query) json["query"] = *request.query;
  if (replaced_query) json["replaced_query"] = *replaced_query;
  if (work) json["work"] = *work;
  if (problem) json["problem"] = *problem;
  // A problem may quote rows, which need not be UTF-8.
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  // A run can go on from where another was killed, but not from a state that is several steps old.
  write_confirmed(redis, std::array{redis::Command{"SET", key_of(view), text},
                                    redis::Command{"SADD", views_key, view}});
}

}  // namespace interlock::clickhouse::rebuild
