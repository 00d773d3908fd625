#include "clickhouse/rebuild/rebuild_state.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "clickhouse/confirmed.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

using Json = nlohmann::json;

constexpr std::string_view views_key = "interlock:clickhouse:views";

std::string key_of(const std::string& view) {
  return "rebuild_click_house_materialized_view:" + view;
}

Json to_json(const std::optional<Time>& time) {
  return time ? Json(to_seconds(time->time_since_epoch())) : Json();
}

std::optional<Time> time_of(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional{from_epoch_seconds(json.get<double>())};
}

}  // namespace

RebuildState RebuildState::load(redis::Database& redis, const std::string& view) {
  const std::string text = redis.call(redis::Command{"GET", key_of(view)}).text;
  RebuildState state;
  try {
    const Json json = Json::parse(text);
    state.started_at = time_of(json.at("started_at"));
    state.finished_at = time_of(json.at("finished_at"));
    json.at("is_clean").get_to(state.is_clean);
    if (json.contains("query")) state.query = json["query"].get<std::string>();
    json.at("allow_ttl").get_to(state.allow_ttl);
    json.at("attempts").get_to(state.attempts);
    json.at("fingerprint").get_to(state.fingerprint);
    json.at("snapshot").get_to(state.snapshot);
    json.at("shadow").get_to(state.shadow);
    json.at("delta").get_to(state.delta);
    json.at("key").get_to(state.key);
    if (json.contains("bounds")) json["bounds"].get_to(state.bounds.emplace());
    json.at("pieces").get_to(state.pieces);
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
  const std::optional<std::string> next = next_value();
  Json json{{"next_value", next ? Json(*next) : Json()},
            {"started_at", to_json(started_at)},
            {"last_update_at", to_json(wall_now())},
            {"finished_at", to_json(finished_at)},
            {"is_clean", is_clean},
            {"allow_ttl", allow_ttl},
            {"attempts", attempts},
            {"fingerprint", fingerprint},
            {"snapshot", snapshot},
            {"shadow", shadow},
            {"delta", delta},
            {"key", key},
            {"pieces", pieces}};
  if (query) json["query"] = *query;
  if (bounds) json["bounds"] = *bounds;
  // A run can go on from where another was killed, but not from a state that is several steps old.
  write_confirmed(redis, std::array{redis::Command{"SET", key_of(view), json.dump()},
                                    redis::Command{"SADD", views_key, view}});
}

std::optional<std::string> RebuildState::next_value() const {
  if (!bounds || pieces.empty() || is_backfilled()) return std::nullopt;
  return (*bounds)[pieces.size() - 1];
}

std::set<std::string> RebuildState::tables() const {
  if (!has_cut()) return {};
  std::set<std::string> names{snapshot, shadow, delta};
  names.insert(pieces.begin(), pieces.end());
  return names;
}

}  // namespace interlock::clickhouse
