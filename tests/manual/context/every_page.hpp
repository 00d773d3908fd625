#pragma once

// What any fragment of C++ in the manual may take for granted.

#include <interlock/interlock.hpp>

#include "resize.hpp"

using namespace std::chrono_literals;

extern interlock::Workers workers;
extern const interlock::Client client;
extern interlock::Context& job;
