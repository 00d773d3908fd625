// queues shard: splits a queue of a Cluster.

#include <fmt/format.h>

#include "admin/fleet.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "store/shards.hpp"
#include "support/spelling.hpp"

namespace interlock::cli {
namespace {

void shard(Session& session) {
  const std::string queue = *session.text("QUEUE");
  const auto count = static_cast<int>(*session.integer("COUNT", 1, store::most_shards));
  check_target(session, {.name = queue, .is_queue = true});
  admin::shard_queue(session.store(), author_of(session), queue, count);
  session.answer(Record{{"queue", queue}, {"shards", count}},
                 fmt::format("New jobs of {} go to {}. Those that wait stay where they are.",
                             Value(queue).text(), count_of(count, "shard")));
}

}  // namespace

std::vector<Command> shard_commands() {
  return {{"queues shard",
           "Spread a queue over the primaries of a Cluster, giving up order between its shards",
           {{"QUEUE", "The queue", Parameter::Kind::required},
            {"COUNT", "From 1 to 64; powers of two spread most evenly", Parameter::Kind::required},
            reason_parameter()},
           {"queues shard events 4"},
           with_session(shard)}};
}

}  // namespace interlock::cli
