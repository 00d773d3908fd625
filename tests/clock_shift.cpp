// Preloaded into a Redis, it moves the wall clock by the seconds that the file at
// INTERLOCK_CLOCK_SHIFT holds, as a 64-bit integer. A test may change them at any time.

#include <cstdint>
#include <cstdlib>
#include <ctime>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/select.h>

namespace {

const volatile std::int64_t* map_shift() {
  const int file = ::open(std::getenv("INTERLOCK_CLOCK_SHIFT"), O_RDONLY | O_CLOEXEC);
  return static_cast<std::int64_t*>(
      ::mmap(nullptr, sizeof(std::int64_t), PROT_READ, MAP_SHARED, file, 0));
}

}  // namespace

extern "C" int gettimeofday(timeval* time, void* /*zone*/) {
  static const volatile std::int64_t* const shift = map_shift();
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  *time = {now.tv_sec + *shift, now.tv_nsec / 1000};
  return 0;
}
