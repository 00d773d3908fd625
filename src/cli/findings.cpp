
#include <interlock/doctor.hpp>

namespace interlock {

void Findings::add(Finding finding) {
  const std::lock_guard lock{mutex_};
  findings_.push_back(std::move(finding));
}

void Findings::ok(std::string subject, std::string text) {
  add({Finding::Level::ok, std::move(subject), std::move(text)});
}

void Findings::warn(std::string subject, std::string text, std::string remedy) {
  add({Finding::Level::warning, std::move(subject), std::move(text), std::move(remedy)});
}

void Findings::fail(std::string subject, std::string text, std::string remedy) {
  add({Finding::Level::failure, std::move(subject), std::move(text), std::move(remedy)});
}

bool Findings::attempt(std::string subject, std::string remedy,
                       const std::function<void()>& check) {
  try {
    check();
    return true;
  } catch (const std::exception& cause) {
    fail(std::move(subject), cause.what(), std::move(remedy));
    return false;
  }
}

std::vector<Finding> Findings::all() const {
  const std::lock_guard lock{mutex_};
  return findings_;
}

}  // namespace interlock
