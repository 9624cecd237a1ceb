// Two ranks on this host, with no launcher.
#pragma once

#include <functional>

namespace ranktape::cli {

// Runs `body` in two children, each with its rank and its end of a socket pair, and with the variables of a
// launcher. Like one, it ends the other once one has failed. Gives the status of that one, as a shell would.
int run_local_ranks(const std::function<int(int rank, int socket)>& body);

}  // namespace ranktape::cli
