// The kinds of evidence by which candidates for a cause are ranked. The candidate whose clues weigh most
// wins, and on a tie, the one whose kind comes first in the table of kinds.h.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace ranktape::diagnose {

// Each value is the clue's weight.
struct Clue {
  // The recording shows the cause itself, and that the failure depends on it.
  static constexpr uint32_t kRecorded = 64;

  // Behind a failure
  static constexpr uint32_t kMistakeOnRecord = 16;  // a mistake was made that can have this effect
  static constexpr uint32_t kCircumstance = 4;      // the state at the failure fits the cause
  static constexpr uint32_t kCoincidence = 2;       // it fits, but often does so by chance

  // In a cycle of waits
  static constexpr uint32_t kChangedHabit =
      16;  // a rank gives another communicator than it used to, at that line
  static constexpr uint32_t kClosedCycle = 8;  // messages, epochs or mutexes close it, without any collective
  static constexpr uint32_t kNearMiss = 3;     // a message that nobody receives differs in one part only
  static constexpr uint32_t kPeerWentOn = 2;   // the peer is already in a collective that lacks this rank
  static constexpr uint32_t kOddGroup = 1;     // the ranks fall into a few groups, each in one collective
};

// Why the choice of culprits is only a guess.
enum class Doubt : uint8_t {
  none,
  circumstantial,
  tie,           // no side has a majority
  wildcard,      // a wait that any of several ranks could end, or a wildcard that took another's message
  longer_cycle,  // other ranks of the cycle could have caused it too
  crossed,       // the sides wait on different communicators, and either may be the wrong one
  unseen_write,  // a write that was never made leaves no record
  busy_peer,     // the peer may yet do its part
  order_of_deaths,
  inside_library,  // the rank that fails there may be serving another's operation
  unexplained,
};

}  // namespace ranktape::diagnose
