// What a rule finds: the facts of one kind of finding, and the verdict on them. It holds no sentence.
#pragma once

#include "diagnose/inquiry.h"
#include "diagnose/kinds.h"

namespace ranktape::diagnose {

#define RANKTAPE_KIND_TYPE(Type, name) , Type  // NOLINT(bugprone-macro-parentheses)
#define RANKTAPE_KIND_NAME(Type, name) , name
// Both are in the order of the table.
using Facts = std::variant<std::monostate RANKTAPE_KINDS(RANKTAPE_KIND_TYPE)>;
inline constexpr auto kKindNames = std::to_array<std::string_view>({"" RANKTAPE_KINDS(RANKTAPE_KIND_NAME)});

// Calls `visit` with a null pointer to the facts of each kind, in the order of the table.
template <typename Visit>
void for_each_kind(Visit visit) {
#define RANKTAPE_KIND_VISIT(Type, name) \
  visit(static_cast<Type*>(nullptr));  // NOLINT(bugprone-macro-parentheses)
  RANKTAPE_KINDS(RANKTAPE_KIND_VISIT)
}

// The call at which something happened. Findings of one kind at one line are merged.
struct Spot {
  const job::Rank* rank = nullptr;
  job::Site site = 0;
  int32_t tid = 0;  // of a thread that is still in that call

  static Spot of(const WaitEdge& edge) {
    return {&edge.rank(), edge.wait->thread->call.site, edge.wait->thread->tid};
  }
};

// A failure or log line of a transport, on the way to the failure of the job.
struct Complaint {
  const job::Rank* rank;
  const job::Incident* incident;
};

struct Explanation {
  // A rule gives these.
  Facts facts;
  Ranks culprits;
  Doubt doubt = Doubt::circumstantial;
  job::Blame blame = job::Blame::unknown;
  uint32_t clues = 0;
  bool is_proven = false;
  job::Outcome outcome = job::Outcome::hang;  // what it makes of the job; `healthy` for a warning
  Spot spot;
  uint64_t times = 0;  // how often a misuse of MPI has occurred there. Zero for any other finding

  // The diagnosis adds these.
  Ranks victims;
  std::shared_ptr<const Explanation> symptom;  // how it showed, if that is another finding
  std::shared_ptr<const Inquiry> inquiry;      // only of a world's first error
  std::vector<Complaint> complaints;
  std::vector<Explanation> related;  // of the same kind, and with a culprit in common
  Ranks alike;                       // to which the same happened, at the same line
  Ranks crashed_after;               // inside the library

  size_t row() const { return facts.index(); }
  std::string_view kind() const { return kKindNames[row()]; }
  bool is_error() const { return outcome != job::Outcome::healthy; }
  template <typename... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(facts) || ...);
  }

  // For a cause behind a failure: the recording shows it, or else only circumstances point to it.
  Explanation& rests_on_record(bool is_recorded) {
    is_proven = is_recorded;
    clues = is_recorded ? Clue::kRecorded : Clue::kCircumstance;
    doubt = is_recorded ? Doubt::none : Doubt::circumstantial;
    return *this;
  }
};

// Something that was done wrong, whether or not anything came of it.
struct Mistake {
  // What can come of it.
  enum class Harm : uint8_t {
    none,         // it is always a warning, as a leak would be
    refusal,      // the library may reject the call, or never return from it
    bad_read,     // the origin may hang, or fail in the library soon after. The target may crash there.
    bad_write,    // the same, and whoever owns the memory may crash anywhere
    wrong_value,  // the origin goes on with garbage, so any failure of it soon after is its effect
  };

  Explanation explanation;  // its outcome is set by the diagnosis
  const job::Rank* origin;
  job::Time time = 0;
  job::Site site = 0;
  Harm harm = Harm::none;
  const job::Rank* target = nullptr;  // and the addresses that were reached there
  uint64_t low = 0;
  uint64_t high = 0;
};

struct TransportFailure {
  Explanation explanation;
  job::Time time;
  bool is_programs;  // the program saw it, so no library can have got over it
};

}  // namespace ranktape::diagnose
