// Defects that a rank can see by itself, and the objects that it can fail to free.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ranktape::tape {

// Tapes hold these numbers. Each comment gives the two values, and after a semicolon the other call.
enum class Misuse : uint8_t {
  none,
  // Of epochs
  access_outside_epoch,
  no_lock,            // for a flush or an unlock
  no_epoch,           // for MPI_Win_complete or MPI_Win_wait to end
  epoch_still_open,   // ; that began it
  accesses_unfenced,  // ; the first of them
  // Of arguments
  unsuitable_reduction = 16,  // the reduction and the datatype
  aliased_buffers,            // the bytes that they share
  negative_color,             // the color
  uncommitted_datatype,
  null_buffer,     // the bytes
  request_in_use,  // ; that made the request, which must not be started, freed or cancelled now
  // Of the two datatypes of one call. The analyzer decides whether their signatures match.
  two_datatypes = 32,  // for the sending and the receiving side: the bytes, above them 16 bits of datatype
  // Of buffers
  buffers_overlap = 48,  // the bytes that they share, or zero if that is not known; that has the other
  buffer_changed,        // ; that is sending from it
  buffer_too_small,      // the bytes that the call may touch, and those that were allocated
  // A wait for a persistent request that is not started. That is allowed, but may explain a hang.
  idle_wait = 64,  // the peer and the tag; that made the request
};

enum class ObjectKind : uint8_t {
  datatype,
  group,
  reduction,
  request,
  communicator,
  window,
  file,
  persistent_request
};

// The local functions that make objects: name, number of arguments, ObjectKind, and the position of the old
// datatype. They are no recorded calls. A tape holds the position of a row, so add rows only at the end.
// clang-format off
#define RANKTAPE_MAKERS(X)                                                                              \
  X(MPI_Type_contiguous, 3, datatype, 1) X(MPI_Type_vector, 5, datatype, 3)                             \
  X(MPI_Type_create_hvector, 5, datatype, 3) X(MPI_Type_indexed, 5, datatype, 3)                        \
  X(MPI_Type_create_hindexed, 5, datatype, 3) X(MPI_Type_create_indexed_block, 5, datatype, 3)          \
  X(MPI_Type_create_hindexed_block, 5, datatype, 3) X(MPI_Type_create_subarray, 7, datatype, 5)         \
  X(MPI_Type_create_darray, 10, datatype, 8) X(MPI_Type_create_resized, 4, datatype, 0)                 \
  X(MPI_Type_dup, 2, datatype, 0) X(MPI_Type_create_struct, 5, datatype, 3)                             \
  X(MPI_Comm_group, 2, group, 0) X(MPI_Comm_remote_group, 2, group, 0) X(MPI_Win_get_group, 2, group, 0) \
  X(MPI_File_get_group, 2, group, 0) X(MPI_Group_incl, 4, group, 0) X(MPI_Group_excl, 4, group, 0)      \
  X(MPI_Group_range_incl, 4, group, 0) X(MPI_Group_range_excl, 4, group, 0)                             \
  X(MPI_Group_union, 3, group, 0) X(MPI_Group_intersection, 3, group, 0)                                \
  X(MPI_Group_difference, 3, group, 0) X(MPI_Op_create, 3, reduction, 0)                                \
  X(MPI_Grequest_start, 5, request, 0) X(MPI_File_iread, 5, request, 0)                                 \
  X(MPI_File_iwrite, 5, request, 0) X(MPI_File_iread_at, 6, request, 0)                                 \
  X(MPI_File_iwrite_at, 6, request, 0) X(MPI_File_iread_shared, 5, request, 0)                          \
  X(MPI_File_iwrite_shared, 5, request, 0)
// clang-format on

#define RANKTAPE_MAKER_ID(name, ...) name,
#define RANKTAPE_MAKER_NAME(name, ...) #name,
enum class Maker : uint8_t { none, RANKTAPE_MAKERS(RANKTAPE_MAKER_ID) };
inline constexpr auto kMakerNames =
    std::to_array<std::string_view>({"", RANKTAPE_MAKERS(RANKTAPE_MAKER_NAME)});

}  // namespace ranktape::tape
