#pragma once

#include <cstdint>
#include <string>

#include <interlock/worker.hpp>

struct Resize {
  static constexpr std::string_view name = "Images::ResizeWorker";
  static interlock::WorkerOptions options() { return {.queue = "images", .retry = 5}; }

  void perform(interlock::Context& job, std::int64_t id, const std::string& size) {
    job.log("resized image " + std::to_string(id) + " to " + size);
  }
};
