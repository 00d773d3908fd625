#include <csignal>

#include "soak/rig/await.hpp"
#include "soak/rig/rig.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using std::this_thread::sleep_for;
using enum FaultKind;

/// Mostly long enough for the others to recover its jobs, and sometimes only just.
void outlast_heartbeat(Random& random) {
  sleep_for(heartbeat_timeout + up_to(700ms, random));
}

void break_wire(Wire& wire, Wire::State state, Random& random) {
  wire.set(state);
  outlast_heartbeat(random);
  wire.set(Wire::State::sound);
}

void lose_replies(Wire& wire) {
  const std::int64_t enough = wire.replies_lost() + 30;
  wire.set(Wire::State::losing_replies);
  await("replies are lost", [&] { return wire.replies_lost() >= enough; });
  wire.set(Wire::State::sound);
}

/// It jumps by more than a heartbeat, either way, and later back.
void skew_clock(Mailbox& mailbox, Random& random) {
  const Duration skew = heartbeat_timeout + up_to(3s, random);
  mailbox.clock_skew = below(2, random) == 0 ? skew : -skew;
  outlast_heartbeat(random);
  mailbox.clock_skew = 0s;
}

}  // namespace

std::vector<FaultKind> Rig::possible_faults() const {
  std::vector kinds{FaultKind::kill,
                    FaultKind::shutdown,
                    freeze,
                    cut,
                    half_open,
                    late_delivery,
                    lost_replies,
                    clock_skew,
                    redis_restart,
                    full_memory,
                    lease_store_restart,
                    postgres_restart,
                    clickhouse_restart};
  for (const FaultKind kind : redis_->own_faults()) kinds.push_back(kind);
  return kinds;
}

Fault Rig::inflict(FaultKind kind, Random random) {
  sleep_for(up_to(500ms, random));
  Fault fault{.kind = kind, .during = {.begin = steady_now()}};
  if (traits_of(kind).target == FaultTraits::Target::server) {
    harm_server(fault, random);
  } else {
    harm_service(kind, random);
  }
  fault.during.end = steady_now();
  return fault;
}

void Rig::harm_server(Fault& fault, Random& random) {
  const std::size_t spared =
      fault.kind == FaultKind::kill || fault.kind == FaultKind::shutdown ? 1 : 0;
  Post& post = posts_[spared + below(posts_.size() - spared, random)];
  fault.process = post.process();
  switch (fault.kind) {
    case freeze:
      post.signal(SIGSTOP);
      outlast_heartbeat(random);
      return post.signal(SIGCONT);
    case cut:
      return break_wire(post.wire(), Wire::State::cut, random);
    case half_open:
      return break_wire(post.wire(), Wire::State::half_open, random);
    case late_delivery:
      return break_wire(post.wire(), Wire::State::holding, random);
    case lost_replies:
      return lose_replies(post.wire());
    case clock_skew:
      return skew_clock(post.mailbox(), random);
    default:
      post.end(fault.kind == FaultKind::kill ? SIGKILL : SIGTERM);
      return post.start();
  }
}

void Rig::harm_service(FaultKind kind, Random& random) {
  switch (kind) {
    case lease_store_restart:
      return lease_redis_.crash_and_return(random);
    case postgres_restart:
      postgres_.stop();
      sleep_for(up_to(1s, random));
      return postgres_.start();
    case clickhouse_restart:
      clickhouse_.kill();
      return clickhouse_.start();
    default:
      return redis_->suffer(kind, random);
  }
}

}  // namespace interlock::soak
