// A site is the return address of a call. Its upper bits may name the calls that led there, its *path*.
//
// A rank keeps its paths as a tree, in a table of sites: the entry that a site names is the call of its
// function, and names its own caller in turn.
#pragma once

#include <cstdint>

namespace ranktape::tape {

inline constexpr unsigned kAddressBits = 48;

constexpr uint64_t address_of(uint64_t site) { return site & ((uint64_t{1} << kAddressBits) - 1); }
// The index of its caller in the table, which is above that of the caller's own. Zero if none was recorded.
constexpr uint64_t caller_of(uint64_t site) { return site >> kAddressBits; }
constexpr uint64_t site_below(uint64_t caller, uint64_t address) { return caller << kAddressBits | address; }

}  // namespace ranktape::tape
