// Space that `run` sets aside in the recording while the job runs. If the job fills the disk, giving it back
// lets the hosts go on writing their state, which is the only way in which the monitor hears of other hosts.
#pragma once

#include <filesystem>

namespace ranktape::tape {

// Does nothing if there is no room. The space goes with the recording's requests.
void reserve_space(const std::filesystem::path& recording);

// To be called when a write to the recording has failed. If errno says that the disk or the quota is full,
// gives the space back, marks the recording, and says that the write is worth another try.
bool release_reserve_if_full(const std::filesystem::path& recording);

}  // namespace ranktape::tape
