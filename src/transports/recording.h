// How the transport reports its calls to the recorder, if one is loaded.
#pragma once

#include <dlfcn.h>

#include "transports/recorder_hooks.h"
#include "transports/transport.h"

#define RANKTAPE_SITE reinterpret_cast<uint64_t>(__builtin_return_address(0))

namespace ranktape::transports {

// Null in a process that is not recorded.
inline const probe::NativeRecorder* recorder() {
  static const probe::NativeRecorder* const found = [] {
    const auto source =
        reinterpret_cast<probe::NativeRecorderSource>(dlsym(RTLD_DEFAULT, probe::kNativeRecorderSymbol));
    return source != nullptr ? source(RANKTAPE_VERSION) : nullptr;
  }();
  return found;
}

inline uint64_t handle_of(const void* object) { return reinterpret_cast<uint64_t>(object); }

// Whether a fault rule skips the call. Throws Error if one fails it.
inline bool is_skipped(tape::Call call, uint64_t site, const void* endpoint = nullptr) {
  const inject::Verdict verdict =
      recorder() != nullptr ? recorder()->consult(call, site, handle_of(endpoint)) : inject::Verdict::proceed;
  if (verdict == inject::Verdict::fail) throw Error(Fault::other, "a fault rule made it fail");
  return verdict == inject::Verdict::skip;
}

class RecordedCall {
 public:
  RecordedCall(tape::Call call, uint64_t site)
      : is_outer_(recorder() != nullptr && recorder()->enter(call, site, this)) {}
  RecordedCall(const RecordedCall&) = delete;
  RecordedCall& operator=(const RecordedCall&) = delete;
  ~RecordedCall() {
    if (is_outer_) recorder()->leave();
  }

 private:
  bool is_outer_;
};

}  // namespace ranktape::transports
