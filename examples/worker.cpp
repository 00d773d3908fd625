// A program with one worker and the whole command line. Try `example_worker run`.

#include <interlock/cli.hpp>

#include "resize.hpp"

int main(int argc, char** argv) {
  interlock::Workers workers;
  workers.add<Resize>();
  return interlock::run_cli(argc, argv, std::move(workers));
}
