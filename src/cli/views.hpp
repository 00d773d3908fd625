#pragma once

// What the commands and the dashboard both show, as records. Any thread may call these.

#include <cstdint>
#include <string>
#include <vector>

#include <interlock/leases.hpp>

#include "admin/classes.hpp"
#include "admin/fleet.hpp"
#include "cli/session.hpp"
#include "flags/flag.hpp"

namespace interlock::lease {
class Service;
}

namespace interlock::cli {

Record stats_record(store::Store& store);
Record stats_record(const admin::Stats& stats);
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

/// `admin::diagnose` with the class's configured options, and with the extensions' obstacles, whose
/// kind is `module`.
admin::Diagnosis diagnose(Session& session, const std::string& class_name, std::int64_t most_jobs);
/// Only the latter.
std::vector<admin::Obstacle> module_obstacles(Session& session, const std::string& class_name);
Record obstacle_record(const admin::Obstacle& obstacle);
Record waiting_record(const admin::Waiting& waiting);

}  // namespace interlock::cli
