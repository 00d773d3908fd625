#include "support/folder.hpp"

#include <fstream>
#include <sstream>

#include "support/random.hpp"

namespace interlock::test {

Folder::Folder() : path_{std::filesystem::temp_directory_path() / ("interlock-" + random_hex(6))} {
  std::filesystem::create_directory(path_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(std::string_view name, std::string_view contents) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream{path_ / name, std::ios::binary} << contents;
  return path_ / name;
}

std::string Folder::read(std::string_view name) const {
  std::ostringstream contents;
  contents << std::ifstream{path_ / name, std::ios::binary}.rdbuf();
  return contents.str();
}

}  // namespace interlock::test
