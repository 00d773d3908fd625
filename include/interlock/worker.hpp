#pragma once

#include <concepts>
#include <exception>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <interlock/arguments.hpp>
#include <interlock/context.hpp>
#include <interlock/options.hpp>

namespace interlock {

/// What `perform` may return instead of nothing.
struct Outcome {
  enum class Kind { returned, done, snooze, discard, kill, park };

  /// The work is complete, even if the stop token has fired.
  static Outcome done() { return {.kind = Kind::done}; }
  /// Run again after `wait`, without spending a retry.
  static Outcome snooze(Duration wait) { return {.kind = Kind::snooze, .delay = wait}; }
  /// Give the job up for good.
  static Outcome discard(std::string why) {
    return {.kind = Kind::discard, .reason = std::move(why)};
  }
  /// Send the job to `dead` without further retries.
  static Outcome kill(std::string why) { return {.kind = Kind::kill, .reason = std::move(why)}; }
  /// Keep the job, in order, with the parked jobs of its class, as a gate can. `by` shows in logs.
  static Outcome park(std::string by) { return {.kind = Kind::park, .reason = std::move(by)}; }

  Kind kind = Kind::returned;
  Duration delay{};
  std::string reason{};
};

/// A type with a `name` and one `perform(Context&, ...)`, and optionally `static options()`.
template <class W>
concept Worker = requires {
  { W::name } -> std::convertible_to<std::string_view>;
  &W::perform;
};

namespace detail {

template <class W>
concept DeclaresOptions = requires {
  { W::options() } -> std::convertible_to<WorkerOptions>;
};

/// A public variable that is called `options` and holds something else, such as its own settings.
template <class W>
concept HoldsOtherOptions = std::is_object_v<std::remove_reference_t<decltype(W::options)>> &&
                            !std::convertible_to<decltype(W::options), WorkerOptions>;

struct NamesOptions {
  int options;
};
template <class W>
struct BesideOptions : W, NamesOptions {};

/// A name that two bases share is ambiguous, whatever its kind and even if it is private.
template <class W>
consteval bool has_member_named_options() {
  if constexpr (std::is_final_v<W>) {
    return requires { &W::options; } || requires(W& worker) { worker.options(); };
  } else {
    return !requires { &BesideOptions<W>::options; };
  }
}

}  // namespace detail

/// Built on first use, then shared.
template <Worker W>
const WorkerOptions& options_of() {
  static_assert(detail::DeclaresOptions<W> || detail::HoldsOtherOptions<W> ||
                    !detail::has_member_named_options<W>(),
                "a worker's options must be public: static interlock::WorkerOptions options()");
  static const WorkerOptions options = [] {
    WorkerOptions declared;
    if constexpr (detail::DeclaresOptions<W>) declared = W::options();
    if (!declared.retry.is_set()) declared.retry = true;
    return declared;
  }();
  return options;
}

namespace detail {

template <class Result, class... Parameters>
struct Signature {
  static constexpr bool returns_void_or_outcome =
      std::same_as<Result, void> || std::same_as<Result, Outcome>;
  static constexpr bool takes_values = (std::convertible_to<Stored<Parameters>, Parameters> && ...);
  static constexpr std::size_t required = required_count<Stored<Parameters>...>();
  static constexpr std::size_t count = sizeof...(Parameters);
  template <std::size_t index>
  using Parameter = std::tuple_element_t<index, std::tuple<std::remove_cvref_t<Parameters>...>>;

  template <class MakeWorker>
  static Outcome perform(const MakeWorker& make_worker, Context& job) {
    auto values = decode_all<Stored<Parameters>...>(job.arguments());
    const auto call = [&](auto&... value) {
      return make_worker().perform(job, std::move(value)...);
    };
    if constexpr (std::same_as<Result, void>) {
      std::apply(call, values);
      return {};
    } else {
      return std::apply(call, values);
    }
  }
};

template <class W, class Result, class... Parameters>
Signature<Result, Parameters...> signature(Result (W::*)(Context&, Parameters...));
template <class W, class Result, class... Parameters>
Signature<Result, Parameters...> signature(Result (W::*)(Context&, Parameters...) const);
template <class Result, class... Parameters>
Signature<Result, Parameters...> signature(Result (*)(Context&, Parameters...));

template <Worker W>
using SignatureOf = decltype(signature(&W::perform));

template <class W>
inline constexpr bool takes_context = requires { typename SignatureOf<W>; };

template <class W>
concept HasSignature =
    takes_context<W> && SignatureOf<W>::returns_void_or_outcome && SignatureOf<W>::takes_values;

// A template that finds a mistake calls one of the `refuse_` functions and nothing else, so that
// the compiler reports one error.

template <class...>
inline constexpr bool compiles = false;

template <class W>
[[noreturn]] void refuse_signature() {
  if constexpr (!takes_context<W>) {
    static_assert(takes_context<W>, "the first parameter of perform must be interlock::Context&");
  } else if constexpr (!SignatureOf<W>::returns_void_or_outcome) {
    static_assert(compiles<W>, "perform must return void or interlock::Outcome");
  } else {
    static_assert(compiles<W>,
                  "perform must take the job's arguments by value or by const reference");
  }
  std::terminate();
}

template <class T>
struct Unwrapped : std::type_identity<T> {};
template <class T>
struct Unwrapped<std::optional<T>> : std::type_identity<T> {};

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

/// C++ would also turn 1.5 into an integer, or a pointer into a bool; here that is a mistake.
template <class Given, class Parameter, class From = std::remove_cvref_t<Given>,
          class To = typename Unwrapped<Parameter>::type>
concept Fits =
    (std::convertible_to<Given, Parameter> ||
     (std::same_as<To, std::string> && std::same_as<From, std::string_view>)) &&
    (std::same_as<From, Parameter> || std::same_as<From, std::nullopt_t> ||
     (std::same_as<To, bool> ? std::same_as<From, bool> : !Integer<To> || Integer<From>));

/// The index of the first argument that does not fit its parameter, or else their count.
template <class Signature, class... Given>
consteval std::size_t first_misfit() {
  return []<std::size_t... index>(std::index_sequence<index...>) {
    std::size_t fitting = 0;
    (void)((Fits<Given, typename Signature::template Parameter<index>> && ++fitting > 0) && ...);
    return fitting;
  }(std::index_sequence_for<Given...>{});
}

template <class Signature, class... Given>
consteval bool accepts() {
  if constexpr (sizeof...(Given) < Signature::required || sizeof...(Given) > Signature::count) {
    return false;
  } else {
    return first_misfit<Signature, Given...>() == sizeof...(Given);
  }
}

/// Its template arguments show in the compiler's message. The first argument has position 1.
template <std::size_t position, class Given, class Expected>
void refuse_argument() {
  static_assert(compiles<Given>,
                "wrong argument type: the job's argument does not fit that parameter of perform");
}

template <class W, class... Given>
[[noreturn]] void refuse_arguments() {
  if constexpr (!HasSignature<W>) {
    refuse_signature<W>();
  } else if constexpr (sizeof...(Given) < SignatureOf<W>::required) {
    static_assert(compiles<W>, "too few arguments: perform takes more after its Context&");
  } else if constexpr (sizeof...(Given) > SignatureOf<W>::count) {
    static_assert(compiles<W>, "too many arguments: perform takes fewer after its Context&");
  } else {
    constexpr std::size_t index = first_misfit<SignatureOf<W>, const Given&...>();
    refuse_argument<index + 1, std::tuple_element_t<index, std::tuple<Given...>>,
                    typename SignatureOf<W>::template Parameter<index>>();
  }
  std::terminate();
}

/// Converts to the parameter's type, so that the JSON is what the worker expects.
template <class Parameter, class Given>
decltype(auto) as_parameter(const Given& value, std::size_t index) {
  using To = typename Unwrapped<Parameter>::type;
  if constexpr (std::same_as<Given, Parameter>) {
    return (value);
  } else if constexpr (Integer<Given> && Integer<To>) {
    if (!std::in_range<To>(value)) {
      Argument{std::to_string(value), index}.integer_mismatch(std::numeric_limits<To>::min(),
                                                              std::numeric_limits<To>::max());
    }
    return static_cast<To>(value);
  } else {
    return static_cast<Parameter>(value);
  }
}

}  // namespace detail

/// Whether `W::perform` can be called with these arguments without changing their meaning.
template <class W, class... Arguments>
concept Accepts = Worker<W> && detail::HasSignature<W> &&
                  detail::accepts<detail::SignatureOf<W>, const Arguments&...>();

}  // namespace interlock
