// The paths of --own and RANKTAPE_OWN, which name the program's own code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ranktape::cli {

inline constexpr const char* kOwnVariable = "RANKTAPE_OWN";
inline constexpr const char* kOwnHelp = "Take the sources and libraries below PATH for the program's own";

// Those of `list`, which colons separate, and of the variable, made absolute. Throws UserError for one of
// `list` that does not exist, unless it is absolute and `may_be_elsewhere`.
std::vector<std::string> own_paths(std::string_view list, bool may_be_elsewhere);

}  // namespace ranktape::cli
