// Communicators, windows and files: one identity on all members, found without a message.
//
// An object that all members of its parent make together is the parent's n-th child. Any other is the n-th
// that this process has made with the same members. The members are hashed in as well, to tell the parts
// of a split apart.
#include <cstdlib>
#include <numeric>
#include <utility>

#include "preload/mpi/call.h"
#include "preload/mpi/sessions.h"
#include "probe/tables/transport.h"
#include "tape/format/variables.h"

namespace ranktape::preload {
namespace {

using tape::Comm;
using tape::CommKind;

// Stands in for the handle of the communicator that MPI_Comm_create_group is still making.
Word placeholder(const MpiCall& call) { return word(&call.thread); }

// The two sides of such a call name different parents, so only the members can identify what it makes.
bool joins_groups(tape::Call call) {
  return call == tape::Call::MPI_Intercomm_create || call == tape::Call::MPI_Comm_accept ||
         call == tape::Call::MPI_Comm_connect || call == tape::Call::MPI_Intercomm_create_from_groups;
}

template <typename Query>
probe::Members members_by(Query query) {
  Word group = 0;
  if (query(&group) != 0) return {{}, 0, true};
  const probe::Members members = members_of_group(group);
  RANKTAPE_PMPI(Group_free, &group);
  return members;
}

// Fills in the members, and gives a hash of them that is equal on both sides of an intercommunicator.
uint64_t describe_members(Word handle, Comm& comm) {
  const probe::Members local =
      members_by([&](Word* group) { return RANKTAPE_PMPI(Comm_group, handle, group); });
  probe::Members remote{};
  if (int is_inter = 0; RANKTAPE_PMPI(Comm_test_inter, handle, &is_inter) == 0 && is_inter != 0)
    remote = members_by([&](Word* group) { return RANKTAPE_PMPI(Comm_remote_group, handle, group); });
  comm.members = local.group;
  comm.remote = remote.group;
  if (local.foreign || remote.foreign) comm.flags |= Comm::kForeign;
  if (local.group.range_count == 0 || (remote.group.size != 0 && remote.group.range_count == 0))
    distrust(&comm);
  return local.hash + remote.hash;
}

void identify_by_count(Comm& comm, uint64_t key) {
  const uint64_t count = probe::count_creation(key);
  if (count == 0) comm.flags |= Comm::kNameless;
  comm.id = mix(key, count);
}

Comm child_of(const MpiCall& call, CommKind kind) {
  Comm child{.created = probe::now(), .site = call.operation.site, .call = call.operation.call, .kind = kind};
  if (call.comm == nullptr) {
    child.flags = call.has('c') ? Comm::kNameless : 0;
    return child;
  }
  child.parent = call.comm->id;
  child.members = call.comm->members;
  child.remote = call.comm->remote;
  child.flags = call.comm->flags & (Comm::kForeign | Comm::kNameless);
  if (call.is_altered) distrust(&child);
  return child;
}

uint64_t next_child_id(const MpiCall& call) {
  return call.comm != nullptr ? mix(call.comm->id, ++call.comm->children) : probe::now();
}

void add_communicator(MpiCall& call) {
  const Word handle = abi.handle_at(call['C']);
  if (call.role == tape::Role::create_group) return probe::give_handle(placeholder(call), handle);
  Comm comm = child_of(call, CommKind::communicator);
  comm.id = next_child_id(call);
  if (handle == abi.null_comm) return;
  // The handle from MPI_Comm_idup is not usable yet, and a duplicate has its parent's members anyway.
  const bool is_duplicate = call.has('r') || call.operation.call == tape::Call::MPI_Comm_dup;
  if (!is_duplicate) comm.id = mix(comm.id, describe_members(handle, comm));
  probe::add_comm(handle, comm);
}

// If two threads join groups at once, each member may see them finish in another order. From then on this
// process cannot be sure to count such communicators as the others do.
bool has_joined_in_parallel(const tape::Thread& own) {
  static constinit bool ever = false;
  for (const tape::Thread& thread : probe::recorder.tape.threads)
    if (&thread != &own && tape::load(thread.inside) != 0 && joins_groups(probe::current_call(thread).call))
      tape::store(ever, true);
  return tape::load(ever);
}

void add_intercommunicator(const MpiCall& call) {
  const Word handle = abi.handle_at(call[call.has('X') ? 'X' : 'C']);
  if (handle == abi.null_comm) return;
  Comm comm = child_of(call, CommKind::communicator);
  identify_by_count(comm, describe_members(handle, comm));
  if (has_joined_in_parallel(call.thread)) comm.flags |= Comm::kNameless;
  probe::add_comm(handle, comm);
}

void add_window(const MpiCall& call) {
  Comm window = child_of(call, CommKind::window);
  window.id = next_child_id(call);
  if (call.has('Z')) {
    window.base = call.has('A') ? *reinterpret_cast<const Word*>(call['A']) : call['b'];
    window.bytes = call['Z'];
    window.unit = call.integer('U');
  }
  probe::add_comm(abi.handle_at(call['W']), window);
}

void add_file(const MpiCall& call) {
  Comm file = child_of(call, CommKind::file);
  file.id = next_child_id(call);
  const std::string_view path = reinterpret_cast<const char*>(call['z']);
  probe::copy_text(file.name, path.substr(path.rfind('/') + 1));
  probe::add_comm(*reinterpret_cast<const Word*>(call['H']), file);
}

// The memory of a dynamic window is listed like registered memory.
void note_region(const MpiCall& call) {
  const uint64_t handle = mix(call.comm->id, call['b']) | 1;
  if (!call.has('Z')) {
    probe::end_mkey(handle, call.operation.site);
    return;
  }
  probe::add_object(
      probe::transport.mkeys, handle,
      {probe::begin_life(0, tape::Layer::mpi), handle, call['b'], call['Z'], 0, 0, call.comm->id});
}

// Adds a communicator that was made by a call that is not recorded, such as MPI_Comm_get_parent.
[[gnu::noinline]] Comm* adopt(Word handle) {
  const probe::KeepErrno keep_errno;
  if (!abi.looks_valid(handle, abi.null_comm) || !probe::has_room_for_comm()) return nullptr;
  Comm comm{.created = probe::now(), .flags = Comm::kNameless};
  comm.id = mix(describe_members(handle, comm), handle);
  return probe::add_comm(handle, comm);
}

void add_predefined(Word handle, uint64_t id, std::string_view name, int32_t first, int32_t size) {
  Comm comm{.id = id, .created = probe::now(), .members = probe::add_run(first, size)};
  probe::copy_text(comm.name, name);
  probe::add_comm(handle, comm);
}

}  // namespace

void start_world() {
  tape::Process& process = *probe::recorder.tape.process;
  if (!has_world_model()) {
    Word world = world_group();
    RANKTAPE_PMPI(Group_rank, world, &process.mpi_rank);
    RANKTAPE_PMPI(Group_size, world, &process.mpi_size);
    RANKTAPE_PMPI(Group_free, &world);
    return;
  }
  if (probe::comm_with_id(tape::kWorldComm) != nullptr) return;
  RANKTAPE_PMPI(Comm_rank, abi.world, &process.mpi_rank);
  RANKTAPE_PMPI(Comm_size, abi.world, &process.mpi_size);
  add_predefined(abi.world, tape::kWorldComm, "MPI_COMM_WORLD", 0, process.mpi_size);
  add_predefined(abi.self, tape::kSelfComm, "MPI_COMM_SELF", process.mpi_rank, 1);
}

[[gnu::noinline]] probe::Members members_of_group(Word group) {
  int size = 0;
  if (!abi.looks_valid(group, abi.null_group) || RANKTAPE_PMPI(Group_size, group, &size) != 0 || size == 0)
    return {};
  const auto count = static_cast<size_t>(size);
  auto* positions = static_cast<int32_t*>(malloc(2 * count * sizeof(int32_t)));
  Word world = positions != nullptr ? world_group() : 0;
  if (world == 0) return free(positions), probe::Members{{0, 0, static_cast<uint32_t>(size)}, 0, false};
  const std::span<int32_t> ranks(positions + count, count);
  std::iota(positions, positions + count, 0);
  RANKTAPE_PMPI(Group_translate_ranks, group, size, positions, world, ranks.data());
  RANKTAPE_PMPI(Group_free, &world);
  for (size_t i = 0; i < count; i++)
    if (ranks[i] == kMpiUndefined) ranks[i] = tape::far_peer(positions[i]);
  const probe::Members members = probe::add_group(ranks);
  free(positions);
  return members;
}

Comm* comm_argument(MpiCall& call) {
  if (call.has('c')) {
    const Word handle = abi.handle(call['c']);
    Comm* comm = probe::find_comm(CommKind::communicator, handle);
    return comm != nullptr ? comm : adopt(handle);
  }
  if (call.has('w')) return probe::find_comm(CommKind::window, abi.handle(call['w']));
  if (call.has('f')) return probe::find_comm(CommKind::file, call['f']);
  for (const auto& [letter, kind] : {std::pair('x', CommKind::communicator), std::pair('y', CommKind::window),
                                     std::pair('v', CommKind::file)}) {
    if (!call.has(letter) || call[letter] == 0) continue;
    const Word handle =
        kind == CommKind::file ? *reinterpret_cast<const Word*>(call[letter]) : abi.handle_at(call[letter]);
    // A predefined communicator outlives the attempt to free it.
    const bool is_predefined = kind == CommKind::communicator && (handle == abi.world || handle == abi.self);
    return is_predefined ? nullptr : probe::free_comm(kind, handle);
  }
  return nullptr;
}

// Only the members of the new communicator call this, so it is the first collective of that communicator.
void before_create_group(MpiCall& call) {
  Comm comm = child_of(call, CommKind::communicator);
  const probe::Members members = members_of_group(abi.handle(call['u']));
  comm.members = members.group;
  const uint64_t tag = call.has('g')    ? static_cast<uint32_t>(call.integer('g'))
                       : call['z'] != 0 ? hash_text(reinterpret_cast<const char*>(call['z']))
                                        : 0;
  identify_by_count(comm, mix(mix(comm.parent, members.hash), tag));
  call.comm = members.group.size != 0 ? probe::add_comm(placeholder(call), comm) : nullptr;
  call.operation.comm = call.comm != nullptr ? comm.id : 0;
}

void after_objects(MpiCall& call) {
  if (joins_groups(call.operation.call)) {
    add_intercommunicator(call);
  } else if (call.has('C')) {
    add_communicator(call);
  }
  if (call.has('W')) add_window(call);
  if (call.has('H')) add_file(call);
  if (call.comm == nullptr) return;
  if (call.operation.call == tape::Call::MPI_Win_attach || call.operation.call == tape::Call::MPI_Win_detach)
    note_region(call);
  if (call.role == tape::Role::set_name)
    probe::copy_text(call.comm->name, reinterpret_cast<const char*>(call['z']));
  if (call.role == tape::Role::set_attribute) note_attribute(abi.handle(call['c']));
}

}  // namespace ranktape::preload
