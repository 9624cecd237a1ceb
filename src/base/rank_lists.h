// Lists of ranks, as users read and type them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ranktape {

// "0-3,7". `ranks` must be ascending.
std::string rank_list(std::span<const int32_t> ranks);
// Accepts only a number that is not negative.
std::optional<int32_t> parse_number(std::string_view text);
// Parses "0,4-7" into ranges that include both their ends.
std::optional<std::vector<std::pair<int32_t, int32_t>>> parse_rank_list(std::string_view text);
// "rank 3" or "ranks 0-3,7", cut short where the list is long.
std::string ranks_text(std::vector<int32_t> ranks);

}  // namespace ranktape
