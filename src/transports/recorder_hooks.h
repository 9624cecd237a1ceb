// How the in-tree transport, which is part of the program, reaches the recorder in libranktape.so.
// Endpoints and regions are known by the addresses of their objects.
#pragma once

#include "inject/verdict.h"
#include "tape/format/tape.h"

namespace ranktape::probe {

struct NativeRecorder {
  inject::Verdict (*consult)(tape::Call call, uint64_t site, uint64_t endpoint);
  bool (*is_starved)(uint64_t endpoint);

  // Returns whether this is the outermost recorded call. If so, the caller has to call `leave`.
  bool (*enter)(tape::Call call, uint64_t site, const void* frame);
  void (*leave)();

  void (*endpoint_opened)(uint64_t endpoint, uint64_t uuid, const char* name);
  void (*endpoint_connected)(uint64_t endpoint, uint64_t peer_uuid);
  void (*endpoint_closed)(uint64_t endpoint);
  void (*region_registered)(uint64_t region, const tape::Mkey& mkey, inject::Revoker revoke);
  void (*region_withdrawn)(uint64_t region, uint64_t site);
  // Returns false if a fault rule makes the mapping fail.
  bool (*before_segment)();
  void (*segment_mapped)(const tape::Segment& segment);
  void (*segment_unmapped)(uint64_t address);

  // This fills in the time and the place of the post.
  void (*posted)(uint64_t endpoint, tape::Post& post);
  void (*received)(uint64_t endpoint, uint64_t bytes);
  void (*flush_began)(uint64_t endpoint);
  void (*flush_ended)(uint64_t endpoint);
  void (*failed)(uint64_t endpoint, tape::Status status, const tape::Post& post);
};

// The function of this name takes the caller's RANKTAPE_VERSION. It returns null if the recorder has another
// version, or is off.
inline constexpr const char* kNativeRecorderSymbol = "ranktape_native_recorder";
using NativeRecorderSource = const NativeRecorder* (*)(const char* version);

}  // namespace ranktape::probe
