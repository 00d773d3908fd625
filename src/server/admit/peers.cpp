#include "server/admit/peers.hpp"

#include <algorithm>

#include "store/inflight/owners.hpp"

namespace interlock::server {
namespace {

using Taker = Peers::Taker;

constexpr std::size_t most_questions = 1000;
constexpr std::size_t longest_name = 255;
constexpr Duration forget_after = std::chrono::minutes{1};

Taker find_taker(const std::vector<store::Process>& processes, const std::string& queue,
                 const std::string& class_name) {
  Taker taker = Taker::nobody;
  for (const auto& [info, status] : processes) {
    if (!info.serves(queue)) continue;
    if (!info.interlock_version) taker = Taker::ruby;
    if (std::ranges::find(info.workers, class_name) != info.workers.end()) return Taker::server;
  }
  return taker;
}

}  // namespace

Taker Peers::taker_of(const std::string& queue, const std::string& class_name) {
  if (class_name.size() > longest_name) return Taker::nobody;
  const std::lock_guard lock{mutex_};
  std::pair key{queue, class_name};
  if (questions_.size() >= most_questions && !questions_.contains(key)) return Taker::nobody;
  Question& question = questions_[std::move(key)];
  question.last_asked = steady_now();
  return question.answer;
}

void Peers::refresh(store::Store& store, Time now) {
  {
    const std::lock_guard lock{mutex_};
    std::erase_if(questions_, [oldest = steady_now() - forget_after](const auto& each) {
      return each.second.last_asked < oldest;
    });
    if (questions_.empty()) return;
  }
  std::vector<store::Process> processes = store::read_live_processes(store, now);
  std::erase_if(processes, [](const store::Process& each) { return each.status.quiet; });
  const std::lock_guard lock{mutex_};
  for (auto& [key, question] : questions_) {
    question.answer = find_taker(processes, key.first, key.second);
  }
}

}  // namespace interlock::server
