#include "server/maintenance/recovery.hpp"

#include <algorithm>
#include <ranges>

#include "job/payload.hpp"
#include "server/admit/quarantine.hpp"
#include "store/inflight/ack.hpp"

namespace interlock::server {
namespace {

std::string with_blame(std::string_view text, Blame::Kind kind, bool is_suspect) {
  const bool is_blamed =
      kind == Blame::Kind::everybody || (kind == Blame::Kind::suspect && is_suspect);
  const std::optional<job::Payload> payload =
      is_blamed ? job::Payload::try_parse(text) : std::nullopt;
  if (!payload) return std::string{text};
  job::Edit edit{*payload};
  const int crashes = payload->count("interrupted_count").value_or(0);
  if (crashes < crashes_for_suspicion || kind == Blame::Kind::suspect) {
    edit.set_count("interrupted_count", crashes + 1);
  } else if (is_suspect) {
    edit.set_json(alone_to_the_end_field, "true");
  }
  return edit.text();
}

Blame assign_blame(const store::Partition& partition, std::string_view owner,
                   const store::Ownership& ownership) {
  if (ownership.orderly) return {Blame::Kind::nobody};
  if (!ownership.trial) return {};
  const auto& [suspect, shared] = *ownership.trial;
  const std::vector<std::uint32_t> unacked = store::unacked_indexes(partition, owner, suspect.list);
  if (!std::ranges::binary_search(unacked, suspect.index)) return {};
  // A shard cannot tell what was running from other shards.
  const bool had_company =
      shared && (partition.keys.is_shard() || ownership.lists.size() > 1 || unacked.size() > 1);
  return {had_company ? Blame::Kind::everybody : Blame::Kind::suspect, suspect};
}

}  // namespace

redis::Command recover_command(const store::Keyspace& keys, std::string_view owner,
                               std::int64_t list, std::string_view queue,
                               const store::InFlightPage& page, const Blame& blame) {
  std::vector<store::Transition> transitions(page.payloads.size());
  store::Ack ack{.list = list, .queue = queue, .ends_list = page.first_index == 0};
  for (std::uint32_t offset = 0; offset < page.payloads.size(); ++offset) {
    const std::string& text = page.payloads[offset];
    if (store::InFlightList::is_acked(text)) continue;
    const store::JobPosition position{list, page.first_index + offset};
    transitions[offset] = {.destination = store::Transition::Destination::front,
                           .payload = with_blame(text, blame.kind, blame.suspect == position)};
    ack.entries.push_back({position.index, &transitions[offset]});
  }
  return store::ack_command(keys, owner, store::recovery_request, {&ack, 1});
}

std::int64_t recover(const store::Partition& partition, std::string_view owner) {
  const store::Ownership ownership = store::read_ownership(partition, owner);
  const Blame blame = assign_blame(partition, owner, ownership);

  // The latest in-flight list goes back first, so that the earliest ends up at the front. A
  // suspect's goes before all, or another server could find it left alone and take it for guilty.
  std::vector<std::int64_t> numbers;
  for (const auto& [number, queue] : ownership.lists | std::views::reverse)
    numbers.push_back(number);
  if (blame.suspect && blame.kind == Blame::Kind::everybody) {
    std::ranges::stable_partition(numbers,
                                  [&](auto number) { return number == blame.suspect->list; });
  }
  std::int64_t recovered = 0;
  for (const std::int64_t number : numbers) {
    for (std::size_t skipped = 0;;) {
      const store::InFlightPage page = store::read_list_page(partition, owner, number, skipped);
      const redis::Reply reply = partition.database.call(
          recover_command(partition.keys, owner, number, ownership.lists.at(number), page, blame));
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
