#include "server/execute/transitions.hpp"

#include "job/new_job.hpp"

namespace interlock::server {
namespace {

using store::Transition;
using Destination = Transition::Destination;

TransitionPointer move_to(Destination destination, std::string payload, Time score = {}) {
  return std::make_unique<Transition>(
      Transition{.destination = destination, .payload = std::move(payload), .score = score});
}

/// The scheduler goes by the `queue` field, which need not name the queue that the job was in.
job::Edit for_later(const job::Payload& payload, std::string_view queue) {
  job::Edit edit{payload};
  if (payload.queue() != queue) edit.set_string("queue", queue);
  return edit;
}

}  // namespace

TransitionPointer gone(const job::Payload& payload, bool may_have_cursor) {
  std::optional<job::DeduplicationKey> key = job::DeduplicationKey::of(payload);
  if (!key && !may_have_cursor) return nullptr;
  auto transition = std::make_unique<Transition>();
  if (key) transition->effects.emplace_back(store::FreeKey{std::move(*key)});
  if (may_have_cursor)
    transition->effects.emplace_back(store::DeleteCursor{std::string{payload.jid()}});
  return transition;
}

void allow_rerun(Transition& transition, const job::Payload& payload, Time now) {
  auto* frees =
      transition.effects.empty() ? nullptr : std::get_if<store::FreeKey>(transition.effects.data());
  if (frees == nullptr || frees->key.strategy != Deduplication::Strategy::reschedule_once) return;
  const std::string jid = job::new_jid();
  job::Edit edit{payload};
  edit.set_string("jid", jid).set_time("created_at", now).set_time("enqueued_at", now);
  for (const char* history :
       {"retry_count", "error_class", "error_message", "error_backtrace", "failed_at", "retried_at",
        "interrupted_count", "deferred", "deferred_by", "deferred_count", "resumed_count"}) {
    edit.erase(history);
  }
  frees->rerun = {jid, job::Postponement::erase(edit).set_json("rescheduled_once", "true").text()};
}

TransitionPointer after_failure(const job::Payload& payload, job::RetryDecision decision,
                                bool may_have_cursor, Time now) {
  using enum job::RetryDecision::Kind;
  // A dead job keeps its cursor, so that an operator's retry goes on from there.
  TransitionPointer transition = gone(payload, may_have_cursor && decision.kind == discard);
  if (!transition) transition = std::make_unique<Transition>();
  if (decision.kind != discard)
    transition->destination = decision.kind == retry ? Destination::retry : Destination::dead;
  transition->payload = std::move(decision.payload);
  transition->score = now + decision.delay;
  if (decision.kind != retry) allow_rerun(*transition, payload, now);
  return transition;
}

TransitionPointer unreadable(std::string_view text, Time now) {
  return move_to(Destination::dead, std::string{text}, now);
}

TransitionPointer deferred(const job::Payload& payload, std::string_view queue, std::string_view by,
                           Time until) {
  job::Edit edit = for_later(payload, queue);
  job::Postponement::erase(edit).set_json("deferred", "true").set_string("deferred_by", by);
  edit.set_count("deferred_count", payload.count("deferred_count").value_or(0) + 1);
  return move_to(Destination::schedule, edit.text(), until);
}

TransitionPointer rescheduled(const job::Payload& payload, std::string_view queue, Time until) {
  return move_to(Destination::schedule, for_later(payload, queue).text(), until);
}

TransitionPointer postponed(const job::Payload& payload, std::string_view queue,
                            const job::Postponement& postponement, Time until) {
  job::Edit edit = for_later(payload, queue);
  postponement.write(edit.erase("deferred").erase("deferred_by"));
  return move_to(Destination::schedule, edit.text(), until);
}

TransitionPointer snoozed(const job::Payload& payload, std::string_view queue, Time until) {
  // Without the marks of an earlier deferral, `resume` leaves it where it asked to be.
  job::Edit edit = for_later(payload, queue);
  job::Postponement::erase(edit).erase("deferred").erase("deferred_by").erase("interrupted_count");
  return move_to(Destination::schedule, edit.text(), until);
}

TransitionPointer yielded(const job::Payload& payload, Time now) {
  job::Edit edit{payload};
  job::Postponement::erase(edit).set_count("resumed_count",
                                           payload.count("resumed_count").value_or(0) + 1);
  return move_to(Destination::back,
                 edit.erase("interrupted_count").set_time("enqueued_at", now).text());
}

}  // namespace interlock::server
