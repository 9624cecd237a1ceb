// What the rest of the recorder needs of libfabric's exported wrappers.
#pragma once

namespace ranktape::preload {

// The thread is inside fi_getinfo or fi_fabric, where libfabric tries providers and expects most to fail.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_choosing_provider = false;

// The wrapper that goes on to `real`, which is some version of the function `name`, or null.
void* libfabric_wrapper_of(const char* name, void* real);

}  // namespace ranktape::preload
