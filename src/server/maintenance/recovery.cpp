#include "server/maintenance/recovery.hpp"

#include <ranges>

#include "server/execute/transitions.hpp"
#include "store/cancels.hpp"
#include "store/inflight/ack.hpp"

namespace interlock::server {
namespace {

store::Transition with_blame(const std::string& text, store::JobPosition job,
                             const store::Evidence& evidence) {
  using enum store::Transition::Destination;
  using enum job::CrashHistory::Part;
  const bool has_crashed = evidence.crash && evidence.crash->first == job;
  const std::optional<job::Payload> payload =
      has_crashed || !evidence.orderly ? job::Payload::try_parse(text) : std::nullopt;
  if (!payload) return {front, text};
  // It may well crash again, so the jobs that wait go first.
  if (has_crashed) return {back, job::CrashHistory::after_crash(*payload, evidence.crash->second)};
  const auto part = evidence.only_suspect == job     ? only_suspect
                    : evidence.started.contains(job) ? started
                                                     : not_known_to_have_started;
  return {front, job::CrashHistory::after_death(*payload, part)};
}

std::set<std::size_t> cancelled_among(const store::Partition& partition,
                                      const store::InFlightPage& page) {
  std::vector<std::size_t> offsets;
  std::vector<std::string> jids;
  for (std::size_t offset = 0; offset < page.payloads.size(); ++offset) {
    const std::string& text = page.payloads[offset];
    const auto payload =
        store::InFlightList::is_acked(text) ? std::nullopt : job::Payload::try_parse(text);
    if (!payload) continue;
    offsets.push_back(offset);
    jids.emplace_back(payload->jid());
  }
  std::set<std::size_t> cancelled;
  for (std::size_t index = 0; const bool is_marked : store::are_cancelled(partition, jids)) {
    if (is_marked) cancelled.insert(offsets[index]);
    ++index;
  }
  return cancelled;
}

}  // namespace

redis::Command recover_command(const store::Keyspace& keys, std::string_view owner,
                               std::int64_t list, std::string_view queue,
                               const store::InFlightPage& page, const store::Evidence& evidence,
                               const std::set<std::size_t>& cancelled) {
  std::vector<store::Transition> transitions(page.payloads.size());
  store::Ack ack{.list = list, .queue = queue, .ends_list = page.first_index == 0};
  for (std::uint32_t offset = 0; offset < page.payloads.size(); ++offset) {
    const std::string& text = page.payloads[offset];
    if (store::InFlightList::is_acked(text)) continue;
    const store::JobPosition position{list, page.first_index + offset};
    transitions[offset] = cancelled.contains(offset) ? std::move(*gone(job::Payload{text}, true))
                                                     : with_blame(text, position, evidence);
    ack.entries.push_back({position.index, &transitions[offset]});
  }
  return store::ack_command(keys, owner, store::recovery_request, {&ack, 1});
}

std::int64_t recover(const store::Partition& partition, std::string_view owner) {
  const store::Ownership ownership = store::read_ownership(partition, owner);
  std::int64_t recovered = 0;
  // The latest list goes back first, so that the earliest ends up at the front.
  for (const auto& [number, queue] : ownership.lists | std::views::reverse) {
    for (std::size_t skipped = 0;;) {
      const store::InFlightPage page = store::read_list_page(partition, owner, number, skipped);
      const redis::Reply reply = partition.database.call(
          recover_command(partition.keys, owner, number, queue, page, ownership.evidence,
                          cancelled_among(partition, page)));
      if (reply.is_nil()) return recovered;
      recovered += store::Acked::from(reply).moved;
      if (page.first_index == 0) break;
      skipped += page.payloads.size();
    }
  }
  store::remove_dead_owner(partition, owner);
  return recovered;
}

}  // namespace interlock::server
