#include "cli/commands/changes.hpp"

#include <fmt/format.h>

#include "admin/fleet.hpp"
#include "support/text.hpp"

namespace interlock::cli {

Parameter reason_parameter() {
  return {"--reason TEXT", "For the audit log"};
}

std::vector<Parameter> with_safeguards(std::vector<Parameter> parameters) {
  parameters.push_back(reason_parameter());
  parameters.push_back({"--dry-run", "Only say what would happen"});
  parameters.push_back({"-y,--yes", "Do not ask for confirmation"});
  return parameters;
}

admin::Author author_of(const Invocation& invocation) {
  return {invocation.user(), invocation.text("--reason").value_or("")};
}

admin::Author author_of(const Invocation& invocation, const Progress& progress) {
  admin::Author author = author_of(invocation);
  author.watcher = [&progress](std::int64_t count) { progress.add(count); };
  return author;
}

Names check_target(Session& session, const admin::Target& target) {
  require_name(target.is_queue ? "a queue's name" : "a class name", target.name);
  Names known;
  Names queues{target.name};
  if (target.is_queue) {
    for (const auto& queue : admin::summarize_queues(session.store()))
      known.insert(queue.state.name);
  } else {
    admin::Survey survey{session.store(), target.name, session.options_for(target.name)};
    known = std::move(survey.classes);
    queues = std::move(survey.queues);
    for (const std::string& name : session.class_names()) known.insert(name);
  }
  if (!known.contains(target.name)) {
    session.note(fmt::format("warning: no server or queue knows the {} {}{}",
                             target.is_queue ? "queue" : "class", in_quotes(target.name),
                             did_you_mean(target.name, known)));
  }
  return queues;
}

std::string await_servers(Session& session, std::int64_t version, Record& record) {
  return mention_servers(admin::await_rollout(session.store(), version), record);
}

std::string mention_servers(const admin::Rollout& rollout, Record& record) {
  const auto& [applied, pending] = rollout;
  const std::int64_t servers = std::ssize(applied) + std::ssize(pending);
  record.insert(record.end(),
                {{"servers", servers}, {"applied", applied.size()}, {"pending", pending}});
  return describe(rollout);
}

std::string mention_ruby(const std::vector<std::string>& processes, Record& record) {
  record.emplace_back("ruby_processes", processes);
  if (processes.empty()) return "";
  return "\nRuby's Sidekiq may take these jobs too, and obeys none of this: " +
         Value(processes).text();
}

}  // namespace interlock::cli
