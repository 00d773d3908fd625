// The type_info of ThrowProbe. It has a file to itself, because a compiler refuses this definition
// beside a handler for that type.

#include <cstdint>
#include <typeinfo>

#include <unwind.h>

#include "support/throw_tracer.hpp"

namespace interlock {
namespace {

_Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* data) {
  auto& recording = *static_cast<ThrowTracer::Recording*>(data);
  if (_Unwind_GetCFA(frame) > reinterpret_cast<std::uintptr_t>(recording.tracer_frame)) {
    // The one before this was the tracer's own.
    if (recording.count > 0) --recording.count;
    return _URC_END_OF_STACK;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  recording.frames[recording.count++] = reinterpret_cast<void*>(_Unwind_GetIP(frame));
  return recording.count < recording.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

class ThrowProbeType final : public std::type_info {
 public:
  ThrowProbeType() : type_info{"N9interlock10ThrowProbeE"} {}

  bool __do_catch(const type_info* /*thrown*/, void** /*object*/,
                  unsigned /*depth*/) const override {
    if (ThrowTracer::Recording* recording = ThrowTracer::Recording::current) {
      recording->count = 0;
      _Unwind_Backtrace(add_frame, recording);
    }
    return false;
  }
};

extern const ThrowProbeType throw_probe_type asm("_ZTIN9interlock10ThrowProbeE");
[[gnu::init_priority(101)]] const ThrowProbeType throw_probe_type;

}  // namespace interlock
