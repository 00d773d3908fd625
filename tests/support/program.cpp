#include "support/program.hpp"

#include <csignal>
#include <stdexcept>

#include <fcntl.h>
#include <fmt/format.h>

namespace interlock::test {

Program::Program(ChildOptions options, std::string_view input) {
  const auto open = [&](std::string_view name, std::string_view contents, int mode) {
    return FileDescriptor{::open(files_.write(name, contents).c_str(), mode | O_CLOEXEC)};
  };
  const FileDescriptor input_file = open("input", input, O_RDONLY);
  const FileDescriptor output_file = open("output", "", O_WRONLY | O_APPEND);
  const FileDescriptor error_file = open("errors", "", O_WRONLY | O_APPEND);
  options.input = input_file.get();
  options.output = output_file.get();
  options.error = error_file.get();
  // The developer's own services must never be touched.
  options.environment.try_emplace("REDIS_URL", "");
  options.environment.try_emplace("LEASE_REDIS_URL", "");
  options.environment.try_emplace("DATABASE_URL", "");
  options.environment.try_emplace("CLICKHOUSE_URL", "");
  child_.emplace(options);
}

void Program::signal(int number) const {
  ::kill(pid(), number);
}

ExitStatus Program::wait() {
  const auto status = child_->wait_until(steady_now() + std::chrono::seconds{150});
  if (!status) throw std::runtime_error{"a program did not end:\n" + output() + errors()};
  return *status;
}

std::string output_of(ChildOptions options, std::string_view input) {
  const std::string name = options.argv.front();
  Program program{std::move(options), input};
  if (const ExitStatus status = program.wait(); !status.success()) {
    throw std::runtime_error{
        fmt::format("{} {}:\n{}{}", name, status.describe(), program.output(), program.errors())};
  }
  return program.output();
}

}  // namespace interlock::test
