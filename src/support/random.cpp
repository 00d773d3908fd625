#include "support/random.hpp"

#include <cerrno>
#include <random>
#include <vector>

#include <sys/random.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  for (std::size_t filled = 0; filled < bytes;) {
    const ssize_t count = ::getrandom(&random[filled], bytes - filled, 0);
    if (count < 0 && errno != EINTR) throw Error{"cannot get random bytes: " + error_text(errno)};
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  return to_hex(random);
}

double random_fraction() {
  thread_local std::minstd_rand engine{std::random_device{}()};
  return static_cast<double>(engine() - 1) / static_cast<double>(std::minstd_rand::max());
}

}  // namespace interlock
