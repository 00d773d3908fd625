// Adds a configuration section, a worker, a worker option and a subcommand to the command line.

#include <string>

#include <interlock/cli.hpp>

namespace {

using namespace interlock;

std::string greeting_in(const Setting& file) {
  const Setting word = file["greeter"]["word"];
  return word ? word.text() : "Hello";
}

void configure(const Setting& file, Workers& workers, ServerOptions& /*options*/) {
  workers.add({"Greet", {}, [greeting = greeting_in(file)](Context& job) {
                 job.log(greeting);
                 return Outcome::done();
               }});
}

void set_urgent(const Setting& value, WorkerDefinition& worker) {
  if (value.boolean()) worker.options.queue = "urgent";
}

int greet(Invocation& call) {
  call.print_record({{"greeting", greeting_in(call.settings())}, {"name", call.text("NAME")}});
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const Extension greeter{
      .commands = {{"greet", "Greet somebody", {{"NAME", "Whom"}}, {"greet world"}, greet}},
      .configure = configure,
      .worker_options = {{"urgent", set_urgent}},
  };
  return run_cli(argc, argv, {}, {greeter});
}
