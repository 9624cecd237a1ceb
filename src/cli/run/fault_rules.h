// Fault rules are checked before the job starts.
#pragma once

#include <string>
#include <vector>

namespace ranktape::cli {

// Throws UserError, with the nearest valid name where one is wrong.
std::vector<std::string> checked_rules(std::string_view list);

}  // namespace ranktape::cli
