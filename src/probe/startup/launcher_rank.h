// Which rank of which launch this process is. It needs no recorder.
#pragma once

#include <sys/socket.h>

#include "probe/core/system.h"
#include "tape/format/launcher.h"

namespace ranktape::probe {

// Hydra gives its ranks no job id. Its proxy, at the other end of PMI_FD, has one on its command line.
inline uint64_t hydra_job_key() {
  ucred proxy{};
  socklen_t size = sizeof proxy;
  if (getsockopt(tape::leading_number(getenv("PMI_FD")), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0)
    return 0;
  std::array<char, 64> path;
  format_into(path, "/proc/%d/cmdline", proxy.pid);
  std::array<char, 2048> buffer;
  const std::string_view words = read_into(path.data(), buffer);
  uint64_t key = 0;
  for (const std::string_view option : {"--control-port", "--pgid"})
    if (const size_t at = words.find(option);
        at != std::string_view::npos && at + option.size() < words.size())
      key = hash_text(&words[at + option.size() + 1], key);
  return key;
}

inline tape::LauncherRank own_launcher_rank() {
  tape::LauncherRank given = tape::launcher_rank_of(getenv);
  if (const uint64_t key = given.launcher == tape::Launcher::hydra ? hydra_job_key() : 0; key != 0)
    given.job_key = key;
  // Spawned ranks may share their parent's proxy.
  if (given.launcher == tape::Launcher::hydra && tape::leading_number(getenv("PMI_SPAWNED")) > 0)
    given.job_key = mix(given.job_key, static_cast<uint64_t>(given.size));
  return given;
}

}  // namespace ranktape::probe
