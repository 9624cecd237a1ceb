// A host's network, as the kernel has it. Nothing here sends a packet.
#pragma once

#include "tape/terms/host.h"
#include "tape/terms/surroundings.h"

namespace ranktape::host {

// Those that have an address.
std::vector<tape::Interface> interfaces();

// The TCP sockets in the network namespace of a process, by their inodes.
std::map<uint64_t, tape::Socket> sockets_around(int32_t pid);

// The state and the error counters of each RDMA port, by names such as "mlx5_0:1 symbol_error".
std::map<std::string, std::string> port_readings();

}  // namespace ranktape::host
