#include "clickhouse/permit.hpp"

#include <utility>

#include <interlock/context.hpp>

namespace interlock::clickhouse {
namespace {

thread_local std::shared_ptr<const Permit> of_this_thread;

}  // namespace

ThreadPermit::ThreadPermit(std::shared_ptr<const Permit> permit)
    : outer_{std::exchange(of_this_thread, std::move(permit))} {}

ThreadPermit::~ThreadPermit() {
  of_this_thread = std::move(outer_);
}

std::shared_ptr<const Permit> current_permit() {
  const Context* job = Context::current();
  if (of_this_thread || job == nullptr) return of_this_thread;
  const auto* attached = job->attached<std::shared_ptr<const Permit>>();
  return attached != nullptr ? *attached : nullptr;
}

}  // namespace interlock::clickhouse
