#include "soak/rig/options.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <getopt.h>

#include "support/text.hpp"

namespace interlock::soak {
namespace {

constexpr const char* help = R"(Usage: scripts/soak [OPTION]...
  --seed N          Decides the jobs and the faults (1)
  --topology NAME   single, sentinel or cluster (sentinel)
  --jobs N          At least so many confirmed jobs (50000)
  --faults N        At least so many faults (each one once)
  --only FAULT      Leaves out all others; can be repeated
  --servers N       (3)
  --rate N          Jobs a second, in all (2500)
  --keep FOLDER     A new folder for the servers' logs
)";

std::int64_t number_in(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> number = parse_number<std::int64_t>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw ConfigError{fmt::format("{} is not a number from {} to {}", in_quotes(text), least, most)};
}

std::size_t choice_in(std::string_view text, const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  throw ConfigError{fmt::format("{} is none of {}", in_quotes(text), fmt::join(names, ", "))};
}

FaultKind fault_named(std::string_view text) {
  std::vector<std::string_view> names;
  for (const FaultTraits& traits : fault_traits) {
    if (traits.target != FaultTraits::Target::machine) names.push_back(traits.name);
  }
  return static_cast<FaultKind>(choice_in(text, names));
}

std::filesystem::path new_folder(const char* path) {
  if (!std::filesystem::create_directories(path)) throw ConfigError{in_quotes(path) + " exists"};
  return std::filesystem::absolute(path);
}

}  // namespace

std::optional<Plan> read_options(int argc, char** argv) {
  const std::array<option, 10> options{{{"seed", required_argument, nullptr, 's'},
                                        {"topology", required_argument, nullptr, 't'},
                                        {"jobs", required_argument, nullptr, 'j'},
                                        {"faults", required_argument, nullptr, 'f'},
                                        {"only", required_argument, nullptr, 'o'},
                                        {"servers", required_argument, nullptr, 'n'},
                                        {"rate", required_argument, nullptr, 'r'},
                                        {"keep", required_argument, nullptr, 'k'},
                                        {"help", no_argument, nullptr, 'h'}}};
  Plan plan;
  for (int letter = 0; (letter = ::getopt_long(argc, argv, "h", options.data(), nullptr)) != -1;) {
    switch (letter) {
      case 's':
        plan.seed = number_in(optarg, 0, std::numeric_limits<std::int64_t>::max());
        break;
      case 't':
        plan.topology = static_cast<Topology>(choice_in(optarg, {"single", "sentinel", "cluster"}));
        break;
      case 'j':
        plan.jobs = number_in(optarg, 0, most_jobs);
        break;
      case 'f':
        plan.faults = number_in(optarg, 0, 2000);
        break;
      case 'o':
        plan.only.push_back(fault_named(optarg));
        break;
      case 'n':
        plan.servers = static_cast<int>(number_in(optarg, 2, 8));
        break;
      case 'r':
        plan.jobs_per_second = static_cast<double>(number_in(optarg, 500, 20'000));
        break;
      case 'k':
        plan.folder = new_folder(optarg);
        break;
      case 'h':
        fmt::print("{}", help);
        return std::nullopt;
      default:
        throw ConfigError{help};
    }
  }
  if (optind < argc) throw ConfigError{help};
  return plan;
}

}  // namespace interlock::soak
