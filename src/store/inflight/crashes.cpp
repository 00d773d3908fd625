#include "store/inflight/crashes.hpp"

#include <fmt/format.h>

#include "store/scripts.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;

Command note_command(const Keyspace& keys, std::string_view owner,
                     std::optional<Duration> dies_within = std::nullopt) {
  Command call{scripts::note_owner};
  call.keys(keys.owners(), keys.owned(owner))
      .add(owner, dies_within ? to_milliseconds(*dies_within) : 0);
  return call;
}

std::string to_string(JobPosition job) {
  return fmt::format("{}:{} ", job.list, job.index);
}

/// Returns what comes before the separator, and leaves what comes after it.
std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

JobPosition take_position(std::string_view& text) {
  return {parse_number<std::int64_t>(take_until(':', text)).value_or(0),
          parse_number<std::uint32_t>(take_until(' ', text)).value_or(0)};
}

}  // namespace

void record_start(const Partition& partition, std::string_view owner,
                  std::optional<JobPosition> job, std::optional<std::size_t> slot) {
  const std::string field = slot ? fmt::format("started {}", *slot) : "suspect";
  partition.database.call(
      note_command(partition.keys, owner).add(field, job ? to_string(*job) : ""));
}

bool record_state(const Partition& partition, std::string_view owner, const OwnerState& state) {
  std::string running;
  for (const JobPosition job : state.running) running += to_string(job);
  Command call = note_command(partition.keys, owner);
  call.add("started", running, "host", state.host);
  if (state.orderly) call.add("orderly", 1);
  return !partition.database.call(call).is_nil();
}

void record_crash(const Partition& partition, std::string_view owner,
                  const std::optional<std::pair<JobPosition, job::Crash>>& crash, Duration delay) {
  Command call = note_command(partition.keys, owner, delay);
  call.add("orderly", 1);
  if (crash) {
    const auto& [job, cause] = *crash;
    call.add("crash", fmt::format("{}{}\n{}", to_string(job), cause.signal, cause.stack));
  }
  partition.database.call(call);
}

void read_evidence(std::string_view field, std::string_view value, Evidence& evidence) {
  if (field == "orderly") evidence.orderly = true;
  if (field == "host") evidence.host = value;
  if (field == "suspect" && !value.empty()) evidence.only_suspect = take_position(value);
  while (field.starts_with("started") && !value.empty())
    evidence.started.insert(take_position(value));
  if (field != "crash") return;
  const JobPosition job = take_position(value);
  const std::string_view signal = take_until('\n', value);
  evidence.crash = {job, {std::string{signal}, std::string{value}}};
}

bool expire_if_silent(const Partition& partition, std::string_view owner, Duration silence) {
  Command call{scripts::expire_owner};
  call.keys(partition.keys.owners(), partition.keys.heartbeat_timeouts());
  return partition.database.call(call.add(owner, to_milliseconds(silence))).integer == 1;
}

bool count_crashed_job(Store& store, std::string_view class_name, std::string_view jid, int most,
                       Duration window) {
  Command call{scripts::count_crash};
  call.keys(store.home().keys.crashed_jobs(class_name)).add(jid, most, to_milliseconds(window));
  return store.database.call(call).integer == 1;
}

}  // namespace interlock::store
