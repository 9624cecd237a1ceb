// Which site has made each object that is not freed yet. These lock, so they are not for frequent calls.
#pragma once

#include "preload/hook/interpose.h"
#include "tape/format/messages.h"

namespace ranktape::preload {

[[gnu::noinline]] void add_live_object(Word handle, const tape::ObjectCount& first);
[[gnu::noinline]] void remove_live_object(Word handle);
// Zero if it is not known.
uint64_t site_of_live_object(Word handle);

}  // namespace ranktape::preload
