#include "web/files.hpp"

namespace interlock::web {

const std::map<std::string_view, std::string_view>& embedded_files() {
  static const std::map<std::string_view, std::string_view> files{
#include "web/files.inc"
  };
  return files;
}

}  // namespace interlock::web
