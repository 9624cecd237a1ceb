#include "tui/rank_table.h"

#include <algorithm>
#include <cstring>

#include "base/parse.h"
#include "base/rank_lists.h"

namespace ranktape::tui {
namespace {

bool comes_before(const Entry& a, const Entry& b, Order order) {
  const Row& first = *a.rows[0];
  const Row& second = *b.rows[0];
  const auto awaited = [](const Row& row) { return row.awaited.empty() ? INT32_MAX : row.awaited.front(); };
  switch (order) {
    case Order::oddity:
      return std::tuple(!first.is_culprit, a.alike, first.likeness) <
             std::tuple(!second.is_culprit, b.alike, second.likeness);
    case Order::host: return strverscmp(first.rank->host->name.c_str(), second.rank->host->name.c_str()) < 0;
    case Order::state: return first.state < second.state;
    case Order::call: return first.call < second.call;
    case Order::time: return a.time_ns > b.time_ns;
    case Order::awaited: return awaited(first) < awaited(second);
    case Order::rate: return a.rate > b.rate;
    case Order::waiting: return a.waiting_share < b.waiting_share;
    default: return first.id() < second.id();
  }
}

}  // namespace

Pattern::Pattern(std::string_view text)
    : text_(trimmed(text)), ranks_(parse_rank_list(text).value_or(decltype(ranks_){})) {}

bool Pattern::matches(const Row& row) const {
  if (!ranks_.empty())
    return std::any_of(ranks_.begin(), ranks_.end(), [&](const auto& range) {
      return row.rank->rank >= range.first && row.rank->rank <= range.second;
    });
  return text_.empty() || strcasestr(row.call.c_str(), text_.c_str()) != nullptr ||
         strcasestr(row.rank->host->name.c_str(), text_.c_str()) != nullptr ||
         strcasestr(std::string(row.state).c_str(), text_.c_str()) != nullptr;
}

std::vector<Entry> arrange(const Snapshot& snapshot, const Arrangement& arrangement) {
  const Pattern pattern(arrangement.filter);
  std::vector<size_t> alike(snapshot.rows.size());
  for (const Row& row : snapshot.rows) alike[row.likeness]++;
  std::vector<size_t> entry_of(snapshot.rows.size(), SIZE_MAX);
  std::vector<Entry> entries;
  for (const Row& row : snapshot.rows) {
    if (!pattern.matches(row)) continue;
    size_t& index = entry_of[row.likeness];
    if (index == SIZE_MAX || !arrangement.is_grouped) {
      index = entries.size();
      entries.push_back({.alike = alike[row.likeness]});
    }
    Entry& entry = entries[index];
    entry.rows.push_back(&row);
    entry.time_ns = std::max(entry.time_ns, row.time_ns);
    entry.rate += row.rate;
    entry.waiting_share = std::min(entry.waiting_share, row.rank->timing.recent_share);
  }
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const Entry& a, const Entry& b) { return comes_before(a, b, arrangement.order); });
  if (arrangement.is_reversed) std::reverse(entries.begin(), entries.end());
  return entries;
}

}  // namespace ranktape::tui
