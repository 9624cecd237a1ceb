// A wrapper's usual path saves few registers if it leaves all that is rare to a function with its own
// arguments, to which it can jump. What else that function needs goes through here.
#pragma once

#include "preload/hook/interpose.h"

namespace ranktape::preload {

struct Detour {
  Caller caller;
  void* function;  // the wrapper's own state, if it has any
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Detour detoured{};

template <typename Rare, typename... Arguments>
[[gnu::noinline]] auto take_detour(Arguments... arguments) {
  return Rare()(detoured.caller.site, arguments...);
}

// `rare` has no state, and takes the caller's site before the arguments.
template <typename Rare, typename... Arguments>
auto detour(Rare /*rare*/, uint64_t site, Arguments... arguments) {
  detoured.caller.site = site;
  return take_detour<Rare>(arguments...);
}

}  // namespace ranktape::preload
