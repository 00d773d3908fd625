#pragma once

#include <cstddef>
#include <string>

namespace interlock {

/// `bytes` bytes from the kernel as lowercase hex: unique across processes, forked ones too.
std::string random_hex(std::size_t bytes);

/// Uniform in [0, 1), for jitter and sampling. Not for identifiers.
double random_fraction();

}  // namespace interlock
