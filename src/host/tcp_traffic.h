// What the kernel has counted on the host's TCP connections. Asking it sends no packet.
#pragma once

#include <map>

#include "tape/terms/timing.h"

namespace ranktape::host {

// By the inode of the socket.
using Connections = std::map<uint64_t, tape::TcpTraffic>;

Connections tcp_connections();

// Those of `all` that the process has open.
Connections connections_of(int32_t pid, const Connections& all);

}  // namespace ranktape::host
