// Which of the programs that have a rank's variables only stand around the rank. All take an executable's
// path.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "tape/terms/runtime.h"

namespace ranktape::tape {

constexpr bool is_program_among(std::string_view path, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, path.substr(path.rfind('/') + 1)) != names.end();
}

// It starts ranks, and may itself have been started as one.
constexpr bool is_daemon(std::string_view path) {
  return is_launcher_name(path) ||
         is_program_among(path, {"hydra_pmi_proxy", "hydra_bstrap_proxy", "orted", "prted", "prte", "palsd",
                                 "flux", "flux-broker", "flux-shell"});
}

// It runs another program, and does no work of its own.
constexpr bool is_wrapper(std::string_view path) {
  return is_program_among(
      path,
      {"sh",      "bash",    "dash",      "zsh",         "ksh",     "csh",        "tcsh",       "fish",
       "busybox", "env",     "time",      "timeout",     "stdbuf",  "nice",       "ionice",     "nohup",
       "setsid",  "setarch", "chrt",      "taskset",     "numactl", "hwloc-bind", "prlimit",    "unshare",
       "nsenter", "xargs",   "apptainer", "singularity", "starter", "shifter",    "micromamba", "pixi",
       "uv",      "gdb",     "strace",    "ltrace",      "perf",    "nsys"});
}

// A script runs such tools before and after the rank's program.
constexpr bool is_system_tool(std::string_view path) {
  const std::string_view directory = path.substr(0, path.rfind('/'));
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return (directory == "/usr/bin" || directory == "/bin" || directory == "/usr/sbin" ||
          directory == "/sbin") &&
         !name.starts_with("python") && !name.starts_with("julia");
}

}  // namespace ranktape::tape
