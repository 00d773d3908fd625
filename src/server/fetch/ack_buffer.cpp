#include "server/fetch/ack_buffer.hpp"

#include <algorithm>

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using Ended = FetchedList::Ended;

constexpr Duration patience = 5ms;
constexpr Duration wait_after_refusal = 250ms;
constexpr std::size_t most_withheld = 10'000;
constexpr std::size_t most_withheld_bytes = std::size_t{8} << 20;
/// Keeps one script call to a few milliseconds, unless its jobs have to stay in order.
constexpr std::size_t most_jobs_per_call = 500;
constexpr std::size_t most_bytes_per_call = std::size_t{2} << 20;
constexpr SteadyTime at_once{};

std::size_t bytes_of(const Ended& ended) {
  return ended.transition ? ended.transition->bytes() : 0;
}

std::size_t bytes_of(const std::vector<Ended>& transitions) {
  std::size_t bytes = 0;
  for (const Ended& ended : transitions) bytes += bytes_of(ended);
  return bytes;
}

}  // namespace

std::vector<store::Ack> PendingAcks::acks() {
  std::ranges::sort(parts_, {}, [](const Part& part) { return part.list->jobs.number; });
  std::vector<store::Ack> acks;
  acks.reserve(parts_.size());
  for (const auto& [list, ended, ends_list] : parts_) {
    store::Ack& ack = acks.emplace_back(
        store::Ack{list->jobs.number, list->jobs.queue, {}, ends_list, list->acked});
    for (const auto& [index, transition] : ended) {
      if (transition || !ends_list) ack.entries.push_back({index, transition.get()});
    }
    std::ranges::sort(ack.entries, {}, &store::Ack::Entry::index);
  }
  return acks;
}

bool PendingAcks::buries() const {
  return any_transition([](const store::Transition& transition) {
    return transition.destination == Destination::dead;
  });
}

bool PendingAcks::any_transition(
    const std::function<bool(const store::Transition&)>& matches) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return std::ranges::any_of(part.ended, [&](const Ended& each) {
      return each.transition && matches(*each.transition);
    });
  });
}

std::vector<FetchedJob> AckBuffer::open(PartitionState& partition, store::InFlightList fetched,
                                        ParkedQueuePointer parked_queue, SteadyTime now) {
  const auto list = std::make_shared<FetchedList>();
  list->jobs = std::move(fetched);
  list->partition = &partition;
  list->parked_queue = std::move(parked_queue);
  list->arrived = now;

  const std::vector<std::string_view>& payloads = list->jobs.payloads;
  std::vector<FetchedJob> jobs;
  jobs.reserve(payloads.size());
  for (std::uint32_t index = 0; index < payloads.size(); ++index) {
    if (!store::InFlightList::is_acked(payloads[index]))
      jobs.push_back({list.get(), nullptr, index});
  }
  list->unended = list->unfinished = jobs.size();
  if (!jobs.empty()) bytes_ += list->jobs.bytes->size();
  list->acked = payloads.size() - jobs.size();
  list->unsent.reserve(jobs.size());
  if (jobs.empty()) with_unsent_.push_back(list.get());
  lists_.emplace(list->jobs.number, list);
  return jobs;
}

bool AckBuffer::add(const FetchedJob& job, TransitionPointer transition, SteadyTime now) {
  FetchedList& list = *job.list;
  const bool is_first = with_unsent_.empty();
  if (transition && transition->parked_queue) has_parked_jobs_ = true;
  if (transition && !transition->parked_queue && transition->destination == Destination::front)
    has_handed_back_ = true;
  Ended ended{job.index, std::move(transition)};
  bytes_ += bytes_of(ended);
  add_unsent(list, std::move(ended), now + patience);
  if (--list.unended == 0) {
    bytes_ -= std::exchange(list.jobs.bytes, nullptr)->size();
    list.jobs.payloads = std::vector<std::string_view>{};
  }
  if (--list.unfinished > 0) return is_first;
  list.send_by = at_once;
  return true;
}

void AckBuffer::add_unsent(FetchedList& list, Ended ended, SteadyTime send_by) {
  if (list.unsent.empty()) {
    with_unsent_.push_back(&list);
    list.send_by = send_by;
  }
  list.has_transitions = list.has_transitions || ended.transition;
  list.unsent.push_back(std::move(ended));
}

void AckBuffer::hurry() {
  for (FetchedList* list : with_unsent_) list->send_by = at_once;
}

SteadyTime AckBuffer::next_due() const {
  SteadyTime next = withheld_.empty() ? SteadyTime::max() : withhold_until_;
  for (const FetchedList* list : with_unsent_) next = std::min(next, list->send_by);
  return next;
}

PendingAcks AckBuffer::take_due(SteadyTime now) {
  const bool withholds = now < withhold_until_;
  if (!withholds) {
    bytes_ += std::exchange(withheld_bytes_, 0);
    for (auto& [list, ended] : std::exchange(withheld_, {})) {
      --list->unfinished;
      add_unsent(*list, std::move(ended), at_once);
      list->send_by = at_once;
    }
  }
  // Jobs keep their order in a list only if they get there in one step, or in that order.
  const bool keeps_order = has_parked_jobs_ || has_handed_back_;
  if (keeps_order && next_due() <= now) hurry();

  PendingAcks pending;
  std::size_t transitions = 0;
  std::size_t bytes = 0;
  std::erase_if(with_unsent_, [&](FetchedList* list) {
    if (list->send_by > now) return false;
    const bool is_large = transitions >= most_jobs_per_call || bytes >= most_bytes_per_call;
    if (is_large && !keeps_order) return false;
    if (withholds) withhold_refusable(*list);
    const bool ends_list = list->unfinished == 0;
    if (list->unsent.empty() && !ends_list) return true;
    // Ending an in-flight list costs nothing for jobs that simply finished.
    transitions += ends_list && !list->has_transitions ? 1 : list->unsent.size();
    if (list->has_transitions) bytes += bytes_of(list->unsent);
    pending.parts_.push_back(
        {list->shared_from_this(), std::exchange(list->unsent, {}), ends_list});
    return true;
  });
  if (with_unsent_.empty()) has_parked_jobs_ = has_handed_back_ = false;
  return pending;
}

bool AckBuffer::is_refusable(const store::Transition& transition) const {
  return withholds_only_growth_ ? transition.grows()
                                : transition.destination != Destination::nowhere;
}

void AckBuffer::withhold_refusable(FetchedList& list) {
  std::vector<Ended> passing;
  for (Ended& ended : list.unsent) {
    if (ended.transition && is_refusable(*ended.transition)) {
      bytes_ -= bytes_of(ended);
      withheld_bytes_ += bytes_of(ended);
      withheld_.push_back({&list, std::move(ended)});
      ++list.unfinished;
    } else {
      passing.push_back(std::move(ended));
    }
  }
  list.unsent = std::move(passing);
  if (withheld_.size() >= most_withheld || withheld_bytes_ >= most_withheld_bytes) clogged_ = true;
}

void AckBuffer::confirm(const PendingAcks& pending) {
  const auto was_refused = std::bind_front(&AckBuffer::is_refusable, this);
  if (is_refused_ && !pending.empty() &&
      (withheld_.empty() || pending.any_transition(was_refused))) {
    is_refused_ = clogged_ = false;
  }
  for (const PendingAcks::Part& part : pending.parts_) {
    if (part.list->has_transitions) bytes_ -= bytes_of(part.ended);
    part.list->acked += part.ended.size();
    if (part.ends_list) lists_.erase(part.list->jobs.number);
  }
}

void AckBuffer::refused(PendingAcks pending, bool is_full, SteadyTime now) {
  is_refused_ = true;
  withholds_only_growth_ = is_full;
  withhold_until_ = now + wait_after_refusal;
  for (PendingAcks::Part& part : pending.parts_) {
    if (part.ended.empty()) with_unsent_.push_back(part.list.get());
    for (Ended& ended : part.ended) add_unsent(*part.list, std::move(ended), at_once);
    part.list->send_by = at_once;
  }
}

}  // namespace interlock::server
