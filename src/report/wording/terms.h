// The product's words for times, places, operations and the objects below MPI. Findings and views share them.
#pragma once

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "job/model/peers.h"
#include "job/model/places.h"

namespace ranktape::report {

std::string_view call_name(tape::Call call);
// "12.402 s", from the start of the job.
std::string moment_text(const job::Job& job, job::Time time, bool is_estimate = false);
// The short name of its function, or else "mca_btl_tcp.so+0x78a7".
std::string function_text(const stacks::Frame& frame);
// " (app.c:71)", or nothing. After a call that a library has made, " (in H5Fclose, app.c:71)".
std::string at_text(const std::optional<job::Place>& place);
// The same without the library's function.
std::string line_text(const job::Place& place);
// "H5Fclose (app.c:71)"
std::string callee_text(const job::Place& place);
// A call as the program made it: "MPI_Recv (app.c:12)", or "H5Fclose (app.c:71)" if a library made it.
std::string call_text(tape::Call call, const std::optional<job::Place>& place);

// The user's name for a communicator, window or file, or else where it was made.
std::string comm_text(const job::Job& job, const job::Rank& rank, job::CommId id);
// "MPI_SUM"
std::string reduction_name(uint8_t reduction);
// "MPI_INT", or "{MPI_INT, 2 MPI_DOUBLE}"
std::string signature_text(const tape::Signature& signature);
// "partition 3 of 0 to 3 not ready"
std::string unready_text(const job::Partitions& partitions);
// "to rank 1, tag 7, 64 KiB, on MPI_COMM_WORLD"
std::string envelope_text(const job::Job& job, const job::Rank& rank, const job::Operation& operation);

// "is 64 bytes into rank 1's segment ucx_shm_posix_1f", "is a null pointer", or nothing.
std::string whereabouts_text(const job::Job& job, const job::Peers& peers, const job::Rank& rank,
                             uint64_t address);
// "rank 1", "its own" or "a peer", as seen from `rank`.
std::string owner_text(const job::Rank& rank, const job::Rank* owner);
// "endpoint 0 -> 1 (posix/memory)"
std::string endpoint_text(const job::Peers& peers, const job::Rank& rank, const job::Endpoint& endpoint);
// "ucx_shm_posix_1f of rank 1, 8447 bytes at 0x7f00"
std::string segment_text(const job::Peers& peers, const job::Rank& rank, const job::Segment& segment);
// "region 0x1000-0x3000 (8192 bytes)"
std::string region_text(const job::Region& region);
// "remote key of rank 1"
std::string key_text(const job::Peers& peers, const job::RemoteKey& key);
// "UCS_ERR_UNREACHABLE"
std::string status_text(job::UcxStatus status);

}  // namespace ranktape::report
