#include "server/admit/limiter.hpp"

#include <algorithm>
#include <limits>

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration rest_length = 500ms;
/// On a Cluster, the primary of a limit can be away while that of its jobs is not.
constexpr Duration wait_for_answer = 200ms;
/// Past this, a parked queue that has to wait is forgotten until Redis lists it again.
constexpr std::size_t most_buckets = 10'000;

}  // namespace

const ParkedQueuePointer& FetchedJob::line() const {
  return bucket != nullptr ? bucket->parked_queue : list->parked_queue;
}

bool Limiter::enter(FetchedJob& job, const ParkedQueuePointer& parked_queue, const Limit& limit) {
  Bucket& bucket = bucket_for(parked_queue);
  set_limit(bucket, limit);
  const bool is_next = !bucket.has_parked && bucket.admitted.empty() && bucket.fresh.empty();
  if (is_next && !limit.rate && bucket.running < bucket.slots) {
    ++bucket.running;
    job.bucket = &bucket;
    return true;
  }
  if (bucket.has_parked && bucket.fresh.empty()) {
    park(bucket, job, Destination::back);
  } else {
    bucket.fresh.push_back(job);
    ++waiting_;
  }
  mark_changed(bucket);
  return false;
}

Bucket& Limiter::change_limit(const ParkedQueuePointer& parked_queue, const Limit& limit) {
  Bucket& bucket = bucket_for(parked_queue);
  set_limit(bucket, limit);
  mark_changed(bucket);
  return bucket;
}

void Limiter::leave(Bucket& bucket, std::optional<Duration> ran_for) {
  --bucket.running;
  if (ran_for) bucket.job_length = std::max(*ran_for, bucket.job_length / 2);
  start_admitted(bucket);
  if (bucket.listed_in_slots || bucket.has_parked) {
    mark_changed(bucket);
  } else {
    forget_if_idle(bucket);
  }
}

void Limiter::notice(std::span<const store::ParkedQueue> parked_queues, SteadyTime now) {
  for (const store::ParkedQueue& parked_queue : parked_queues) {
    if (buckets_.size() >= 2 * most_buckets) return;
    Bucket& bucket = bucket_for(std::make_shared<const store::ParkedQueue>(parked_queue));
    bucket.has_parked = true;
    const SteadyTime earliest = std::max(now, bucket.resting_until);
    if (!bucket.take_at || *bucket.take_at > earliest) set_take_at(bucket, earliest);
  }
}

void Limiter::park_now(const FetchedJob& job, const ParkedQueuePointer& parked_queue,
                       const Limit& limit) {
  Bucket& bucket = bucket_for(parked_queue);
  set_limit(bucket, limit);
  park_fresh(bucket);
  park(bucket, job, Destination::back);
}

void Limiter::send_back(const ParkedQueuePointer& parked_queue) {
  Bucket& bucket = bucket_for(parked_queue);
  bucket.has_parked = true;
  bucket.has_sent_to_front = bucket.asking;
  park_admitted(bucket);
}

void Limiter::rest(const store::ParkedQueue& parked_queue, SteadyTime now) {
  const auto pointer = std::make_shared<const store::ParkedQueue>(parked_queue);
  send_back(pointer);
  Bucket& bucket = bucket_for(pointer);
  bucket.resting_until = now + rest_length;
  set_take_at(bucket, bucket.resting_until);
}

void Limiter::park_stale(SteadyTime now) {
  for (auto each = crowded_.begin(); each != crowded_.end();) {
    Bucket& bucket = **each++;
    if (now < stale_at(bucket, bucket.admitted)) continue;
    park_admitted(bucket);
    bucket.job_length = std::max(bucket.job_length, 2 * prefetch_.longest_wait());
  }
  for (Bucket* bucket : asking_) {
    if (now >= stale_at(*bucket, bucket->fresh)) park_fresh(*bucket);
  }
}

void Limiter::park_all(bool slots_lost) {
  for (auto& [parked_queue, bucket] : buckets_) {
    if (!bucket.admitted.empty()) park_admitted(bucket);
    if (!bucket.fresh.empty()) park_fresh(bucket);
    if (slots_lost) bucket.slots = 0;
    if (bucket.listed_in_slots) mark_changed(bucket);
  }
}

std::vector<ParkedQueuePointer> Limiter::with_slots() const {
  std::vector<ParkedQueuePointer> parked_queues;
  for (const auto& [parked_queue, bucket] : buckets_) {
    if (bucket.listed_in_slots || bucket.asking) parked_queues.push_back(bucket.parked_queue);
  }
  return parked_queues;
}

bool Limiter::wants_to_take(SteadyTime now) const {
  return (!due_.empty() && due_.begin()->first <= now) ||
         std::ranges::any_of(changed_, &Bucket::has_parked);
}

SteadyTime Limiter::next_event(bool room) const {
  SteadyTime next = room && !due_.empty() ? due_.begin()->first : SteadyTime::max();
  for (const Bucket* bucket : crowded_) next = std::min(next, stale_at(*bucket, bucket->admitted));
  for (const Bucket* bucket : asking_) next = std::min(next, stale_at(*bucket, bucket->fresh));
  return next;
}

std::vector<store::ParkedQueueRequest> Limiter::requests(
    const gates::Policy& policy, const std::function<bool(const store::ParkedQueue&)>& is_open,
    std::size_t& room, SteadyTime now) {
  // Those that have waited longest for their parked jobs come first.
  std::vector<Bucket*> asking;
  const auto choose = [&](Bucket* bucket) {
    if (!std::exchange(bucket->asking, true)) {
      asking.push_back(bucket);
    } else if (asking_.contains(bucket)) {
      bucket->asks_again = true;
    }
  };
  for (const auto& [time, bucket] : due_) {
    if (time > now || asking.size() >= std::min(room, most_requests / 2)) break;
    choose(bucket);
  }
  for (; !changed_.empty() && asking.size() < most_requests; changed_.pop_front()) {
    changed_.front()->changed = false;
    choose(changed_.front());
  }

  const auto takers = static_cast<std::size_t>(std::ranges::count_if(asking, &Bucket::has_parked));
  const std::size_t share = std::max<std::size_t>(room / std::max<std::size_t>(takers, 1), 1);
  std::vector<store::ParkedQueueRequest> requests;
  requests.reserve(asking.size());
  for (Bucket* bucket : asking) {
    asking_.insert(bucket);
    set_take_at(*bucket, std::nullopt);
    requests.push_back(
        request_for(*bucket, policy, is_open(*bucket->parked_queue), std::min(share, room), now));
    room -= requests.back().to_take;
  }
  return requests;
}

store::ParkedQueueRequest Limiter::request_for(Bucket& bucket, const gates::Policy& policy,
                                               bool is_open, std::size_t share, SteadyTime now) {
  const std::optional<Limit> limit = policy.release_limit(*bucket.parked_queue);
  if (limit) set_limit(bucket, *limit);
  bucket.closed = !limit || !is_open;
  bucket.gives_way = (bucket.limit.concurrency || bucket.listed_in_slots) &&
                     !rotation_.asks(bucket.parked_queue, now);
  if (bucket.gives_way && !bucket.fresh.empty()) park_fresh(bucket);
  const bool takes =
      bucket.has_parked && !bucket.closed && !bucket.gives_way && now >= bucket.resting_until;

  const std::size_t admitted = bucket.running + bucket.admitted.size();
  bucket.slots = std::min(bucket.slots, admitted);
  const std::size_t ahead =
      bucket.limit.concurrency
          ? prefetch_.jobs_ahead(std::max<std::size_t>(bucket.slots, 1), bucket.job_length)
          : share + bucket.admitted.size();
  store::ParkedQueueRequest request{.parked_queue = bucket.parked_queue,
                                    .limit = bucket.limit,
                                    .slots_in_use = std::max(bucket.slots, bucket.running),
                                    .admitted = admitted,
                                    .fresh = bucket.fresh.size(),
                                    .most_slots = capacity_,
                                    .to_take = takes ? share : 0,
                                    .ahead = ahead - std::min(ahead, bucket.admitted.size()),
                                    .has_parked = bucket.has_parked};
  // Slots that were taken under a limit that has since been lifted still have to be given back.
  if (bucket.listed_in_slots && !request.limit.concurrency) {
    request.limit.concurrency = std::numeric_limits<int>::max();
  }
  bucket.listed_in_slots = request.limit.concurrency.has_value();
  return request;
}

void Limiter::apply(const store::ParkedQueueRequest& request,
                    const store::ParkedQueueAnswer& answer, std::span<const FetchedJob> taken,
                    SteadyTime now) {
  Bucket& bucket = bucket_for(request.parked_queue);
  const bool has_sent = bucket.has_sent_to_back || bucket.has_sent_to_front;
  stop_asking(bucket);
  bucket.listed_in_slots =
      bucket.listed_in_slots && std::max(answer.slots, request.slots_in_use) > 0;
  // Slots that were granted under another limit do not count under this one.
  const bool current =
      !bucket.limit.concurrency || request.limit.concurrency == bucket.limit.concurrency;
  bucket.slots = current ? answer.slots : 0;
  if (!current || has_sent) mark_changed(bucket);
  bucket.has_parked = answer.still_parked > 0 || has_sent;

  const std::size_t starts = admit(bucket, taken, has_sent ? 0 : answer.starts);
  // If the parked queue has only just been emptied, the fresh jobs are next and ask again.
  if (starts < request.fresh && (bucket.has_parked || taken.empty())) park_fresh(bucket);
  const bool has_spare_slots =
      bucket.listed_in_slots && bucket.slots > bucket.running + bucket.admitted.size();
  if (!bucket.fresh.empty() || has_spare_slots) mark_changed(bucket);
  start_admitted(bucket);
  plan_next_take(bucket, request, answer.wait,
                 request.to_take > 0 && taken.empty() && answer.wait == 0s, now);
}

/// Admits the jobs that were taken, and then up to `starts` fresh ones. Returns how many of those.
std::size_t Limiter::admit(Bucket& bucket, std::span<const FetchedJob> taken, std::size_t starts) {
  if (!bucket.parked_queue->is_limited()) {
    output.runnable.insert(output.runnable.end(), taken.begin(), taken.end());
  } else {
    bucket.admitted.insert(bucket.admitted.end(), taken.begin(), taken.end());
    waiting_ += taken.size();
  }
  if (!taken.empty()) bucket.newest_list = taken.back().position().list;
  if (bucket.fresh.empty()) return 0;
  // Jobs that go back to Redis together are put in the order of their in-flight lists.
  const bool has_any = bucket.running > 0 || !bucket.admitted.empty();
  if (has_any && bucket.fresh.front().position().list < bucket.newest_list) return 0;
  starts = std::min(starts, bucket.fresh.size());
  bucket.admitted.splice(bucket.admitted.end(), bucket.fresh, bucket.fresh.begin(),
                         std::next(bucket.fresh.begin(), static_cast<std::ptrdiff_t>(starts)));
  return starts;
}

// Only a rate is waited for here. A job that ends asks again, and Redis lists the parked queue
// after a pause, and from time to time in case the server with its slots has died.
void Limiter::plan_next_take(Bucket& bucket, const store::ParkedQueueRequest& request,
                             Duration wait, bool got_no_slot, SteadyTime now) {
  const bool blocked = bucket.closed || bucket.gives_way || got_no_slot;
  const bool waits = bucket.has_parked && !blocked && (wait < 1s || buckets_.size() < most_buckets);
  set_take_at(bucket,
              waits ? std::optional{std::max(now + wait, bucket.resting_until)} : std::nullopt);

  const SlotRotation::Standing standing{
      .holds_slots = bucket.listed_in_slots,
      .waits = bucket.has_parked && !bucket.closed &&
               (bucket.gives_way || (got_no_slot && bucket.slots == 0)),
      .is_done = !bucket.has_parked || bucket.closed || bucket.gives_way};
  forget_if_idle(bucket);
  if (!request.limit.concurrency) return;
  if (const auto next = rotation_.answered(request.parked_queue, standing, now))
    notice({next.get(), 1}, now);
}

void Limiter::withdraw(std::span<const store::ParkedQueueRequest> requests) {
  for (const store::ParkedQueueRequest& request : requests) {
    Bucket& bucket = bucket_for(request.parked_queue);
    stop_asking(bucket);
    mark_changed(bucket);
  }
}

// If jobs go back while an answer is on its way, that answer is wasted.
SteadyTime Limiter::stale_at(const Bucket& bucket, const std::list<FetchedJob>& line) const {
  if (line.empty()) return SteadyTime::max();
  return line.front().list->arrived + prefetch_.longest_wait() +
         (bucket.asking ? wait_for_answer : 0s);
}

void Limiter::stop_asking(Bucket& bucket) {
  bucket.asking = bucket.has_sent_to_back = bucket.has_sent_to_front = false;
  asking_.erase(&bucket);
  if (std::exchange(bucket.asks_again, false)) mark_changed(bucket);
}

void Limiter::park_admitted(Bucket& bucket) {
  for (const FetchedJob& job : bucket.admitted) park(bucket, job, Destination::front);
  waiting_ -= bucket.admitted.size();
  bucket.admitted.clear();
  crowded_.erase(&bucket);
  mark_changed(bucket);
}

void Limiter::park_fresh(Bucket& bucket) {
  for (const FetchedJob& job : bucket.fresh) park(bucket, job, Destination::back);
  waiting_ -= bucket.fresh.size();
  bucket.fresh.clear();
  mark_changed(bucket);
}

Bucket& Limiter::bucket_for(const ParkedQueuePointer& parked_queue) {
  if (last_used_ == nullptr ||
      (last_used_->parked_queue != parked_queue && *last_used_->parked_queue != *parked_queue)) {
    last_used_ = &buckets_.try_emplace(*parked_queue, Bucket{parked_queue}).first->second;
  }
  return *last_used_;
}

void Limiter::set_limit(Bucket& bucket, const Limit& limit) {
  if (bucket.limit == limit) return;
  if (bucket.limit.concurrency != limit.concurrency) bucket.slots = 0;
  bucket.limit = limit;
}

void Limiter::mark_changed(Bucket& bucket) {
  if (!std::exchange(bucket.changed, true)) changed_.push_back(&bucket);
}

void Limiter::set_take_at(Bucket& bucket, std::optional<SteadyTime> time) {
  if (bucket.take_at) due_.erase({*bucket.take_at, &bucket});
  // For a bucket that is asking, the answer will say when.
  bucket.take_at = bucket.asking ? std::nullopt : time;
  if (bucket.take_at) due_.emplace(*time, &bucket);
}

void Limiter::start_admitted(Bucket& bucket) {
  if (bucket.admitted.empty()) return;
  for (; !bucket.admitted.empty() && (!bucket.limit.concurrency || bucket.running < bucket.slots);
       bucket.admitted.pop_front()) {
    ++bucket.running;
    --waiting_;
    output.runnable.emplace_back(bucket.admitted.front()).bucket = &bucket;
  }
  if (bucket.admitted.empty()) {
    crowded_.erase(&bucket);
  } else {
    crowded_.insert(&bucket);
  }
}

void Limiter::park(Bucket& bucket, const FetchedJob& job, Destination end) {
  output.parked.emplace_back(job, move_to(end, bucket.parked_queue, job));
  bucket.has_parked = true;
  (end == Destination::front ? bucket.has_sent_to_front : bucket.has_sent_to_back) = bucket.asking;
}

void Limiter::forget_if_idle(Bucket& bucket) {
  if (bucket.running > 0 || !bucket.admitted.empty() || !bucket.fresh.empty() ||
      bucket.listed_in_slots || bucket.changed || bucket.asking || bucket.take_at) {
    return;
  }
  last_used_ = nullptr;
  buckets_.erase(store::ParkedQueue{*bucket.parked_queue});
}

}  // namespace interlock::server
