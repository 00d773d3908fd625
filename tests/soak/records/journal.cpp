#include "soak/records/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <interlock/errors.hpp>

#include "support/file_descriptor.hpp"
#include "support/text.hpp"

namespace interlock::soak {

Journal& Journal::create() {
  const std::string file =
      fmt::format("/proc/{}/fd/{}", ::getpid(), ::memfd_create("journal", MFD_CLOEXEC));
  Journal& journal = map(file);
  file.copy(journal.path.data(), journal.path.size() - 1);
  return journal;
}

Journal& Journal::map(const std::filesystem::path& file) {
  const FileDescriptor descriptor{::open(file.c_str(), O_RDWR | O_CLOEXEC)};
  void* memory = MAP_FAILED;
  if (descriptor && ::ftruncate(descriptor.get(), sizeof(Journal)) == 0) {
    memory =
        ::mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0);
  }
  if (memory == MAP_FAILED) throw Error{"cannot map " + file.string() + ": " + error_text(errno)};
  return *static_cast<Journal*>(memory);
}

}  // namespace interlock::soak
