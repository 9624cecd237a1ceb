// What this host is: its system, adapters and file systems.
#pragma once

#include "tape/io/host_file.h"

namespace ranktape::host {

// From sysfs.
std::vector<tape::Adapter> adapters();
tape::HostFacts host_facts(std::span<const tape::ProcessImages* const> processes);

}  // namespace ranktape::host
