// Enqueues jobs for the example worker.

#include <chrono>
#include <iostream>

#include <interlock/client.hpp>

#include "resize.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: example_producer REDIS_URL\n";
    return 2;
  }
  const interlock::Client client{argv[1]};

  // The compiler checks the arguments against Resize::perform.
  client.enqueue<Resize>(42, "small");
  client.enqueue_in<Resize>(std::chrono::seconds{1}, 42, "large");
}
