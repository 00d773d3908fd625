#include "server/admit/job_classes.hpp"

namespace interlock::server {
namespace {

store::ParkedClass names_of(const JobClasses::Key& key) {
  return {std::string{key.queue}, std::string{key.class_name}, key.shard};
}

}  // namespace

ParkedQueuePointer JobClass::limited_queue(const job::Payload& payload) const {
  const std::optional<std::size_t> position = rules->limit.key_argument;
  if (!position || *position >= payload.arguments().size()) return unkeyed_queue;
  return std::make_shared<const store::ParkedQueue>(
      store::ParkedQueue::limited(names, payload.arguments()[*position]));
}

std::size_t JobClasses::Hash::operator()(const Key& key) const {
  const std::hash<std::string_view> hash;
  return hash(key.class_name) * 31 + hash(key.queue) + key.shard;
}

std::shared_ptr<const JobClass> JobClasses::look_up(const Key& key) {
  const std::lock_guard lock{mutex_};
  Entry* entry = entry_for(key);
  if (entry == nullptr) {
    has_overflowed_ = true;
    return make_class(key, overflow_);
  }
  if (!entry->job_class || entry->job_class->generation != policy_.generation()) {
    entry->job_class = make_class(key, *entry);
  }
  return entry->job_class;
}

/// Null for an unknown class that is not worth remembering.
JobClasses::Entry* JobClasses::entry_for(const Key& key) {
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second.get();
  constexpr std::size_t most_unknown = 1000;
  const WorkerDefinition* worker = workers_.find(key.class_name);
  if (worker == nullptr && (key.class_name.size() > 255 || ++unknown_count_ > most_unknown)) {
    return nullptr;
  }
  auto entry = std::make_unique<Entry>(names_of(key), worker);
  const Key lasting = key_of(entry->names);
  return entries_.emplace(lasting, std::move(entry)).first->second.get();
}

std::shared_ptr<const JobClass> JobClasses::make_class(const Key& key, Entry& entry) const {
  // Read first, so that it never claims a newer policy than the rules come from.
  const std::uint64_t generation = policy_.generation();
  gates::Rules rules = policy_.current()->rules_for(key.queue, key.class_name);
  const bool holds_back =
      rules.drop_flag || rules.run_flag || rules.paused_by || rules.limit.restricts();
  const store::ParkedClass names = names_of(key);
  return std::make_shared<const JobClass>(
      JobClass{names, entry.worker, entry.metrics, generation,
               holds_back ? std::make_unique<const gates::Rules>(std::move(rules)) : nullptr,
               std::make_shared<const store::ParkedQueue>(store::ParkedQueue::paused(names)),
               std::make_shared<const store::ParkedQueue>(store::ParkedQueue::limited(names, "")),
               policy_.cancels()});
}

// A scrape of thousands of classes takes too long to do under the lock.
std::vector<JobClasses::Entry*> JobClasses::entries() {
  const std::lock_guard lock{mutex_};
  std::vector<Entry*> all;
  all.reserve(entries_.size() + 1);
  for (const auto& [key, entry] : entries_) all.push_back(entry.get());
  if (has_overflowed_) all.push_back(&overflow_);
  return all;
}

void JobClasses::expose(telemetry::Exposition& out) {
  for (const Entry* entry : entries()) {
    entry->metrics.expose(out, entry->names.queue, entry->names.class_name, entry->worker);
  }
}

store::JobCounts JobClasses::counts() {
  store::Activity total;
  for (const Entry* entry : entries()) total += entry->metrics.activity();
  return {total.processed, total.failed};
}

store::ActivityByClass JobClasses::take_activity() {
  store::ActivityByClass activity;
  for (Entry* entry : entries()) {
    const store::Activity total = entry->metrics.activity();
    if (total.processed == entry->taken.processed && total.waits == entry->taken.waits) continue;
    store::Activity news = total;
    activity[entry->names.class_name] += news -= entry->taken;
    entry->taken = total;
  }
  return activity;
}

}  // namespace interlock::server
