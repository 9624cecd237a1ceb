// Catches a long option that was typed with one dash. The parser would take `-on-hang kill` for `-o n-hang`
// followed by the command `kill`, and `-hang-after` for a request for help.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace ranktape::cli {

// The option that `word` was meant to be, with its two dashes. `long_names` have none.
std::optional<std::string> option_meant_by(std::string_view word, std::span<const std::string> long_names);

}  // namespace ranktape::cli
