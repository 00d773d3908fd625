// Does some work that only one process may do at a time. Start two to see the second wait.

#include <chrono>
#include <iostream>
#include <thread>

#include <interlock/leases.hpp>

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  if (argc != 2) {
    std::cerr << "usage: example_lease REDIS_URL\n";
    return 2;
  }
  const interlock::Leases leases{argv[1]};

  const auto guard = leases.hold("reindex", 30s, {.retries = 500});
  if (!guard) {
    std::cerr << "another process is still reindexing\n";
    return 1;
  }
  for (int batch = 1; batch <= 3; ++batch) {
    if (guard->lost()) return 1;
    std::cout << "batch " << batch << " under token " << guard->fencing_token() << '\n';
    std::this_thread::sleep_for(200ms);
  }
}
