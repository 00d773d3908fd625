#include <fmt/format.h>

#include "admin/records.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "flags/flag_store.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

using Action = admin::FlagChange::Action;

std::vector<std::string> flag_names(Invocation& invocation) {
  redis::Database database{invocation.redis_url()};
  std::vector<std::string> names;
  for (const auto& [name, flag] : flags::FlagStore{database}.read()) names.push_back(name);
  return names;
}

void list(Session& session) {
  session.print_table(admin::flag_rows(session.store()), "No flag is defined.");
}

void change(Session& session, Action action) {
  const admin::FlagChange change{*session.text("NAME"), action, session.text("--actor"),
                                 session.parsed("--percentage-of-actors", flags::parse_percentage),
                                 session.parsed("--percentage-of-time", flags::parse_percentage)};
  std::optional<Names> queues;
  if (const auto changed = store::Switch::of({change.name})) {
    queues = check_target(session, {changed->class_name});
  }
  const std::int64_t version = admin::change_flag(session.store(), author_of(session), change);

  const flags::FlagSet flags = store::read_flags(session.store());
  const auto flag = flags.find(change.name);
  Record record{{"name", change.name}, {"state", "undefined"}};
  if (flag != flags.end()) {
    record = admin::flag_record(flag->second);
    if (flag->second.boolean &&
        (change.actor || change.percentage_of_actors || change.percentage_of_time)) {
      session.note("warning: the flag is still on for everyone; `flag disable` it first");
    }
  }
  std::string text = fmt::format("{} is {}. ", printable(change.name), record[1].second.text());
  text += await_servers(session, version, record);
  if (queues) text += mention_ruby(admin::ruby_processes_on(session.store(), *queues), record);
  session.answer(record, text);
}

}  // namespace

std::vector<Command> flag_commands() {
  const Parameter name{"NAME", "The flag", Parameter::Kind::required, flag_names};
  const Parameter actor{"--actor ID", "Only for this actor, such as 'User;42'"};
  const auto changing = [](Action action) {
    return with_session([=](Session& session) { change(session, action); });
  };
  return {
      {"flag", "List and change feature flags"},
      {"flag list", "List the flags", {}, {"flag list"}, with_session(list)},
      {"flag enable",
       "Turn a flag on, for everyone or for some",
       {name,
        actor,
        {"--percentage-of-actors PERCENT", "For a steady share of the actors"},
        {"--percentage-of-time PERCENT", "For a random share of the checks"},
        reason_parameter()},
       {"flag enable drop_sidekiq_jobs_Chaos::SleepWorker",
        "flag enable new_search --actor 'User;42'",
        "flag enable run_sidekiq_jobs_MailJob --percentage-of-time 10"},
       changing(Action::enable)},
      {"flag disable",
       "Turn a flag off, with all its actors and percentages",
       {name, actor, reason_parameter()},
       {"flag disable new_search"},
       changing(Action::disable)},
      {"flag remove",
       "Make a flag undefined, so that its default applies",
       {name, reason_parameter()},
       {"flag remove run_sidekiq_jobs_MailJob"},
       changing(Action::remove)},
  };
}

}  // namespace interlock::cli
