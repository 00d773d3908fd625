#include <interlock/cli.hpp>

#ifdef INTERLOCK_WITH_CLICKHOUSE
#include <interlock/clickhouse.hpp>
#endif
#ifdef INTERLOCK_WITH_POSTGRES
#include <interlock/outbox.hpp>
#endif
#ifdef INTERLOCK_WITH_CELLS
#include <interlock/cells.hpp>
#endif
#ifdef INTERLOCK_WITH_WEB
#include <interlock/web.hpp>
#endif

int main(int argc, char** argv) {
  std::vector<interlock::Extension> modules;
#ifdef INTERLOCK_WITH_POSTGRES
  modules.push_back(interlock::postgres::extension());
#endif
#ifdef INTERLOCK_WITH_CELLS
  modules.push_back(interlock::cells::extension());
#endif
#ifdef INTERLOCK_WITH_CLICKHOUSE
  modules.push_back(interlock::clickhouse::extension());
#endif
#ifdef INTERLOCK_WITH_WEB
  modules.push_back(interlock::web::extension());
#endif
  return interlock::run_cli(argc, argv, {}, modules);
}
