#include "server/execute/transitions.hpp"

#include "job/fields.hpp"
#include "job/new_job.hpp"

namespace interlock::server {
namespace {

using store::Transition;

TransitionPointer to(Destination destination, std::string payload, Time score = {}) {
  return std::make_unique<Transition>(
      Transition{.destination = destination, .payload = std::move(payload), .score = score});
}

/// The scheduler goes by the `queue` field, which need not name the queue that the job was in.
job::Edit for_later(const job::Payload& payload, std::string_view queue) {
  job::Edit edit{payload};
  if (payload.queue() != queue) edit.set_string(job::field::queue, queue);
  return edit;
}

/// For a job that has had a real run.
job::Edit& erase_setbacks(job::Edit& edit) {
  return job::CrashHistory::erase(job::Postponement::erase(edit));
}

}  // namespace

bool may_have_cursor(const job::Payload& payload) {
  return payload.json(job::field::resumed_count) || payload.json(job::field::retry_count) ||
         job::CrashHistory::of(payload).has_seen_death;
}

TransitionPointer gone(const job::Payload& payload, bool has_cursor) {
  std::vector<store::Effect> effects = store::effects_when_gone(payload, has_cursor);
  return effects.empty() ? nullptr
                         : std::make_unique<Transition>(Transition{.effects = std::move(effects)});
}

void allow_rerun(Transition& transition, const job::Payload& payload, Time now) {
  auto* frees =
      transition.effects.empty() ? nullptr : std::get_if<store::FreeKey>(transition.effects.data());
  if (frees == nullptr || frees->key.strategy != Deduplication::Strategy::reschedule_once) return;
  const std::string jid = job::new_jid();
  job::Edit edit{payload};
  edit.set_string(job::field::jid, jid)
      .set_time(job::field::created_at, now)
      .set_time(job::field::enqueued_at, now);
  for (const std::string_view history :
       {job::field::retry_count, job::field::error_class, job::field::error_message,
        job::field::error_backtrace, job::field::failed_at, job::field::retried_at,
        job::field::deferred, job::field::deferred_by, job::field::deferred_count,
        job::field::resumed_count}) {
    edit.erase(history);
  }
  frees->rerun = {jid, erase_setbacks(edit).set_json(job::field::rescheduled_once, "true").text()};
}

TransitionPointer after_failure(const job::Payload& payload, job::RetryDecision decision,
                                bool has_cursor, Time now) {
  using enum job::RetryDecision::Kind;
  // A dead job keeps its cursor, so that an operator's retry goes on from there.
  TransitionPointer transition = gone(payload, has_cursor && decision.kind == discard);
  if (!transition) transition = std::make_unique<Transition>();
  if (decision.kind != discard)
    transition->destination = decision.kind == retry ? Destination::retry : Destination::dead;
  transition->payload = std::move(decision.payload);
  transition->score = now + decision.delay;
  if (decision.kind != retry) allow_rerun(*transition, payload, now);
  return transition;
}

TransitionPointer unreadable(std::string_view text, Time now) {
  return to(Destination::dead, std::string{text}, now);
}

TransitionPointer deferred(const job::Payload& payload, std::string_view queue, std::string_view by,
                           Time until) {
  job::Edit edit = for_later(payload, queue);
  job::Postponement::erase(edit)
      .set_json(job::field::deferred, "true")
      .set_string(job::field::deferred_by, by);
  edit.set_count(job::field::deferred_count,
                 payload.count(job::field::deferred_count).value_or(0) + 1);
  return to(Destination::schedule, edit.text(), until);
}

TransitionPointer postponed(const job::Payload& payload, std::string_view queue,
                            const job::Postponement& postponement, Time until) {
  job::Edit edit = for_later(payload, queue);
  postponement.write(edit.erase(job::field::deferred).erase(job::field::deferred_by));
  return to(Destination::schedule, edit.text(), until);
}

TransitionPointer snoozed(const job::Payload& payload, std::string_view queue, Time until) {
  // Without the marks of an earlier deferral, `resume` leaves it where it asked to be.
  job::Edit edit = for_later(payload, queue);
  erase_setbacks(edit).erase(job::field::deferred).erase(job::field::deferred_by);
  return to(Destination::schedule, edit.text(), until);
}

TransitionPointer yielded(const job::Payload& payload, Time now) {
  job::Edit edit{payload};
  erase_setbacks(edit).set_count(job::field::resumed_count,
                                 payload.count(job::field::resumed_count).value_or(0) + 1);
  return to(Destination::back, edit.set_time(job::field::enqueued_at, now).text());
}

}  // namespace interlock::server
