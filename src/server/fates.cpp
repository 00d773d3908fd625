#include "server/fates.hpp"

#include "job/new_job.hpp"

namespace interlock::server {
namespace {

using store::Fate;
using Place = Fate::Place;

FatePointer move_to(Place place, std::string payload, Time score = {}) {
  return std::make_unique<Fate>(
      Fate{.place = place, .payload = std::move(payload), .score = score});
}

/// The scheduler goes by the `queue` field, which need not name the queue that the job was in.
job::Edit for_later(const job::Payload& payload, std::string_view queue) {
  job::Edit edit{payload};
  if (payload.queue() != queue) edit.set_string("queue", queue);
  return edit;
}

}  // namespace

FatePointer gone(const job::Payload& payload, bool may_have_cursor) {
  std::optional<job::DeduplicationKey> key = job::DeduplicationKey::of(payload);
  if (!key && !may_have_cursor) return nullptr;
  auto fate = std::make_unique<Fate>(Fate{.frees = std::move(key)});
  if (may_have_cursor) fate->forgets_cursor = payload.jid();
  return fate;
}

void allow_rerun(Fate& fate, const job::Payload& payload, Time now) {
  if (!fate.frees || fate.frees->strategy != Deduplication::Strategy::reschedule_once) return;
  const std::string jid = job::new_jid();
  job::Edit edit{payload};
  edit.set_string("jid", jid).set_time("created_at", now).set_time("enqueued_at", now);
  for (const char* history :
       {"retry_count", "error_class", "error_message", "error_backtrace", "failed_at", "retried_at",
        "interrupted_count", "deferred", "deferred_by", "deferred_count", "resumed_count"}) {
    edit.erase(history);
  }
  fate.rerun = {jid, job::Postponement::erase(edit).set_json("rescheduled_once", "true").text()};
}

FatePointer after_failure(const job::Payload& payload, job::RetryDecision decision,
                          bool may_have_cursor, Time now) {
  using enum job::RetryDecision::Kind;
  // A dead job keeps its cursor, so that an operator's retry goes on from there.
  FatePointer fate = gone(payload, may_have_cursor && decision.kind == discard);
  if (!fate) fate = std::make_unique<Fate>();
  if (decision.kind != discard) fate->place = decision.kind == retry ? Place::retry : Place::dead;
  fate->payload = std::move(decision.payload);
  fate->score = now + decision.delay;
  if (decision.kind != retry) allow_rerun(*fate, payload, now);
  return fate;
}

FatePointer unreadable(std::string_view text, Time now) {
  return move_to(Place::dead, std::string{text}, now);
}

FatePointer deferred(const job::Payload& payload, std::string_view queue, std::string_view by,
                     Time until) {
  job::Edit edit = for_later(payload, queue);
  job::Postponement::erase(edit).set_json("deferred", "true").set_string("deferred_by", by);
  edit.set_count("deferred_count", payload.count("deferred_count").value_or(0) + 1);
  return move_to(Place::schedule, edit.text(), until);
}

FatePointer rescheduled(const job::Payload& payload, std::string_view queue, Time until) {
  return move_to(Place::schedule, for_later(payload, queue).text(), until);
}

FatePointer postponed(const job::Payload& payload, std::string_view queue,
                      const job::Postponement& postponement, Time until) {
  job::Edit edit = for_later(payload, queue);
  postponement.write(edit.erase("deferred").erase("deferred_by"));
  return move_to(Place::schedule, edit.text(), until);
}

FatePointer snoozed(const job::Payload& payload, std::string_view queue, Time until) {
  // Without the marks of an earlier deferral, `resume` leaves it where it asked to be.
  job::Edit edit = for_later(payload, queue);
  job::Postponement::erase(edit).erase("deferred").erase("deferred_by").erase("interrupted_count");
  return move_to(Place::schedule, edit.text(), until);
}

FatePointer yielded(const job::Payload& payload, Time now) {
  job::Edit edit{payload};
  job::Postponement::erase(edit).set_count("resumed_count",
                                           payload.count("resumed_count").value_or(0) + 1);
  return move_to(Place::back, edit.erase("interrupted_count").set_time("enqueued_at", now).text());
}

}  // namespace interlock::server
