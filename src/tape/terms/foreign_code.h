// Tells code that MPI was handed, such as a callback, from the libraries that MPI itself calls.
#pragma once

#include "tape/terms/runtime.h"

namespace ranktape::tape {

// A library that is missing here costs a proof only while a thread is sampled inside it.
constexpr bool may_be_programs_code(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view prefix :
       {"libc.",   "libc-",     "libpthread", "libm.",         "libdl.",    "libdl-",   "librt.",
        "librt-",  "ld-",       "linux-vdso", "libgcc_s",      "libatomic", "libnss_",  "libresolv",
        "libasan", "libtsan",   "libevent",   "libhwloc",      "libnuma",   "libnl-",   "libxpmem",
        "libmlx",  "libefa.",   "libcxi",     "libhcoll",      "libsharp",  "libslurm", "libmunge",
        "libcuda", "libgdrapi", "libamdhip",  "libhsa-runtime"})
    if (name.starts_with(prefix)) return false;
  // The providers of verbs and libfabric.
  return !is_runtime_library(name) && name.find("-rdmav") == std::string_view::npos &&
         !name.ends_with("-fi.so");
}

}  // namespace ranktape::tape
