#pragma once

// What the commands and the dashboard both show, as records. Any thread may call these.

#include <cstdint>
#include <string>
#include <vector>

#include <interlock/command.hpp>
#include <interlock/leases.hpp>

#include "admin/classes.hpp"
#include "admin/fleet.hpp"
#include "flags/flag.hpp"

namespace interlock::lease {
class Service;
}

namespace interlock::admin {

Record stats_record(store::Store& store);
Record stats_record(const Stats& stats);
std::vector<Record> queue_rows(store::Store& store);
std::vector<Record> process_rows(store::Store& store);
/// The newest first.
std::vector<Record> audit_rows(store::Store& store, std::int64_t most);

Record flag_record(const flags::Flag& flag);
std::vector<Record> flag_rows(store::Store& store);

/// The leases that are held.
std::vector<Record> lease_rows(const Leases& leases);
/// The phase of a store move, and what each store holds.
Record lease_phase_record(lease::Service& service);

/// A diagnosis with the class's configured options, and with the extensions' obstacles, whose
/// kind is `module`.
Diagnosis diagnose(store::Store& store, Invocation& invocation, const std::string& class_name,
                   std::int64_t most_jobs);
/// Only the latter.
std::vector<Obstacle> module_obstacles(Invocation& invocation, const std::string& class_name);
Record obstacle_record(const Obstacle& obstacle);
Record waiting_record(const Waiting& waiting);

}  // namespace interlock::admin
