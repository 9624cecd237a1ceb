// By which calls a thread came to a site. The stack is unwound when a path is new. After that, the site and
// the depth of the stack suggest a path, and a look at each of its return addresses confirms it.
#pragma once

#include "probe/paths/python_path.h"
#include "probe/paths/stack_walk.h"

namespace ranktape::probe {

struct CallPath {
  uint64_t site;  // with its path, as tape/terms/sites.h has it
  // Up to one whose `at` is null, and whose `value` is zero or points to the path's PythonSteps. Null if the
  // site has no path.
  const ReturnSlot* slots;
};

bool start_call_paths();

// Whether the thread has come by the path with these slots, given that its site and frame are the same.
inline bool has_come_by(const ReturnSlot* slots) {
  if (slots == nullptr) [[likely]]
    return true;
  for (; slots->at != nullptr; slots++)
    if (*slots->at != slots->value) return false;
  return slots->value == 0 || has_python_come_by(reinterpret_cast<const PythonStep*>(slots->value));
}

// For the call that returns to `site` with the stack pointer `frame`.
CallPath path_of_call(uint64_t site, uint64_t frame, PathDepth depth);

}  // namespace ranktape::probe
