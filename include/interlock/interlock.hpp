#pragma once

// All of the core. The headers below also work alone, and compile faster without nlohmann/json.

#include <nlohmann/json.hpp>

#include <interlock/cli.hpp>
#include <interlock/client.hpp>
#include <interlock/errors.hpp>
#include <interlock/flags.hpp>
#include <interlock/leases.hpp>
#include <interlock/server.hpp>
#include <interlock/workers.hpp>
