// The path of every MPI call: what is recorded, and in which order.
#include "preload/mpi.h"

#include "preload/imports.h"
#include "preload/mpi_call.h"
#include "probe/ending.h"
#include "probe/events.h"
#include "probe/modules.h"

namespace ranktape::preload {
namespace {

using probe::recorder;
using probe::this_thread;
using tape::Role;

constexpr int kNoSuchFunction = 16;  // MPI_ERR_OTHER or MPI_ERR_INTERN, by the library
constexpr int kThreadMultiple = 3;

// MPI is initialized and its interface is known.
constinit bool decoding = false;

int invoke(void* real, tape::Call call, const Word* a) {
  if (tape::info(call).arguments.size() <= 6) return call_mpi(real, a[0], a[1], a[2], a[3], a[4], a[5]);
  return call_mpi(real, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

void start_decoding() {
  identify_library();
  int initialized = 0;
  int finalized = 0;
  RANKTAPE_PMPI(Initialized, &initialized);
  RANKTAPE_PMPI(Finalized, &finalized);
  if (!abi.is_known() || initialized == 0 || finalized != 0) return;
  learn_handles();
  int level = 0;
  RANKTAPE_PMPI(Query_thread, &level);
  recorder.concurrent = level == kThreadMultiple;
  recorder.tape.process->thread_multiple = recorder.concurrent;
  start_world();
  tape::store(decoding, true);
}

bool is_message(Role role) { return role >= Role::send && role <= Role::matched_receive; }
bool is_on_requests(Role role) { return role >= Role::start && role <= Role::free_request; }
bool is_one_sided(Role role) { return role >= Role::rma && role <= Role::expose_test; }

void before(MpiCall& call) {
  tape::Process& process = *recorder.tape.process;
  if (call.role == Role::init) {
    if (process.phase == tape::Phase::started) process.phase = tape::Phase::initializing;
    identify_library();
    hook_imports();
    return;
  }
  // OpenSHMEM uses MPI without ever calling MPI_Init.
  if (!tape::load(decoding) && process.phase == tape::Phase::started) start_decoding();
  if (call.role == Role::finalize && process.phase == tape::Phase::running) {
    probe::scan_modules();
    process.phase = tape::Phase::finalizing;
  }
  if (!tape::load(decoding)) return;
  if (is_on_requests(call.role)) return before_requests(call);
  call.comm = comm_argument(call);
  call.operation.comm = call.comm != nullptr ? call.comm->id : 0;
  if (call.has('b')) call.operation.buffer = call['b'];
  if (is_message(call.role)) return before_message(call);
  if (is_one_sided(call.role)) return before_one_sided(call);
  if (call.role == Role::create_group) before_create_group(call);
  if (tape::is_collective(call.role)) before_collective(call);
}

// Says whether the call achieved anything.
bool after(MpiCall& call) {
  if (call.role == Role::init) {
    start_decoding();
    hook_imports();
    recorder.tape.process->phase = tape::Phase::running;
  } else if (call.role == Role::finalize) {
    tape::store(decoding, false);
    recorder.tape.process->phase = tape::Phase::finalized;
  }
  if (!tape::load(decoding)) return !tape::is_poll(call.role);
  if (is_on_requests(call.role)) return after_requests(call);
  if (tape::is_poll(call.role) && call.result('F') == 0) return false;
  if (is_message(call.role)) {
    after_message(call);
    return true;
  }
  (is_one_sided(call.role) ? after_one_sided : after_objects)(call);
  if (call.has('r')) note_new_request(call, call.operation);
  return true;
}

void emit_begin(const tape::Operation& operation) {
  probe::emit({.time = operation.since,
               .type = tape::EventType::call_begin,
               .call = operation.call,
               .peer = operation.peer,
               .tag = operation.tag,
               .values = {operation.comm, operation.bytes,
                          operation.action == tape::Action::collective ? operation.order : 0, operation.site}});
}

void advance(tape::Thread& thread) { tape::store(thread.activity, thread.activity + 1); }

// A poll becomes an event only once it finds something: it may run millions of times a second.
int record(MpiFunction& function, void* real, Word* arguments, uint64_t site, tape::Thread& thread) {
  const int errno_before = errno;
  const Role role = tape::role(function.call);
  const bool polls = tape::is_poll(role);
  if (!polls) advance(thread);
  tape::Operation& operation = thread.call;
  operation = {.since = polls ? thread.left : probe::now(),
               .site = site,
               .bytes = tape::kNoSize,
               .peer = tape::kNoPeer,
               .tag = tape::kNoTag,
               .call = function.call};
  thread.second.action = tape::Action::none;
  thread.unknown_requests = 0;
  thread.nested = 0;
  tape::store(thread.inside, 1);
  MpiCall call{kPositions[static_cast<size_t>(function.call)], arguments, role, function.large_counts, thread, operation};
  before(call);
  if (!polls) emit_begin(operation);
  if (role == Role::abort) probe::note_abort(tape::EndingKind::abort, call.integer('e'), "");
  errno = errno_before;

  const int result = invoke(real, function.call, arguments);

  const probe::KeepErrno keep_errno;
  if (result != 0) {
    // Nothing says how much of a failed call took place.
    distrust(call.comm);
    abandon_requests(call);
  }
  if (result != 0 || after(call)) {
    thread.left = probe::now();
    if (polls) {
      operation.since = thread.left;
      emit_begin(operation);
    }
    probe::emit({.time = thread.left,
                 .type = tape::EventType::call_end,
                 .call = function.call,
                 .peer = operation.peer,
                 .tag = operation.tag,
                 .values = {operation.comm, static_cast<uint64_t>(result)}});
    if (result != 0) thread.failure = {thread.left, site, error_text(result), function.call, 0};
    advance(thread);
  } else {
    thread.polls++;
  }
  tape::store(thread.inside, 0);
  return result;
}

// A call below a recorded one comes from a PMPI tool, from the library itself or from a callback.
int pass_nested(MpiFunction& function, void* real, Word* arguments, tape::Thread& thread) {
  const Role outer = tape::role(thread.call.call);
  const Role role = tape::role(function.call);
  if (role == Role::abort) probe::note_abort(tape::EndingKind::abort, static_cast<int32_t>(arguments[1]), "");
  // Messages and waits are built from each other, and still do what the outer call says.
  if (function.call == thread.call.call || is_message(outer) || is_on_requests(outer))
    return invoke(real, function.call, arguments);
  const int comm = kPositions[static_cast<size_t>(function.call)]['c' - 'A'];
  if (is_message(role) && comm >= 0 && tape::load(decoding))
    distrust(probe::find_comm(tape::CommKind::communicator, abi.handle(arguments[comm])));
  const uint8_t before = thread.nested;
  thread.nested = 1;
  const int result = invoke(real, function.call, arguments);
  thread.nested = before;
  return result;
}

}  // namespace

int intercept(MpiFunction& function, Word* arguments, uint64_t site) {
  void* real = function.real.get();
  if (real == nullptr) return kNoSuchFunction;
  tape::Thread* thread = probe::recorded_thread();
  if (thread == nullptr) return invoke(real, function.call, arguments);
  const auto frame = reinterpret_cast<uintptr_t>(arguments);
  if (this_thread.outer_frame != 0) {
    if (frame < this_thread.outer_frame) return pass_nested(function, real, arguments, *thread);
    // The outer call was left by an exception, a longjmp or a switch of stacks.
    probe::note_loss(tape::Loss::calls);
  }
  this_thread.outer_frame = frame;
  const int result = record(function, real, arguments, site, *thread);
  this_thread.outer_frame = 0;
  return result;
}

}  // namespace ranktape::preload
