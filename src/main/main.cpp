#include <interlock/cli.hpp>

#ifdef INTERLOCK_WITH_POSTGRES
#include <interlock/outbox.hpp>
#endif

int main(int argc, char** argv) {
  std::vector<interlock::Extension> modules;
#ifdef INTERLOCK_WITH_POSTGRES
  modules.push_back(interlock::postgres::extension());
#endif
  return interlock::run_cli(argc, argv, {}, modules);
}
