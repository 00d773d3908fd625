#include "server/routes.hpp"

namespace interlock::server {

Route& Routes::find(std::string_view queue, std::string_view class_name) {
  if (last_ == nullptr || last_->names.class_name != class_name || last_->names.queue != queue) {
    last_ = &look_up(queue, class_name);
  }
  const std::uint64_t generation = services_.policy.generation();
  if (last_->rules_generation != generation) refresh_rules(*last_, generation);
  return *last_;
}

Route& Routes::look_up(std::string_view queue, std::string_view class_name) {
  key_.assign(queue).append(1, '\n').append(class_name);
  if (const auto found = routes_.find(key_); found != routes_.end()) return found->second;

  constexpr std::size_t most_unknown = 1000;
  const WorkerDefinition* worker = services_.workers.find(class_name);
  const bool remembers =
      worker != nullptr || (class_name.size() <= 255 && ++unknown_count_ <= most_unknown);
  const std::lock_guard lock{mutex_};
  Route& route = remembers ? routes_[key_] : overflow_;
  route.names = {std::string{queue}, std::string{class_name}};
  route.worker = worker;
  route.rules_generation = 0;
  return route;
}

void Routes::refresh_rules(Route& route, std::uint64_t generation) {
  gates::Rules rules =
      services_.policy.current()->rules_for(route.names.queue, route.names.class_name);
  const bool holds_back =
      rules.drop_flag || rules.run_flag || rules.paused_by || rules.limit.restricts();
  route.rules = holds_back ? std::make_unique<const gates::Rules>(std::move(rules)) : nullptr;
  route.rules_generation = generation;
  route.paused_lot = nullptr;
  route.unkeyed_lot = nullptr;
}

void Routes::expose(telemetry::Exposition& out) const {
  const std::lock_guard lock{mutex_};
  for (const auto& [key, route] : routes_) {
    route.metrics.expose(out, route.names.queue, route.names.class_name, route.worker);
  }
  if (!overflow_.names.class_name.empty()) overflow_.metrics.expose(out, "", "unknown", nullptr);
}

void Routes::take_activity(store::ActivityByClass& activity) {
  const auto take = [&](Route& route, const std::string& class_name) {
    const store::Activity total = route.metrics.activity();
    if (total.processed == route.taken.processed && total.waits == route.taken.waits) return;
    store::Activity news = total;
    activity[class_name] += news -= route.taken;
    route.taken = total;
  };
  const std::lock_guard lock{mutex_};
  for (auto& [key, route] : routes_) take(route, route.names.class_name);
  take(overflow_, "unknown");
}

}  // namespace interlock::server
