// The rows of the overview: filtered, grouped and sorted.
#pragma once

#include "tui/snapshot.h"

namespace ranktape::tui {

// One rank, or several that are alike.
struct Entry {
  std::vector<const Row*> rows;
  uint64_t time_ns = 0;     // the longest
  double rate = 0;          // in all
  float waiting_share = 1;  // the least, lately
  size_t alike = 0;         // in the whole job
};

enum class Order : uint8_t { oddity, rank, host, state, call, time, awaited, rate, waiting };

struct Arrangement {
  std::string filter;
  Order order = Order::oddity;
  bool is_reversed = false;
  bool is_grouped = false;
  bool operator==(const Arrangement&) const = default;
};

// A list of ranks such as 0,4-7, or else text in the host, state or call, in any letter case.
class Pattern {
 public:
  explicit Pattern(std::string_view text);
  bool matches(const Row& row) const;

 private:
  std::string text_;
  std::vector<std::pair<int32_t, int32_t>> ranks_;
};

std::vector<Entry> arrange(const Snapshot& snapshot, const Arrangement& arrangement);

}  // namespace ranktape::tui
