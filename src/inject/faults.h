// Makes the faults that RANKTAPE_INJECT asks for, in a rank. probe/core/recorder.h has the rules for this
// code.
#pragma once

#include "inject/rule.h"
#include "inject/verdict.h"

namespace ranktape::inject {

// Whether there is any rule. If not, testing this is all that injection costs a call.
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

bool may_revoke();
// Makes a region known to the `revoke` action, which deregisters the one that was offered last.
void offer_region(uint64_t handle, uint64_t owner, Revoker revoke);
// Forgets a region that the program is deregistering. Returns true if a rule has deregistered it already.
bool take_revoked(uint64_t handle);

bool is_starved(uint64_t worker);

}  // namespace ranktape::inject
