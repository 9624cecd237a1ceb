// Which datatypes each channel has carried, and from which sites. Nothing here locks or allocates.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_typed_channels();

// For a message that has been counted. Further ones of its site, datatype and channel need not be noted.
[[gnu::noinline]] void note_typed_channel(const tape::Operation& message, uint64_t peer_and_tag,
                                          uint64_t order);

}  // namespace ranktape::probe
