#include "lease/protocol.hpp"

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "lease/uuid.hpp"
#include "support/text.hpp"

namespace interlock::lease {
namespace {

/// How much the clocks of a holder and a store may drift apart over `duration`.
Duration drift(Duration duration) {
  return duration / 100;
}

SteadyTime deadline_after(SteadyTime start, std::optional<Duration> remaining) {
  return remaining ? start + *remaining - drift(*remaining) : SteadyTime::max();
}

Duration marker_ttl(const Claim& claim) {
  return claim.ttl + drift(claim.ttl);
}

bool is_rival(const std::optional<Copy>& copy, const Claim& claim) {
  return copy && copy->uuid != claim.uuid;
}

/// Runs a write, and keeps `has_copy` true unless the write is known to have made none.
template <class Write>
auto noting_copy(bool& has_copy, const Write& write) {
  has_copy = true;
  try {
    auto written = write();
    has_copy = static_cast<bool>(written);
    return written;
  } catch (const RedisUnavailable&) {
    has_copy = false;
    throw;
  } catch (const ConfigError&) {
    has_copy = false;
    throw;
  }
}

ConfigError unknown_store() {
  return ConfigError{
      "leases are moving or have moved to another Redis, which this process does not know; set "
      "LEASE_REDIS_URL"};
}

}  // namespace

// The old store may be gone before this process has seen the permanent marker in it.
template <class Operation>
auto Protocol::despite_retirement(const Operation& operation) {
  if (around_.new_store == nullptr || is_retired()) return operation();
  try {
    return operation();
  } catch (const Error&) {
    if (!look_for_takeover()) throw;
  }
  return operation();
}

std::optional<Grant> Protocol::obtain(std::string_view key, Duration ttl) {
  return despite_retirement([&] { return attempt(key, ttl); });
}

std::optional<Grant> Protocol::attempt(std::string_view key, Duration ttl) {
  Grant grant{.claim = {std::string{key}, make_uuid({wall_now(), ttl}), ttl},
              .deadline = deadline_after(around_.now(), ttl)};
  try {
    if (take(grant)) {
      if (around_.now() < grant.deadline) return grant;
      throw RedisError{fmt::format("obtaining the lease {} took longer than its time to live of {}",
                                   in_quotes(key), format_duration(ttl))};
    }
  } catch (const Error&) {
    undo(grant);
    throw;
  }
  undo(grant);
  return std::nullopt;
}

bool Protocol::take(Grant& grant) {
  if (around_.new_store == nullptr) return take_in_old(grant, Phase::old_store);
  if (retired_) return take_after_retirement(grant);
  const Phase phase = draining_ ? Phase::new_store : around_.phase();
  return phase == Phase::new_store ? take_in_new(grant) : take_in_old(grant, phase);
}

// Until the retirement, every phase draws its token in the old store, and always between its first
// write and its last check. So the tokens of a key's holders are in order.
bool Protocol::take_in_old(Grant& grant, Phase phase) {
  const Claim& claim = grant.claim;
  const std::optional<Draw> drawn =
      noting_copy(grant.in_old, [&] { return around_.old_store.write_and_draw(claim); });
  if (!drawn) return false;
  grant.token = drawn->token;

  if (drawn->marker != Marker::none && around_.new_store == nullptr) throw unknown_store();
  if (drawn->marker >= Marker::draining) {
    draining_ = true;
    around_.old_store.erase(claim.key, claim.uuid);
    grant.in_old = false;
    return take_in_new(grant);
  }
  if (phase == Phase::both_stores) {
    return noting_copy(grant.in_new, [&] { return around_.new_store->write(claim); });
  }
  return drawn->marker == Marker::none || !is_rival(around_.new_store->read(claim.key), claim);
}

bool Protocol::take_in_new(Grant& grant) {
  const Claim& claim = grant.claim;
  if (!noting_copy(grant.in_new, [&] { return around_.new_store->write(claim); })) return false;
  const Draw drawn = around_.old_store.mark_draw_and_read(marker_ttl(claim), claim.key);
  if (drawn.marker == Marker::retired) {
    grant.token = around_.new_store->draw(drawn.token).token;
    retired_ = true;
    return true;
  }
  grant.token = drawn.token;
  return !drawn.holder || *drawn.holder == claim.uuid;
}

bool Protocol::take_after_retirement(Grant& grant) const {
  const std::optional<Draw> drawn =
      noting_copy(grant.in_new, [&] { return around_.new_store->write_and_draw(grant.claim); });
  if (!drawn) return false;
  // A later move has begun, in which this store is the old one.
  if (drawn->marker != Marker::none) throw unknown_store();
  grant.token = drawn->token;
  return true;
}

void Protocol::undo(Grant& grant) {
  const auto erase = [&](Store& store) {
    try {
      store.erase(grant.claim.key, grant.claim.uuid);
    } catch (const Error&) {
      around_.left_behind(store, grant.claim);
    }
  };
  if (std::exchange(grant.in_old, false)) erase(around_.old_store);
  if (std::exchange(grant.in_new, false)) erase(*around_.new_store);
}

// Past the old deadline the marker may have lapsed and let a rival in, so a late renewal does not
// count. Nothing is undone: after an error, the holder still relies on its copies until then.
bool Protocol::renew(Grant& grant) {
  const Claim& claim = grant.claim;
  const SteadyTime start = around_.now();
  bool kept = start < grant.deadline;
  if (kept && grant.in_old) kept = around_.old_store.extend(claim);
  if (kept && grant.in_new) kept = around_.new_store->extend(claim);
  if (kept && grant.in_new) {
    despite_retirement([&] {
      if (!retired_) around_.old_store.extend_marker(marker_ttl(claim));
    });
  }
  kept = kept && around_.now() < grant.deadline;
  grant.deadline = kept ? std::max(grant.deadline, deadline_after(start, claim.ttl)) : SteadyTime{};
  return kept;
}

bool Protocol::cancel(Grant& grant) {
  grant.deadline = {};
  bool erased = false;
  std::exception_ptr failure;
  const auto erase = [&](Store& store) {
    try {
      erased |= store.erase(grant.claim.key, grant.claim.uuid);
    } catch (const Error&) {
      failure = std::current_exception();
      around_.left_behind(store, grant.claim);
    }
  };
  if (grant.in_new) erase(*around_.new_store);
  if (grant.in_old) erase(around_.old_store);
  if (failure) std::rethrow_exception(failure);
  return erased;
}

bool Protocol::renew(const Claim& claim) {
  return despite_retirement([&] {
    Grant grant = recover(claim);
    if (!renew(grant)) return false;
    return grant.in_old || retired_ || !rival_stays_in_old(claim);
  });
}

bool Protocol::cancel(std::string_view key, std::string_view uuid) {
  return despite_retirement([&] {
    bool erased = !retired_ && around_.old_store.erase(key, uuid);
    if (around_.new_store != nullptr) erased |= around_.new_store->erase(key, uuid);
    if (!erased) require_known_stores();
    return erased;
  });
}

/// Works out from the stores where a lease is and until when it is safe.
Grant Protocol::recover(const Claim& claim) {
  const SteadyTime start = around_.now();
  Grant grant{.claim = claim};
  const auto own_copy = [&](Store& store) {
    std::optional<Copy> copy = store.read(claim.key);
    return is_rival(copy, claim) ? std::nullopt : copy;
  };
  const auto in_old = retired_ ? std::nullopt : own_copy(around_.old_store);
  const auto in_new = around_.new_store != nullptr ? own_copy(*around_.new_store) : std::nullopt;
  grant.in_old = in_old.has_value();
  grant.in_new = in_new.has_value();
  if (in_old) {
    grant.deadline = deadline_after(start, in_old->remaining);
  } else if (in_new) {
    const auto marker = retired_ ? std::nullopt : around_.old_store.marker().remaining;
    grant.deadline =
        std::min(deadline_after(start, in_new->remaining), deadline_after(start, marker));
  } else {
    require_known_stores();
  }
  return grant;
}

// A renewal that broke off may have left the copy outlasting the marker, and another lease may have
// revived the marker since. A rival that is only trying goes away at once; a holder stays.
bool Protocol::rival_stays_in_old(const Claim& claim) {
  const std::optional<Copy> first = around_.old_store.read(claim.key);
  if (!is_rival(first, claim)) return false;
  for (int looks = 0; looks < 10; ++looks) {
    const std::optional<Copy> next = around_.old_store.read(claim.key);
    if (!next || next->uuid != first->uuid) return false;
  }
  return true;
}

std::optional<Copy> Protocol::find(std::string_view key) {
  return despite_retirement(
      [&] { return retired_ ? around_.new_store->read(key) : find_in_either(key); });
}

std::optional<Copy> Protocol::find_in_either(std::string_view key) {
  std::optional<Copy> in_old = around_.old_store.read(key);
  if (around_.new_store == nullptr) {
    if (!in_old) require_known_stores();
    return in_old;
  }
  if (in_old && around_.old_store.marker().marker == Marker::none) return in_old;
  std::optional<Copy> in_new = around_.new_store->read(key);
  if (!in_old || !in_new) return in_old ? in_old : in_new;
  // If they differ, the later one is an attempt that is about to find the other and give up.
  const auto since = [](const Copy& copy) { return origin_of(copy.uuid).value_or(Origin{}); };
  return since(*in_new).obtained_at < since(*in_old).obtained_at ? in_new : in_old;
}

std::vector<std::string> Protocol::keys() {
  return despite_retirement([&] {
    require_known_stores();
    std::set<std::string> all;
    for (Store* store : {retired_ ? nullptr : &around_.old_store, around_.new_store}) {
      if (store == nullptr) continue;
      for (std::string& key : store->keys()) all.insert(std::move(key));
    }
    return std::vector<std::string>{all.begin(), all.end()};
  });
}

void Protocol::require_known_stores() {
  if (around_.new_store == nullptr && around_.old_store.marker().marker != Marker::none) {
    throw unknown_store();
  }
}

// A lease granted in the old store was written before the marker became permanent, so the scan
// finds it. The last token of the old store becomes the floor of the new one's.
std::vector<std::string> Protocol::retire() {
  if (around_.new_store == nullptr) {
    throw ConfigError{"the lease store cannot be retired without a new one; set LEASE_REDIS_URL"};
  }
  if (around_.new_store->has_taken_over()) return {};
  Store& old_store = around_.old_store;
  if (old_store.marker().marker != Marker::retired) {
    require_two_stores();
    old_store.fix_marker(Marker::draining);
    if (std::vector<std::string> left = old_store.keys(); !left.empty()) return left;
    old_store.fix_marker(Marker::retired);
  }
  around_.new_store->draw(old_store.draw(0).token);
  around_.new_store->take_over();
  retired_ = true;
  return {};
}

void Protocol::require_two_stores() {
  constexpr Duration ttl = std::chrono::minutes{1};
  const std::string uuid = make_uuid({wall_now(), ttl});
  const Claim probe{"interlock:probe:" + uuid, uuid, ttl};
  around_.new_store->write(probe);
  const bool same = around_.old_store.read(probe.key).has_value();
  around_.new_store->erase(probe.key, probe.uuid);
  if (same) throw ConfigError{"both lease URLs lead to the same store, so there is none to retire"};
}

bool Protocol::is_retired() {
  if (around_.new_store == nullptr) return false;
  return retired_ || (!looked_for_takeover_.exchange(true) && look_for_takeover());
}

bool Protocol::look_for_takeover() {
  try {
    if (around_.new_store->has_taken_over()) retired_ = true;
  } catch (const Error&) {
    // ignored: phase 1 must work without the new store, and the marker tells the same
  }
  return retired_;
}

}  // namespace interlock::lease
