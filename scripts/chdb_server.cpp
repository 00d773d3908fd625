// ClickHouse's own HTTP server, out of chDB's library. private-clickhouse builds and runs it.

#include <cstdio>

#include <dlfcn.h>

int main(int argc, char** argv) {
  void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  void* entry = library != nullptr ? dlsym(library, "query_stable_v2") : nullptr;
  if (entry == nullptr) {
    std::fprintf(stderr, "cannot load chDB: %s\n", argc > 1 ? dlerror() : "no library was named");
    return 1;
  }
  // It blocks for as long as the query among these arguments runs.
  reinterpret_cast<void* (*)(int, char**)>(entry)(argc - 2, argv + 2);
  return 1;
}
