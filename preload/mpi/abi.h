// The binary interfaces of MPI, learned at run time so that one build serves all.
#pragma once

#include <cstring>

#include "preload/hook/interpose.h"
#include "probe/core/next_function.h"
#include "probe/core/recorder.h"
#include "tape/format/tape.h"

namespace ranktape::preload {

// The libraries number their error classes alike only up to MPI_ERR_RANK.
struct ErrorClasses {
  int root, reduction, argument, truncation, other;
};

// All that differs between the interfaces. abi.cpp has the table.
struct MpiAbi {
  tape::Library library;  // that implements it
  size_t handle_bytes;
  Word handle_mask;
  int32_t any_source;
  int32_t any_tag;
  int32_t null_process;
  size_t status_bytes;
  size_t source_offset;  // the tag follows it
  Word status_ignore;
  Word in_place;
  Word world;
  Word self;
  Word null_comm;
  Word null_datatype;
  Word null_request;
  Word null_group;
  int thread_multiple;
  int lock_exclusive;
  int mode_nocheck;
  int mode_noprecede;
  int mode_nosucceed;
  int combiner_named;
  ErrorClasses errors;
  // MPI_OP_NULL, and the predefined operations as far from it, in the order of tape::Collective::reduction.
  // Zero where they are addresses.
  Word null_reduction;
  std::array<uint8_t, 15> reductions;

  // Such a handle has bits for its kind of object, and for how it is stored.
  bool has_integer_handles() const { return handle_bytes == sizeof(int32_t); }

  // Asking MPI about an invalid handle would raise an error that the program's own call may not. `null` is
  // that of the same kind of object. No predefined one needs to pass.
  bool looks_valid(Word handle, Word null) const {
    return has_integer_handles() ? (handle & 0x3c000000) == null && handle >> 30 != 0
                                 : handle >= tape::kPage && handle != null;
  }

  bool is_known() const { return handle_bytes != 0; }

  // A handle that is an int leaves the upper half of its register undefined.
  Word handle(Word argument) const { return argument & handle_mask; }

  Word handle_at(Word pointer, size_t index = 0) const {
    if (handle_bytes == 4) return reinterpret_cast<const uint32_t*>(pointer)[index];
    Word handle = 0;
    std::memcpy(&handle, reinterpret_cast<const Word*>(pointer) + index, sizeof handle);
    return handle;
  }
};

inline constexpr int32_t kMpiUndefined = -32766;
inline constexpr size_t kLargestStatus = 32;

extern MpiAbi abi;

// Tells the library by its symbols. Calls to one that is not known pass through undecoded.
void identify_library();

// Learns the handles and whether MPI tolerates faults, which needs MPI or a session to be initialized.
void learn_handles();

// Zero unless it is predefined, has no gaps, and bytes_of() has seen it.
uint64_t known_size(Word datatype);

// The size of `count` elements, or tape::kNoSize.
uint64_t bytes_of(int64_t count, Word datatype);

// The memory that `count` elements span, from `lead` bytes after their address.
struct Extent {
  int64_t lead;
  uint64_t bytes;
};
Extent extent_of(int64_t count, Word datatype);

uint8_t reduction_number(Word reduction);

template <typename... Arguments>
int call_mpi(void* function, Arguments... arguments) {
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

template <typename... Arguments>
int ask_mpi(void* function, Arguments... arguments) {
  const probe::KeepErrno keep_errno;
  return call_mpi(function, arguments...);
}

// Calls a local function of the library on the recorder's own behalf.
#define RANKTAPE_PMPI(name, ...) ::ranktape::preload::ask_mpi(RANKTAPE_SYMBOL("PMPI_" #name), __VA_ARGS__)

}  // namespace ranktape::preload
