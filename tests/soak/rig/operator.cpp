#include "soak/rig/operator.hpp"

#include "admin/controls.hpp"
#include "admin/job_changes.hpp"
#include "job/payload.hpp"
#include "lease/phase.hpp"
#include "soak/rig/await.hpp"
#include "store/shards.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using admin::JobSet;
using Switch = store::Control::Kind;

}  // namespace

Operator::Operator(const Addresses& addresses, std::uint64_t seed)
    : store_{addresses.redis}, random_{seed} {
  admin::change_flag(store_, author_,
                     {"rebuild_mv_drop_old_tables", admin::FlagChange::Action::enable});
  if (store_.database.is_cluster()) store::set_shards(store_, "mixed", 2);
  meddling_.emplace("operator", [this] { return meddle(); });
}

Duration Operator::meddle() {
  const auto hold = [&](Switch how, Kind kind) {
    admin::hold(store_, author_, how, {std::string{class_of(kind)}}, std::nullopt);
  };
  try {
    switch (below(7, random_)) {
      case 0:
        hold(below(3, random_) == 0 ? Switch::defer : Switch::pause, Kind::pausable);
        break;
      case 1:
        hold(Switch::drop, Kind::droppable);
        break;
      case 2:
        resume(Kind::pausable);
        break;
      case 3:
        resume(Kind::droppable);
        break;
      case 4:
        if (!store_.database.is_cluster()) break;
        store::set_shards(store_, "hot", 1 + static_cast<int>(below(3, random_)));
        break;
      default:
        phase_ = (phase_ + static_cast<int>(below(2, random_))) % 3 + 1;
        flags::FlagStore flags{store_.database};
        lease::set_phase(flags, static_cast<lease::Phase>(phase_));
        ++phase_changes_;
    }
  } catch (const Error&) {
    // ignored: Redis is away or full, and no check depends on what was set.
  }
  return up_to(1s, random_);
}

void Operator::resume(Kind kind) {
  admin::resume(store_, author_, {std::string{class_of(kind)}}, std::nullopt);
}

void Operator::let_go() {
  meddling_.reset();
  for (const Kind kind : {Kind::pausable, Kind::droppable}) {
    insist("a class is resumed", [&] { resume(kind); });
  }
}

std::vector<Census::Sighting> Operator::list_jobs() {
  using enum JobSet;
  std::vector<Census::Sighting> sightings;
  for (const JobSet set : {queue, schedule, retry, parked, busy, dead}) {
    admin::for_each_page(store_, {set}, [&](std::span<admin::FoundJob> page) {
      for (const admin::FoundJob& found : page) {
        const job::Payload payload{found.payload};
        const std::optional<JobId> id = id_in(payload.jid());
        if (!id) continue;
        sightings.push_back(
            {*id, digest_of(*payload.json("args"), payload.json(foreign_field).value_or("")),
             set == dead, set == dead && payload.string("error_class")->ends_with("Crashed")});
      }
      return true;
    });
  }
  return sightings;
}

std::vector<std::string> Operator::sweep() {
  for (const JobSet set : {JobSet::dead, JobSet::queue, JobSet::parked}) {
    admin::delete_jobs(store_, author_, {set});
  }
  return store_.database.scan("*");
}

}  // namespace interlock::soak
