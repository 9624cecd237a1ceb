#include "cli/commands/local_ranks.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "cli/output.h"
#include "tape/format/clock.h"

namespace ranktape::cli {
namespace {

[[noreturn]] void become_rank(int rank, const std::string& job, int socket,
                              const std::function<int(int, int)>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) unsetenv(name);
  setenv("PMIX_RANK", std::to_string(rank).c_str(), 1);
  setenv("PMIX_SIZE", "2", 1);
  setenv("PMIX_NAMESPACE", job.c_str(), 1);
  try {
    std::exit(body(rank, socket));
  } catch (const std::exception& error) {
    say(fmt::format("rank {}: {}.", rank, error.what()));
  }
  std::exit(1);
}

}  // namespace

int run_local_ranks(const std::function<int(int rank, int socket)>& body) {
  const std::string job = fmt::format("{}-{}", getpid(), tape::clock_ns(CLOCK_REALTIME));
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> sockets{};
  std::array<pid_t, 2> ranks{-1, -1};
  const bool has_sockets = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0;
  for (size_t rank = 0; rank < ranks.size(); rank++) {
    if (!has_sockets || (ranks[rank] = fork()) < 0)
      throw UserError(fmt::format("cannot start a process: {}. Check `ulimit -u`", std::strerror(errno)));
    if (ranks[rank] == 0) become_rank(static_cast<int>(rank), job, sockets[rank], body);
  }
  int result = 0;
  for (size_t left = ranks.size(); left > 0;) {
    int status = 0;
    const pid_t ended = wait(&status);
    if (ended < 0) break;
    if (ended != ranks[0] && ended != ranks[1]) continue;
    if (result == 0) result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (--left > 0 && result != 0) kill(ranks[0] + ranks[1] - ended, SIGTERM);
  }
  return result;
}

}  // namespace ranktape::cli
