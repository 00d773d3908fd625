#include <interlock/cli.hpp>

int main(int argc, char** argv) {
  return interlock::run_cli(argc, argv);
}
