#pragma once

#include <interlock/workers.hpp>

namespace interlock::cli {

/// Adds the `Chaos::` workers, which misbehave on request, to the default queue.
void add_chaos_workers(Workers& workers);

}  // namespace interlock::cli
