// What is looked into for a job's first failure, whatever its kind: how the ranks differ, what happened
// around them, and for a failure inside MPI or UCX, whether the program's calls were in order.
#pragma once

#include "diagnose/joins/contrasts.h"
#include "diagnose/joins/inner_stacks.h"
#include "diagnose/joins/requests.h"
#include "diagnose/joins/routes.h"
#include "diagnose/joins/system_calls.h"

namespace ranktape::diagnose {

// Why a failure inside a library need not be that library's fault.
enum class Objection : uint8_t {
  none,
  // The program's calls
  mismatch,  // the members of a communicator have differed in a collective
  unmapped_buffer,
  bad_address,     // the kernel has found that a buffer which it was to copy is not all there
  unknown_handle,  // a request or communicator that no recorded call made, or that has been freed
  threads,         // several are in MPI, which was not initialized for that
  left_pending,    // operations or messages, in a call that ends their communicator
  mistake,         // another finding warns of one
  unrecorded,      // too little is known of the calls
  // The failure
  in_arguments,  // it struck as the library first looked at the arguments
  in_buffer,     // it struck while data was copied, which may have been the program's
  may_be_slow,
  awaits_outside,  // a disk, the launcher, another job or an RDMA fabric takes part
  failed_system_call,
  containers,  // ranks of its host are in different ones
  reported,    // the library has reported an error, which may be its due answer
};

// What is rare in a call, and so less well tested in a library.
struct Oddities {
  const job::Rank* other_datatype = nullptr;  // a member whose datatype has another size in this collective
  uint8_t element_bytes = 0;
  uint8_t other_element_bytes = 0;
  uint64_t huge_bytes = 0;  // of an operation whose size does not fit an int
  size_t threads_inside = 0;
  bool has_null_peer = false;
  bool is_between_groups = false;  // on an intercommunicator
};

// Of a failure that struck inside the library.
struct Inside {
  const job::Rank* rank;
  const job::Operation* call;  // that its thread was in, or null
  std::vector<InnerStack> stacks;
  std::optional<stacks::Frame> component;  // a frame of the part of the library that is suspected
  const job::Rank* served_rank = nullptr;  // a peer for which the library may have been at work
  const job::Operation* served = nullptr;
  Objection objection = Objection::none;
  Oddities oddities;
  std::optional<Barrier> wall;
};

struct Inquiry {
  std::optional<Inside> inside;
  Comparison comparison;
  std::vector<SystemFailure> system_failures;  // on the way to the failure, and not routine
  std::optional<SharedAddress> shared_address;
  std::vector<const job::Rank*> failing;  // the first few
};

}  // namespace ranktape::diagnose
