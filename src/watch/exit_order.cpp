#include "watch/exit_order.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>

namespace ranktape::watch {

ExitOrder::ExitOrder(const std::filesystem::path& tapes) : queue_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  inotify_add_watch(queue_.get(), tapes.c_str(), IN_CLOSE_WRITE);
}

size_t ExitOrder::position_of(const std::filesystem::path& tape) {
  alignas(inotify_event) std::array<char, 4096> block;
  for (ssize_t bytes = 0; (bytes = read(queue_.get(), block.data(), block.size())) > 0;) {
    for (const char* at = block.data(); at < block.data() + bytes;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      if (event->len != 0) closed_.emplace_back(event->name);
      at += sizeof *event + event->len;
    }
  }
  const auto found = std::ranges::find(closed_, tape.filename().native());
  return found != closed_.end() ? static_cast<size_t>(found - closed_.begin()) : SIZE_MAX;
}

}  // namespace ranktape::watch
