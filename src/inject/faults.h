// Makes the faults that RANKTAPE_INJECT asks for, in a rank. probe/core/recorder.h has the rules for this
// code.
#pragma once

#include "inject/rule.h"
#include "inject/verdict.h"

namespace ranktape::inject {

// Without a rule, this is all that a call looks at.
extern bool is_armed;

void arm();

// `worker` is the one that the call is made on, if that is known.
Verdict consult(tape::Call call, Object object, uint64_t site, uint64_t worker);

// Call this before the call's entry is recorded.
inline Verdict before(tape::Call call, uint64_t site, uint64_t worker = 0) {
  return is_armed ? consult(call, object_of(call), site, worker) : Verdict::proceed;
}
inline Verdict before_segment(uint64_t site) {
  return is_armed ? consult(tape::Call::none, Object::segment, site, 0) : Verdict::proceed;
}

// `revoke` withdraws the latest region that was offered.
void offer_region(uint64_t handle, uint64_t owner, Revoker revoke);
// Whether the program's own withdrawal of a region has been done for it.
bool take_revoked(uint64_t handle);

bool is_starved(uint64_t worker);

}  // namespace ranktape::inject
