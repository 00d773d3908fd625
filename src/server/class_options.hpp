#pragma once

#include <vector>

#include <interlock/workers.hpp>

namespace interlock::server {

/// `middleware`, behind one that gives each job its class's options. `workers` must outlive it.
std::vector<ClientMiddleware> with_class_options(const Workers& workers,
                                                 std::vector<ClientMiddleware> middleware);

}  // namespace interlock::server
