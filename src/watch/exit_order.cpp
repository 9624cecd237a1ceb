#include "watch/exit_order.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include <algorithm>

namespace ranktape::watch {

ExitOrder::ExitOrder() : queue_(epoll_create1(EPOLL_CLOEXEC)) {}

tape::Descriptor ExitOrder::follow(int32_t pid) const {
  tape::Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  epoll_event wanted{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = pid}};
  epoll_ctl(queue_.get(), EPOLL_CTL_ADD, process.get(), &wanted);
  return process;
}

size_t ExitOrder::position_of(int32_t pid) {
  for (epoll_event event{}; epoll_wait(queue_.get(), &event, 1, 0) == 1;) exited_.push_back(event.data.fd);
  const auto found = std::ranges::find(exited_, pid);
  return found != exited_.end() ? static_cast<size_t>(found - exited_.begin()) : SIZE_MAX;
}

}  // namespace ranktape::watch
