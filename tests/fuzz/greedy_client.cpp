// Enqueues standard input through the library, first as a string argument and then as the whole
// list of arguments, and prints what came of each.

#include <filesystem>
#include <iostream>

#include <interlock/client.hpp>
#include <interlock/errors.hpp>

int main(int argc, char** argv) {
  using namespace interlock;
  if (argc != 2) return 2;
  const Client client{argv[1]};
  const auto try_to_enqueue = [&](const auto& make) {
    try {
      client.enqueue(make());
      std::cout << "enqueued\n";
    } catch (const InvalidJob& refusal) {
      std::cout << refusal.what() << '\n';
    }
  };

  std::string input(std::filesystem::file_size("/dev/stdin"), '\0');
  std::cin.read(input.data(), std::ssize(input));
  try_to_enqueue([&] { return make_job("A", input); });
  try_to_enqueue([&] { return Job{.class_name = "A", .args = std::move(input)}; });
  try_to_enqueue([] { return make_job("A", 1); });
}
