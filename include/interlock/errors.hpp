#pragma once

#include <stdexcept>

namespace interlock {

/// The base of everything that Interlock throws. The message names the operation and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option, URL or configuration file is wrong. Trying again does not help.
class ConfigError : public Error {
 public:
  using Error::Error;
};

/// A job is not valid JSON, lacks a required field, or is past a limit of size or nesting.
class InvalidJob : public Error {
 public:
  using Error::Error;
};

/// A job's arguments do not fit the parameters of its worker's `perform`.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// Redis refused a request.
class RedisError : public Error {
 public:
  using Error::Error;
};

/// Redis could not be reached, so the request was not sent.
class RedisUnavailable : public RedisError {
 public:
  using RedisError::RedisError;
};

/// A request was sent and its reply was lost. Repeating a write may apply it twice.
class OutcomeUnknown : public Error {
 public:
  using Error::Error;
};

/// Thrown inside a job that has been asked to stop. Let it leave `perform`.
class Interrupted : public Error {
 public:
  using Error::Error;
};

// The failures that a server records on a job's behalf, and passes to hooks.

/// The job's class has no worker in this process.
class UnknownClass : public Error {
 public:
  using Error::Error;
};

/// The job was cut short by its worker's `timeout`.
class TimedOut : public Error {
 public:
  using Error::Error;
};

/// The worker returned `Outcome::kill`.
class Killed : public Error {
 public:
  using Error::Error;
};

/// The job has ended the process that ran it too many times.
class Crashed : public Error {
 public:
  using Error::Error;
};

}  // namespace interlock
