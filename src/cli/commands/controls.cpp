// drop, defer, pause, resume and limit.

#include <fmt/format.h>

#include "admin/resumption.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "gates/policy.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

using Kind = admin::Control::Kind;

admin::Target target_of(const Session& session) {
  const auto queue = session.text("--queue");
  if (queue.has_value() == session.has("CLASS"))
    throw ConfigError{"give either a class or --queue NAME"};
  return {queue ? *queue : *session.text("CLASS"), queue.has_value()};
}

Record record_for(const Session& session, std::string_view action, const admin::Target& target) {
  return {{"action", action},
          {target.is_queue ? "queue" : "class", target.name},
          {"dry_run", session.has("--dry-run")}};
}

/// Says that `state` now holds, and who enforces it.
void announce(Session& session, Record record, const std::string& state, std::int64_t version,
              const Names& queues) {
  std::string text = printable(state) + ". " + await_servers(session, version, record);
  text += mention_ruby(admin::ruby_processes_on(session.store(), queues), record);
  session.answer(record, text);
}

std::string term_of(std::optional<Duration> lasting, std::string_view otherwise) {
  return lasting ? "for " + format_duration(*lasting) : std::string{otherwise};
}

void hold(Session& session, Kind kind) {
  const admin::Target target = target_of(session);
  const std::optional<Duration> lasting = session.duration("--for");
  const Names queues = check_target(session, target);
  const std::string term = term_of(lasting, "until it is resumed");
  Record record = record_for(session, to_string(kind), target);
  record.emplace_back("for_s", lasting);
  const auto state = [&](std::string_view verb) {
    return fmt::format("Jobs of {} {} {} {}", target.describe(), verb, admin::effect_of(kind),
                       term);
  };
  if (session.has("--dry-run")) return session.answer(record, printable(state("would be")) + '.');
  // The other two lose nothing, and an incident is no time for needless questions.
  if (kind == Kind::drop) {
    session.confirm(
        fmt::format("Discard every job of {}, waiting ones too, {}?", target.name, term));
  }
  announce(session, record, state("are"),
           admin::hold(session.store(), author_of(session), kind, target, lasting), queues);
}

void resume(Session& session) {
  const admin::Target target = target_of(session);
  const auto pace =
      session.parsed("--rate", [](std::string_view text) { return admin::Pace{parse_pace(text)}; });
  const Names queues = check_target(session, target);
  store::Store& store = session.store();
  const bool dry_run = session.has("--dry-run");
  const Progress progress = session.progress("resuming");
  const admin::Resumption done =
      dry_run ? admin::preview_resumption(store, target)
              : admin::resume_jobs(store, author_of(session, progress), target, pace,
                                   session.server_options().release_rate);
  std::vector<std::string_view> holds;
  holds.reserve(done.cleared.size());
  for (const Kind kind : done.cleared) holds.push_back(to_string(kind));

  Record record = record_for(session, "resume", target);
  record.insert(record.end(), {{"cleared", holds}, {"parked", done.parked}});
  const std::string name = printable(target.describe());
  std::string text = holds.empty()
                         ? fmt::format("No switch or pause was set on {}.", name)
                         : fmt::format("{} {} on {}.", dry_run ? "Would clear" : "Cleared",
                                       fmt::join(holds, " and "), name);
  if (dry_run) return session.answer(record, text);

  text += ' ' + mention_servers(done.rollout, record);
  const std::string speed = done.rate ? "at " + format_rate(*done.rate) : "at once";
  record.emplace_back("brought_forward", done.brought_forward);
  if (done.brought_forward > 0) {
    text +=
        fmt::format("\n{} will start {}.", count_of(done.brought_forward, "deferred job"), speed);
  }
  if (done.parked > 0) {
    text += fmt::format("\n{} will start {}, unless something else holds them back.",
                        count_of(done.parked, "parked job"),
                        pace ? speed : "at the servers' release rate");
  }
  text += mention_ruby(admin::ruby_processes_on(store, queues), record);
  session.answer(record, text);
}

void limit(Session& session) {
  const admin::Target target = target_of(session);
  const Limit given{session.integer("--concurrency", 1), session.rate("--rate"),
                    session.integer("--key-argument")};
  const std::optional<Duration> lasting = session.duration("--for");
  const bool clears = session.has("--clear");
  if (clears == (given != Limit{})) {
    throw ConfigError{
        "give --concurrency, --rate or --key-argument, or else --clear; `why` shows limits"};
  }
  const Names queues = check_target(session, target);
  store::Store& store = session.store();
  Record record = record_for(session, "limit", target);
  if (clears) {
    return announce(session, record, target.name + " has only the limits in its own options",
                    admin::clear_limit(store, author_of(session), target.name), queues);
  }
  const auto earlier = admin::find_control(store, Kind::limit, target.name);
  const Limit all = gates::overlay(earlier ? earlier->limit : Limit{}, given);
  record.insert(record.end(), {{"concurrency", all.concurrency},
                               {"rate", all.rate ? Value{format_rate(*all.rate)} : Value{}},
                               {"key_argument", all.key_argument},
                               {"for_s", lasting}});
  announce(session, record,
           fmt::format("{} is limited to {}, {}", target.name, admin::describe(all),
                       term_of(lasting, "until that is cleared")),
           admin::set_limit(store, author_of(session), target.name, all, lasting), queues);
}

}  // namespace

std::vector<Command> control_commands() {
  const Parameter the_class{"CLASS", "A worker's name", Parameter::Kind::required};
  const Parameter any_class{"CLASS", "A worker's name"};
  const Parameter queue{"-q,--queue NAME", "A whole queue instead of a class"};
  const Parameter lasting{"--for DURATION", "Lift it after this long"};
  const auto holding = [](Kind kind) {
    return with_session([=](Session& session) { hold(session, kind); });
  };
  return {
      {"drop",
       "Discard a class's jobs instead of running them",
       with_safeguards({the_class, lasting}),
       {R"(drop Reports::Export --for 1h --reason "floods the database")"},
       holding(Kind::drop)},
      {"defer",
       "Put a class's jobs off, again and again",
       with_safeguards({the_class, lasting}),
       {"defer Reports::Export --for 30m"},
       holding(Kind::defer)},
      {"pause",
       "Park the jobs of a class or a queue, in order",
       with_safeguards({any_class, queue, lasting}),
       {R"(pause Search::Index --reason "reindexing")", "pause --queue mail --for 10m"},
       holding(Kind::pause)},
      {"resume",
       "Undo drop, defer and pause, and let waiting jobs start",
       with_safeguards(
           {any_class,
            queue,
            {"--rate N/s", "How fast they start, or unlimited (default: release_rate)"}}),
       {"resume Reports::Export --rate 50/s", "resume --queue mail"},
       with_session(resume)},
      {"limit",
       "Limit a class across all servers",
       {the_class,
        {"-c,--concurrency N", "How many run at once"},
        {"--rate N/s", "How many start in a period: 100/s, 20/m, 1/5s"},
        {"--key-argument POSITION", "Limit each value of this argument, counted from 0, apart"},
        {"--clear", "Go back to the worker's own limits"},
        lasting,
        reason_parameter()},
       {"limit Reports::Export --concurrency 3", "limit Webhook --rate 10/s --key-argument 0",
        "limit Webhook --clear"},
       with_session(limit)},
  };
}

}  // namespace interlock::cli
