#pragma once

// What the commands that change something have in common.

#include <string>
#include <vector>

#include "admin/classes.hpp"
#include "cli/session.hpp"

namespace interlock::cli {

Parameter reason_parameter();
/// Adds `--reason`, `--dry-run` and `--yes`.
std::vector<Parameter> with_safeguards(std::vector<Parameter> parameters);

admin::Author author_of(const Invocation& invocation);
/// One whose bulk changes show in `progress`.
admin::Author author_of(const Invocation& invocation, const Progress& progress);

/// Warns if nothing knows of the class or queue. Returns the queues that it concerns, if known.
Names check_target(Session& session, const admin::Target& target);

/// Waits for the servers to apply a change. Returns a sentence on how many did, and adds the same
/// to `record`.
std::string await_servers(Session& session, std::int64_t version, Record& record);
/// The same, once the waiting is over.
std::string mention_servers(const admin::Rollout& rollout, Record& record);

/// The same for the Ruby processes on these queues: nothing, or a line that names them.
std::string mention_ruby(const std::vector<std::string>& processes, Record& record);

}  // namespace interlock::cli
