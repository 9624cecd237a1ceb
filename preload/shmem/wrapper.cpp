// What a call of OpenSHMEM records: its PE, its symmetric addresses, its lock, its active set or its team.
#include "preload/shmem/wrapper.h"

#include "preload/hook/outer_call.h"
#include "preload/mpi/wrapper.h"
#include "preload/shmem/teams.h"
#include "probe/crash/ending.h"
#include "probe/tables/comms.h"
#include "probe/tables/incidents.h"
#include "probe/tables/messages.h"
#include "probe/tables/modules.h"
#include "tape/format/variables.h"

namespace ranktape::preload {
namespace {

using tape::Role;

constexpr int32_t kNotEqual = 1;  // SHMEM_CMP_NE

constinit std::array<probe::AddressRange, 32> segments{};
constinit size_t segment_count = 0;

std::string_view argument_name(char letter) {
  constexpr std::string_view kLetters = "DdSsGywiL";
  constexpr std::array kNames = {"dest",  "dest", "source", "source", "sig_addr",
                                 "pSync", "pWrk", "ivar",   "lock"};
  return kNames[kLetters.find(letter)];
}

void note_write(const tape::Operation& operation, uint64_t place, uint64_t bytes) {
  if (place == 0) return;
  probe::note_access(mix(mix(place, operation.site), static_cast<uint64_t>(operation.peer)),
                     {operation.since, operation.site, tape::kAllPes, place, 0, bytes, operation.peer,
                      operation.call, tape::Access::kWrites});
}

}  // namespace

void add_symmetric_segment(uint64_t address, uint64_t bytes) {
  if (segment_count < segments.size()) segments[segment_count++] = {address, address + bytes};
}

uint64_t ShmemCall::bytes() const {
  if (has('N')) return static_cast<uint64_t>(std::max(integer('N'), 0)) * form_.element_bytes;
  return (has('n') ? at('n') : 1) * form_.element_bytes;
}

// Zero where the address is not symmetric, or no segment is known.
uint64_t ShmemCall::place(char letter, uint64_t bytes) const {
  const uint64_t address = at(letter);
  uint64_t found = 0;
  uint64_t end = address;
  for (size_t i = 0; i < segment_count; i++) {
    if (found == 0 && segments[i].contains(address))
      found = tape::symmetric_place(i + 1, address - segments[i].low);
    if (segments[i].contains(end)) end = segments[i].high;  // .data and .bss may be two
  }
  if (segment_count != 0 && bytes > end - address)
    probe::note_incident({.caller = thread_->call.site,
                          .values = {address, bytes, static_cast<uint64_t>(syscall(SYS_brk, 0)),
                                     address > word(this) && probe::is_on_own_stack(address)},
                          .kind = tape::IncidentKind::unregistered,
                          .layer = tape::Layer::shmem,
                          .peer = thread_->call.peer},
                         argument_name(letter), static_cast<uint64_t>(letter));
  return found;
}

void ShmemCall::begin_remote(tape::Operation& operation) const {
  const char remote = has('D') ? 'D' : 'S';
  operation.action = tape::Action::transfer;
  operation.peer = pe_in_job(has('x') ? at('x') : 0, integer('p'));
  operation.buffer = at(remote);
  operation.bytes = bytes();
  const bool is_strided = has('t') && at('n') != 0 && static_cast<int64_t>(at('t')) > 0;
  const uint64_t span = is_strided ? ((at('n') - 1) * at('t') + 1) * form_.element_bytes : operation.bytes;
  operation.order = place(remote, span);
  if (remote == 'D') note_write(operation, operation.order, span);
  if (has('G')) note_write(operation, place('G', sizeof(uint64_t)), sizeof(uint64_t));
  const tape::Comm* all = all_pes();
  if (all != nullptr && (remote == 'D' || form_.call == tape::Call::shmem_get_nbi))
    probe::count_rma(operation, *all, probe::this_thread.channel);
}

void ShmemCall::begin_collective(tape::Operation& operation) const {
  const bool has_data = !(has('n') || has('N')) || bytes() != 0;
  for (const char letter : {'y', 'w', 'd', 's'})
    if (has(letter) && (has_data || letter == 'y')) place(letter, 1);
  tape::Comm* set = has('T')   ? team_
                    : has('a') ? active_set(integer('a'), integer('l'), integer('z'))
                               : all_pes();
  operation.action = tape::Action::collective;
  operation.comm = set != nullptr ? set->id : 0;
  if (set == nullptr) return;
  if (has('k')) operation.peer = probe::world_rank(set->members, integer('k'));
  if (has('n') || has('N')) operation.bytes = bytes();
  if (has('o') && form_.call != tape::Call::shmem_free) operation.bytes = at('o') * (has('e') ? at('e') : 1);
  operation.order = probe::enter_collective(
      *set,
      {.site = operation.site, .bytes = operation.bytes, .root = operation.peer, .call = operation.call});
}

void ShmemCall::begin_wait(tape::Operation& operation) const {
  operation.buffer = at('i');
  operation.bytes = bytes();
  operation.order = place('i', operation.bytes);
  if (!has('v')) {
    thread_->second.tag = tape::kNoTag;
    return;
  }
  const int spare_bits = 64 - 8 * std::min<int>(form_.element_bytes, 8);
  const uint64_t high = at('v') << spare_bits;
  thread_->second.tag = has('c') ? integer('c') : kNotEqual;
  thread_->second.order =
      form_.is_signed ? static_cast<uint64_t>(static_cast<int64_t>(high) >> spare_bits) : high >> spare_bits;
}

ShmemCall::ShmemCall(const ShmemForm& form, const Word* arguments, uint64_t site, const void* frame)
    : form_(form),
      letters_(form.letters.data()),
      arguments_(arguments),
      name_(form.call),
      thread_(probe::recorded_thread()) {
  if (thread_ == nullptr || (has('o') && at('o') == 0) || is_nested(frame)) {
    thread_ = nullptr;
    return;
  }
  const probe::KeepErrno keep_errno;
  if (has('T')) team_ = find_team(at('T'));
  if (has('T') && !has('C') && team_ == nullptr) name_ = tape::Call::shmem_team;
  tape::Operation& operation = open_call(*thread_, name_, site);
  const Role role = tape::role(name_);
  if (role == Role::rma || role == Role::flush || role == Role::flush_local) operation.comm = tape::kAllPes;
  if (role == Role::flush || role == Role::flush_local) operation.peer = tape::kAnyPeer;
  if (role == Role::rma) begin_remote(operation);
  if (tape::is_collective(role)) begin_collective(operation);
  if (has('i')) begin_wait(operation);
  if (has('L')) operation.order = place('L', sizeof(long));
  if (!tape::is_poll(role)) CallEvents{*thread_, name_, tape::Layer::shmem}.begin();
  // Another thread may be given the handle as soon as the library has freed it.
  if (name_ == tape::Call::shmem_team_destroy) forget_team(at('T'));
  if (role == Role::abort) probe::note_abort(tape::EndingKind::abort, integer('v'), "");
}

bool ShmemCall::has_found(Word result) const {
  if (has('?')) return result != SIZE_MAX;
  return (static_cast<int32_t>(result) != 0) != (form_.call == tape::Call::shmem_test_lock);
}

void ShmemCall::note_objects_made() const {
  const auto made = [&](char letter) {
    return at(letter) != 0 ? *reinterpret_cast<const Word*>(at(letter)) : 0;
  };
  if (has('C')) has('T') ? add_team_context(made('C'), team_) : add_plain_context(made('C'));
  if (!has('X') || team_ == nullptr) return;
  const TeamSplit split{*team_, thread_->call};
  has('Y') ? split.add_grid(made('X'), made('Y'), integer('r'))
           : split.add_strided(made('X'), integer('a'), integer('u'), integer('r'));
}

void ShmemCall::finish(Word result) {
  if (thread_ == nullptr) return;
  const probe::KeepErrno keep_errno;
  const tape::Operation& operation = thread_->call;
  const Role role = tape::role(name_);
  if (tape::is_poll(role) && !has_found(result)) {
    thread_->polls++;
    return close_call(*thread_);
  }
  if (!tape::is_poll(role))
    stamp_return(*thread_, role == Role::rma && has('D') && form_.call != tape::Call::shmem_atomic);
  CallEvents{*thread_, name_, tape::Layer::shmem}.end(0);
  if (static_cast<int32_t>(result) == 0) note_objects_made();
  if (role == Role::memory_unlock) {
    probe::remove_lock(operation.order, tape::kNoPeer);
  } else if (has('L') && operation.order != 0) {
    probe::add_lock({thread_->left, operation.order, operation.site, tape::kNoPeer, 1, 1, 1});
  }
  const bool completes_all = role == Role::flush || form_.call == tape::Call::shmem_barrier_all;
  if (tape::Comm* all = completes_all ? all_pes() : nullptr; all != nullptr) all->flushed = thread_->left;
  if (form_.call == tape::Call::shmem_finalize) meet_mpi();
  close_call(*thread_);
}

}  // namespace ranktape::preload
