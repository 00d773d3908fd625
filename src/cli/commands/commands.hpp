#pragma once

#include <array>
#include <vector>

#include <interlock/command.hpp>

namespace interlock::cli {

/// Each is one file of this folder.
using CommandGroup = std::vector<Command>();
CommandGroup run_commands, enqueue_commands, fleet_commands, shard_commands, job_commands,
    release_commands, control_commands, why_commands, top_commands, doctor_commands, flag_commands,
    cron_commands, lease_commands, lease_move_commands, completion_commands;

/// In the order of `--help`.
inline constexpr std::array command_groups{
    run_commands,     enqueue_commands, fleet_commands, shard_commands,      job_commands,
    release_commands, control_commands, why_commands,   top_commands,        doctor_commands,
    flag_commands,    cron_commands,    lease_commands, lease_move_commands, completion_commands};

}  // namespace interlock::cli
