#include "diagnose/joins/signatures.h"

#include "tape/terms/messages.h"

namespace ranktape::diagnose {

std::optional<TypeClash> clash_of(const tape::Signature& sent, const tape::Signature& received,
                                  uint64_t bytes) {
  if (sent.hash == received.hash || sent.is_untyped() || received.is_untyped() || bytes == tape::kNoSize)
    return std::nullopt;
  auto ours = sent.runs;
  auto theirs = received.runs;
  uint64_t element = 0;
  uint64_t offset = 0;
  for (size_t i = 0, j = 0;
       i < ours.size() && j < theirs.size() && ours[i].count != 0 && theirs[j].count != 0;) {
    if (offset >= bytes) return std::nullopt;
    if (ours[i].form != theirs[j].form) return TypeClash{element, ours[i], theirs[j]};
    const uint32_t common = std::min(ours[i].count, theirs[j].count);
    element += common;
    offset += uint64_t{common} * ours[i].bytes;
    if ((ours[i].count -= common) == 0) i++;
    if ((theirs[j].count -= common) == 0) j++;
  }
  // Two periodic sequences that agree for the length of both periods agree for ever. So do two that agree
  // for a multiple of both.
  const auto is_whole = [&](uint64_t period) { return period != 0 && bytes % period == 0; };
  const bool is_long_enough = bytes >= sent.period_bytes + received.period_bytes ||
                              (bytes != 0 && is_whole(sent.period_bytes) && is_whole(received.period_bytes));
  return is_long_enough ? std::optional(TypeClash{element}) : std::nullopt;
}

}  // namespace ranktape::diagnose
