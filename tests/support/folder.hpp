#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace interlock::test {

/// A new temporary folder, removed with its contents at the end.
class Folder {
 public:
  Folder();
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }

  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const;
  /// Empty if there is no such file.
  std::string read(std::string_view name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace interlock::test
