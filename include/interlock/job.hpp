#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <interlock/arguments.hpp>
#include <interlock/worker.hpp>

namespace interlock {

/// Clients refuse a job past these limits, and servers move one to `dead` unread.
inline constexpr std::size_t max_payload_bytes = std::size_t{16} << 20;
inline constexpr int max_payload_depth = 100;

/// The name of a job's queue: a string that also knows whether the caller chose it. A chosen queue
/// stands, even if it is the one that a configuration file moves the class away from.
class JobQueue : public std::string {
 public:
  JobQueue() : std::string{"default"} {}
  template <std::convertible_to<std::string_view> Name>
  JobQueue(const Name& chosen) : std::string{std::string_view{chosen}}, is_chosen_{true} {}

  /// The queue that a job has only because of its class.
  static JobQueue of_class(std::string_view name) {
    JobQueue queue{name};
    queue.is_chosen_ = false;
    return queue;
  }

  bool is_chosen() const { return is_chosen_; }

 private:
  bool is_chosen_ = false;
};

namespace detail {

/// For `Workers::apply_options`: those that `make_job<W>` used, and whether it has done its work.
struct OptionsSource {
  const WorkerOptions* compiled = nullptr;
  bool is_configured = false;
};

}  // namespace detail

/// A job before it is enqueued. Build one with `make_job`, then change what you need.
struct Job {
  std::string class_name;
  /// A JSON array.
  std::string args = "[]";
  JobQueue queue{};
  Retry retry{};
  /// When it is due; unset or past means now.
  std::optional<Time> at{};
  std::optional<Deduplication> deduplication{};
  /// The client fills these in when they are empty.
  std::string jid{};
  std::string correlation_id{};
  /// Any other top-level fields of the payload.
  std::map<std::string, RawJson, std::less<>> fields{};
  /// Enqueues it in ActiveJob's wrapper, for a Ruby class that derives from `ActiveJob::Base`.
  bool active_job = false;
  detail::OptionsSource options_source{};

  template <class T>
  Job& set(std::string name, const T& value) {
    std::string json;
    detail::encode(json, value);
    fields.insert_or_assign(std::move(name), RawJson{std::move(json)});
    return *this;
  }

  /// Takes the queue, the retry settings and the rest from a worker's options.
  Job& apply(const WorkerOptions& options);
};

/// Sees each job before it is enqueued and may change it. Returning false holds it back.
using ClientMiddleware = std::function<bool(Job&)>;

/// A job for any class, such as a Ruby one. It goes to the default queue, unless it is given to a
/// client of a server that knows the class.
template <class... Arguments>
Job make_job(std::string_view class_name, const Arguments&... arguments) {
  return {.class_name = std::string{class_name}, .args = detail::encode_array(arguments...)};
}

/// A job for a Ruby class that derives from `ActiveJob::Base`.
template <class... Arguments>
Job make_active_job(std::string_view class_name, const Arguments&... arguments) {
  Job job = make_job(class_name, arguments...);
  job.active_job = true;
  return job;
}

/// A job for `W`, with its options. The arguments are checked against `W::perform`.
template <Worker W, class... Arguments>
Job make_job(const Arguments&... arguments) {
  if constexpr (Accepts<W, Arguments...>) {
    using Signature = detail::SignatureOf<W>;
    Job job = [&]<std::size_t... index>(std::index_sequence<index...>) {
      return make_job(W::name, detail::as_parameter<typename Signature::template Parameter<index>>(
                                   arguments, index)...);
    }(std::index_sequence_for<Arguments...>{});
    job.options_source.compiled = &options_of<W>();
    job.apply(options_of<W>());
    return job;
  } else {
    detail::refuse_arguments<W, Arguments...>();
  }
}

}  // namespace interlock
