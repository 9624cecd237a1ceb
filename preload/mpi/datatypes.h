// The signature of each datatype, worked out from the calls that made it.
#pragma once

#include "preload/mpi/abi.h"

namespace ranktape::preload {

// For a datatype whose size MPI has just given. Only the first use of a datatype locks.
[[gnu::noinline]] tape::DatatypeId id_of_datatype(Word datatype);

// The same for a call that moves so many bytes of it. Where there are none, the handle need not be valid.
inline tape::DatatypeId id_of_datatype(Word datatype, uint64_t bytes) {
  return bytes != 0 && bytes != tape::kNoSize ? id_of_datatype(datatype) : 0;
}

inline const tape::Signature& signature_with(tape::DatatypeId id) {
  return probe::recorder.tape.signatures[id];
}

// Whether the program has made it, and has not committed it.
bool is_uncommitted(Word datatype);

// These follow the real function, but forget_datatype() comes first, since the handle may be given out again.
void note_datatype_of(Word made, Word old, bool is_duplicate);
void note_struct(Word made, std::span<const int32_t> lengths, Word types);
void note_commit(Word datatype);
void forget_datatype(Word datatype);

}  // namespace ranktape::preload
