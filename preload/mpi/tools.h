// PMPI tools that stand between the recorder and MPI.
//
// A tool may change a call's communicator or peer, or make other calls in its place. So what the program
// asked of the tool is no evidence of what MPI does.
#pragma once

#include <cstdint>

namespace ranktape::preload {

enum class Route : uint8_t {
  library,       // the next function of this name is MPI's own
  visible_tool,  // it is a tool's, whose calls of MPI come back through the recorder and are recorded there
  hidden_tool,   // it is a tool's, which may reach MPI past the recorder, as with dlsym(RTLD_NEXT)
};

// `next` is the function that the wrapper called `name` goes on to.
Route find_route(const char* name, void* next);

}  // namespace ranktape::preload
