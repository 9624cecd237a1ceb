#include "base/rank_lists.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/parse.h"

namespace ranktape {

std::string rank_list(std::span<const int32_t> ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] - int64_t{1} == ranks[last]) last++;
    runs.push_back(first == last
                       ? std::to_string(ranks[first])
                       : fmt::format("{}{}{}", ranks[first], last == first + 1 ? ',' : '-', ranks[last]));
  }
  return fmt::to_string(fmt::join(runs, ","));
}

std::optional<int32_t> parse_number(std::string_view text) {
  text = trimmed(text);
  int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0 ? std::optional(number)
                                                                                 : std::nullopt;
}

std::optional<std::vector<std::pair<int32_t, int32_t>>> parse_rank_list(std::string_view text) {
  std::vector<std::pair<int32_t, int32_t>> ranges;
  for (size_t begin = 0; begin <= text.size();) {
    const std::string_view item = text.substr(begin, text.find(',', begin) - begin);
    const size_t dash = item.find('-');
    const std::optional<int32_t> first = parse_number(item.substr(0, dash));
    const std::optional<int32_t> last =
        dash == std::string_view::npos ? first : parse_number(item.substr(dash + 1));
    if (!first || !last || *last < *first) return std::nullopt;
    ranges.emplace_back(*first, *last);
    begin += item.size() + 1;
  }
  return ranges;
}

std::string ranks_text(std::vector<int32_t> ranks) {
  constexpr size_t kLongestList = 80;
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string list = rank_list(ranks);
  if (list.size() > kLongestList)
    list = fmt::format("{},... ({} in all)", list.substr(0, list.rfind(',', kLongestList)), ranks.size());
  return ranks.empty() ? "no rank" : (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

}  // namespace ranktape
