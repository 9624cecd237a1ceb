#include "preload/mpi/abi.h"

#include <algorithm>
#include <cstdlib>

#include "base/parse.h"
#include "probe/core/recorder.h"

namespace ranktape::preload {
namespace {

// clang-format off
constexpr MpiAbi kOpenMpi{
    .library = tape::Library::open_mpi, .handle_bytes = 8, .handle_mask = UINT64_MAX,
    .any_source = -1, .any_tag = -1, .null_process = -2,
    .status_bytes = 24, .source_offset = 0, .status_ignore = 0, .in_place = 1,
    .thread_multiple = 3, .lock_exclusive = 1, .mode_nocheck = 1, .mode_noprecede = 2, .mode_nosucceed = 16,
    .combiner_named = 0,
    .errors = {8, 10, 13, 15, 16}};
constexpr MpiAbi kMpich{
    .library = tape::Library::mpich, .handle_bytes = 4, .handle_mask = UINT32_MAX,
    .any_source = -2, .any_tag = -1, .null_process = -1,
    .status_bytes = 20, .source_offset = 8, .status_ignore = 1, .in_place = ~Word{0},
    .world = 0x44000000, .self = 0x44000001, .null_comm = 0x04000000,
    .null_datatype = 0x0c000000, .null_request = 0x2c000000, .null_group = 0x08000000,
    .thread_multiple = 3, .lock_exclusive = 234, .mode_nocheck = 1024, .mode_noprecede = 8192,
    .mode_nosucceed = 16384, .combiner_named = 1,
    .errors = {7, 9, 12, 14, 15},
    .null_reduction = 0x58000000, .reductions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 11, 13, 14}};
// Of MPI 5
constexpr MpiAbi kStandard{
    .library = tape::Library::other, .handle_bytes = 8, .handle_mask = UINT64_MAX,
    .any_source = -1, .any_tag = -2, .null_process = -3,
    .status_bytes = 32, .source_offset = 0, .status_ignore = 0, .in_place = 1,
    .world = 0x101, .self = 0x102, .null_comm = 0x100,
    .null_datatype = 0x200, .null_request = 0x180, .null_group = 0x108,
    .thread_multiple = 4096, .lock_exclusive = 301, .mode_nocheck = 1024, .mode_noprecede = 2048,
    .mode_nosucceed = 16384, .combiner_named = 101,
    .errors = {8, 10, 13, 15, 16},
    .null_reduction = 0x20, .reductions = {0, 3, 2, 1, 4, 16, 8, 17, 9, 18, 10, 25, 24, 28, 29}};
// clang-format on

// A C program has its own copies of Open MPI's predefined objects, so the objects in libmpi itself are
// unused. Converting a Fortran handle gives the right one.
Word from_fortran(void* function, int index) {
  return function != nullptr ? reinterpret_cast<Word (*)(int)>(function)(index) : 0;
}

bool has_standard_abi() {
  int major = -1;
  int minor = -1;
  return RANKTAPE_PMPI(Abi_get_version, &major, &minor) == 0 && major > 0;
}

bool is_fault_tolerant() {
  if (abi.library == tape::Library::mpich) return is_switched_on(getenv("MPIR_CVAR_ENABLE_FT"));
  // The first definition, because a program that uses the variable has its own copy.
  const auto* is_enabled = static_cast<const bool*>(probe::first_definition("ompi_ftmpi_enabled"));
  return is_enabled != nullptr && *is_enabled;
}

}  // namespace

constinit MpiAbi abi{};

void identify_library() {
  if (abi.library != tape::Library::none) return;
  MpiAbi found{tape::Library::unknown};
  const bool is_open_mpi = RANKTAPE_SYMBOL("ompi_mpi_comm_world") != nullptr;
  if (has_standard_abi()) {
    found = kStandard;
    if (is_open_mpi) found.library = tape::Library::open_mpi;
    if (RANKTAPE_SYMBOL("MPII_Comm_set_attr") != nullptr) found.library = tape::Library::mpich;
    probe::recorder.tape.process->has_standard_abi = 1;
  } else if (is_open_mpi) {
    found = kOpenMpi;
  } else if (RANKTAPE_SYMBOL("MPIR_Dup_fn") != nullptr) {
    found = kMpich;
  }
  abi = found;
  probe::recorder.tape.process->library = abi.library;
  std::array<char, 8192> version{};
  int length = 0;
  RANKTAPE_PMPI(Get_library_version, version.data(), &length);
  const std::string_view text = version.data();
  probe::recorder.tape.process->library_version = probe::add_text(text.substr(0, text.find_first_of(",\n")));
}

void learn_handles() {
  if (is_fault_tolerant()) probe::note_loss(tape::Loss::fault_tolerance);
  if (abi.null_reduction != 0) return;
  void* comm = RANKTAPE_SYMBOL("PMPI_Comm_f2c");
  abi.world = from_fortran(comm, 0);
  abi.self = from_fortran(comm, 1);
  abi.null_comm = from_fortran(comm, 2);
  abi.null_datatype = from_fortran(RANKTAPE_SYMBOL("PMPI_Type_f2c"), 0);
  abi.null_request = from_fortran(RANKTAPE_SYMBOL("PMPI_Request_f2c"), 0);
  abi.null_group = from_fortran(RANKTAPE_SYMBOL("PMPI_Group_f2c"), 0);
}

// Predefined datatypes are never freed, so their sizes can be kept. A slot holds the handle, shifted left,
// and the size in its lowest byte.
inline uint64_t& slot_of(Word datatype) {
  static constinit std::array<uint64_t, 256> slots{};
  return slots[(datatype * 0x9e3779b97f4a7c15) >> 56];
}

uint64_t known_size(Word datatype) {
  if (abi.has_integer_handles()) return (datatype & 0xfc000000) == 0x4c000000 ? (datatype >> 8) & 0xff : 0;
  const uint64_t slot = tape::load(slot_of(datatype));
  return slot >> 8 == datatype ? slot & 0xff : 0;
}

void remember_size(Word datatype, int64_t size) {
  std::array<int, 4> envelope{0, 0, 0, -1};
  int64_t lead = 0;
  int64_t extent = 0;
  if (abi.has_integer_handles() || size > 0xff || tape::load(slot_of(datatype)) != 0) return;
  RANKTAPE_PMPI(Type_get_envelope, datatype, envelope.data(), &envelope[1], &envelope[2], &envelope[3]);
  if (envelope[3] == abi.combiner_named && RANKTAPE_PMPI(Type_get_extent_x, datatype, &lead, &extent) == 0 &&
      extent == size)
    tape::store(slot_of(datatype), datatype << 8 | static_cast<uint64_t>(size));
}

// Asking MPI about an invalid datatype would raise the error in the wrong call, so such handles are
// recognized by their bits.
[[gnu::noinline, gnu::cold]] uint64_t ask_bytes(int64_t count, Word datatype) {
  if (count <= 0) return count == 0 ? 0 : tape::kNoSize;
  datatype = abi.handle(datatype);
  constexpr Word kMostPredefined = 0x100;
  const bool is_small_constant = datatype - abi.null_datatype - 1 < kMostPredefined - 1;
  if (!abi.looks_valid(datatype, abi.null_datatype) && (abi.has_integer_handles() || !is_small_constant))
    return tape::kNoSize;
  if (abi.has_integer_handles() && datatype >> 30 == 1)
    return static_cast<uint64_t>(count) * ((datatype >> 8) & 0xff);
  int64_t size = -1;
  RANKTAPE_PMPI(Type_size_x, datatype, &size);
  if (size > 0) remember_size(datatype, size);
  return size >= 0 ? static_cast<uint64_t>(count) * static_cast<uint64_t>(size) : tape::kNoSize;
}

uint64_t bytes_of(int64_t count, Word datatype) {
  const uint64_t size = known_size(datatype);
  return size != 0 && count >= 0 ? static_cast<uint64_t>(count) * size : ask_bytes(count, datatype);
}

[[gnu::noinline]] Extent ask_extent(int64_t count, Word datatype) {
  const uint64_t bytes = bytes_of(count, datatype);
  datatype = abi.handle(datatype);
  const bool is_built_in = known_size(datatype) != 0;
  if (bytes == 0 || bytes == tape::kNoSize || is_built_in) return {0, bytes};
  int64_t lead = 0;
  int64_t span = 0;
  int64_t ignored = 0;
  int64_t step = 0;
  RANKTAPE_PMPI(Type_get_true_extent_x, datatype, &lead, &span);
  if (count > 1) RANKTAPE_PMPI(Type_get_extent_x, datatype, &ignored, &step);
  const int64_t further = (count - 1) * step;
  return {lead + std::min<int64_t>(further, 0), static_cast<uint64_t>(span + std::abs(further))};
}

Extent extent_of(int64_t count, Word datatype) {
  const uint64_t size = known_size(datatype);
  return size != 0 && count >= 0 ? Extent{0, static_cast<uint64_t>(count) * size}
                                 : ask_extent(count, datatype);
}

uint8_t reduction_number(Word reduction) {
  const Word distance = abi.handle(reduction) - abi.null_reduction;
  const auto number = static_cast<size_t>(
      abi.null_reduction == 0 ? RANKTAPE_PMPI(Op_c2f, reduction)
                              : std::ranges::find(abi.reductions, distance) - abi.reductions.begin());
  return number < abi.reductions.size() ? static_cast<uint8_t>(number) : tape::kUserOp;
}

}  // namespace ranktape::preload
