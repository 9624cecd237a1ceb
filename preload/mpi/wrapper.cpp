// The path of every MPI call: what is recorded, and in which order.
#include "preload/mpi/wrapper.h"

#include <optional>
#include <utility>
#include "inject/faults.h"
#include "preload/hook/imports.h"
#include "preload/hook/outer_call.h"
#include "preload/mpi/arguments.h"
#include "preload/mpi/call.h"
#include "preload/mpi/compound_requests.h"
#include "preload/mpi/described.h"
#include "preload/mpi/epochs.h"
#include "preload/mpi/open_requests.h"
#include "preload/mpi/polls.h"
#include "preload/mpi/sessions.h"
#include "preload/strict/strict.h"
#include "probe/core/events.h"
#include "probe/crash/ending.h"
#include "probe/tables/modules.h"

namespace ranktape::preload {
namespace {

using probe::recorder;
using tape::Role;

constexpr int kNoSuchFunction = 16;  // MPI_ERR_OTHER or MPI_ERR_INTERN, by the library

// MPI is initialized and its interface is known.
constinit bool decoding = false;

int invoke(void* real, tape::Call call, const Word* a) {
  const size_t count = tape::info(call).arguments.size();
  if (count <= 6) return call_mpi(real, a[0], a[1], a[2], a[3], a[4], a[5]);
  if (count <= 8) return call_mpi(real, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
  return call_mpi(real, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

[[gnu::noinline]] void start_decoding() {
  identify_library();
  if (!abi.is_known() || !(has_world_model() || has_session())) return;
  learn_handles();
  // A handle of Open MPI points to some hundred bytes.
  probe::set_handle_spacing(abi.library == tape::Library::open_mpi ? 8 : 0);
  // Libraries give sessions the highest level, whichever they ask for.
  int level = abi.thread_multiple;
  if (!has_session()) RANKTAPE_PMPI(Query_thread, &level);
  recorder.concurrent = recorder.concurrent || level == abi.thread_multiple;
  recorder.tape.process->thread_multiple = recorder.concurrent;
  start_world();
  tape::store(decoding, true);
}

void stop_decoding() {
  tape::store(decoding, false);
  probe::forget_descriptors();
  note_unreleased_variables();
  recorder.tape.process->phase = tape::Phase::finalized;
}

// Whether MPI stays initialized after this call, which finalizes the world model or a session.
bool stays_initialized(const MpiCall& call) { return has_session() || (call.has('E') && has_world_model()); }

void before_finalize(const MpiCall& call) {
  if (call.has('E') && call['E'] != 0 && abi.is_known()) remove_session(abi.handle_at(call['E']));
  if (recorder.tape.process->phase != tape::Phase::running || stays_initialized(call)) return;
  probe::scan_modules();
  if (recorder.tape.process->finalize_callbacks == 0) check_last_epochs();
  recorder.tape.process->phase = tape::Phase::finalizing;
}

bool is_collective_on_window(const MpiCall& call) {
  return call.role == Role::some_to_some && call.comm != nullptr && call.comm->kind == tape::CommKind::window;
}

template <bool kIsFrequent>
[[gnu::always_inline]] inline void before(MpiCall& call, Role role) {
  tape::Process& process = *recorder.tape.process;
  if (role == Role::init) {
    if (process.phase == tape::Phase::started) process.phase = tape::Phase::initializing;
    identify_library();
    hook_imports();
    return;
  }
  // Another library may have initialized MPI by its internal functions.
  if (!kIsFrequent && !tape::load(decoding) && process.phase == tape::Phase::started) start_decoding();
  if (role == Role::finalize) before_finalize(call);
  if (!kIsFrequent && !tape::load(decoding)) return;
  if (is_on_requests(role)) return before_requests(call);
  call.comm = comm_argument(call);
  call.operation.comm = call.comm != nullptr ? call.comm->id : 0;
  if (call.has('b')) call.operation.buffer = call['b'];
  if (is_message(role)) return before_message(call);
  if (is_one_sided(role)) return before_one_sided(call);
  if (role == Role::create_group) before_create_group(call);
  if (tape::is_collective(role)) before_collective(call);
  if (is_collective_on_window(call)) check_epochs(call);
}

// Says whether the call achieved anything.
template <bool kIsFrequent>
[[gnu::always_inline]] inline bool after(MpiCall& call, Role role) {
  if (role == Role::init) {
    if (call.has('E') && abi.is_known()) add_session(abi.handle_at(call['E']));
    start_decoding();
    hook_imports();
    recorder.tape.process->phase = tape::Phase::running;
  } else if (role == Role::finalize && !stays_initialized(call)) {
    stop_decoding();
  }
  if (!kIsFrequent && !tape::load(decoding)) return !tape::is_poll(role);
  if (is_on_requests(role)) return after_requests(call);
  if (tape::is_poll(role) && call.result('F') == 0) return false;
  if (call.has('t') || call.has('C')) check_arguments(call);
  if (is_collective_on_window(call)) change_epochs(call);
  if (is_message(role)) {
    after_message(call);
    return true;
  }
  is_one_sided(role) ? after_one_sided(call) : after_objects(call);
  if (call.has('r') || call.has('q')) note_new_request(call, call.operation);
  return true;
}

// A call that only starts an operation, or a flush that UCX has found nothing to do for.
bool is_prompt(const MpiCall& call, Role role) {
  if (role == Role::flush) return probe::this_thread.idle_flush == call.operation.since;
  return call.has('r') || role == Role::start || (role == Role::rma && call.has('N'));
}

// A tool that only watches a file's calls, as Darshan does, must not cost the proofs on its communicator.
void distrust_altered(const MpiCall& call) {
  if (!call.has('H')) distrust(call.comm);
}

// What is unusual about a call.
struct Circumstances {
  std::optional<int> made;  // the result of a repeated poll, which is recorded after the fact
  bool is_nested = false;   // a callback has made it inside another call. Only the outer call has events
  bool is_altered = false;  // it goes to a hidden tool
};

// In a frequent call, only the rare steps can change errno, and they preserve it themselves.
template <bool kIsFrequent = true>
[[gnu::always_inline]] inline int record(tape::Call name, Role role, bool large_counts, void* real,
                                         Word* arguments, Caller caller, tape::Thread& thread,
                                         const Circumstances& how = {}) {
  const bool polls = tape::is_poll(role);
  const uint64_t site = polls ? caller.site : path_of(name, caller).site;
  const int errno_before = kIsFrequent ? 0 : errno;
  tape::Operation& operation = open_call(thread, name, site);
  alignas(Word) std::array<std::byte, kLargestStatus> status;
  MpiCall call{kPositions[static_cast<size_t>(name)],
               arguments,
               role,
               large_counts,
               thread,
               operation,
               caller.frame,
               status.data()};
  const CallEvents events{thread, name, tape::Layer::mpi};
  const Word requests =
      how.made && call.has('R') ? std::exchange(call['R'], word(last_poll.handles.data())) : 0;
  before<kIsFrequent>(call, role);
  if (requests != 0) call['R'] = requests;
  if (!kIsFrequent) {
    // In these cases the thread may be running other code than MPI's wait, so nothing is proven about it.
    if (how.is_nested || how.is_altered || may_copy_attributes(name)) thread.nested = 1;
    call.is_altered = how.is_altered;
    if (how.is_altered) distrust_altered(call);
  }
  if (!polls && !how.is_nested) events.begin();
  if (role == Role::ready && tape::load(decoding)) note_ready_partitions(call);
  if (role == Role::abort) probe::note_abort(tape::EndingKind::abort, call.integer('e'), "");

  const bool is_strict = !kIsFrequent && probe::is_strict() && tape::load(decoding);
  if (is_strict) {
    check_buffers(call);
    real = make_synchronous(name, large_counts, real, arguments, !how.is_altered);
  }

  if (!kIsFrequent) errno = errno_before;
  const int result = how.made ? *how.made : invoke(real, name, arguments);
  const int errno_after = kIsFrequent ? 0 : errno;

  if (!polls) stamp_return(thread, is_prompt(call, role));
  if (result != 0 && tape::load(decoding)) [[unlikely]]
    settle_failed_call(call, result);
  if (result != 0 || after<kIsFrequent>(call, role)) {
    if (is_strict && result == 0) follow_buffers(call);
    // The call must not end before the events that after() has emitted for the objects that it made.
    if (!polls && !is_message(role) && !is_on_requests(role) && !is_one_sided(role))
      thread.left = std::max(thread.left, probe::this_thread.latest);
    how.is_nested ? advance(thread) : events.end(result);
    if (result != 0) thread.failure = {thread.left, site, error_text(result), name, 0};
  } else {
    thread.polls++;
    if (kIsFrequent && LastPoll::covers(name)) last_poll.remember(call);
  }
  if (!how.is_nested) close_call(thread);
  if (!kIsFrequent) errno = errno_after;
  return result;
}

// Stands in for a call that a fault rule keeps from being made. A request that it returns is the null one.
int in_place_of(tape::Call name, Word* arguments, Caller caller, tape::Thread& thread,
                inject::Verdict verdict) {
  const uint64_t site = caller.site;
  const MpiCall call{
      kPositions[static_cast<size_t>(name)], arguments, tape::role(name), false, thread, thread.call};
  if (call.has('r')) std::memcpy(reinterpret_cast<void*>(call['r']), &abi.null_request, abi.handle_bytes);
  if (verdict == inject::Verdict::skip) return 0;
  const int error = abi.is_known() ? abi.errors.other : kNoSuchFunction;
  if (!tape::load(decoding) || is_nested(caller.frame)) return error;
  const CallEvents events{thread, name, tape::Layer::mpi};
  open_call(thread, name, site);
  if (!tape::is_poll(call.role)) events.begin();
  raise_error(call, error);
  stamp_return(thread, false);
  events.end(error);
  thread.failure = {thread.left, site, error_text(error), name, 0};
  close_call(thread);
  return error;
}

// Whether a call below a recorded one is a step of that call, which the outer call already accounts for.
// MPI builds some functions on others, and calls them by their PMPI names, except in parts of MPI-IO. A
// callback that ends in a tail call also seems to call from inside the library, but by the plain name.
bool is_step_of_outer(const MpiFunction& function, uint64_t site, const tape::Thread& thread) {
  const tape::Call outer = probe::current_call(thread).call;
  if (probe::this_thread.in_hidden_tool || tape::is_shmem(outer)) return true;
  probe::scan_modules_for(site);
  return probe::is_runtime_code(site) && (function.real.name()[0] == 'P' || tape::has_argument(outer, "fvH"));
}

int pass_step(MpiFunction& function, void* real, Word* arguments, tape::Thread& thread) {
  const tape::Call outer_call = probe::current_call(thread).call;
  const Role outer = tape::role(outer_call);
  const Role role = tape::role(function.call);
  if (role == Role::abort) probe::note_abort(tape::EndingKind::abort, static_cast<int32_t>(arguments[1]), "");
  // Messages and waits that are built from each other still do what the outer call says.
  if (!probe::this_thread.in_hidden_tool && (function.call == outer_call || is_message(outer) ||
                                             is_on_requests(outer) || tape::is_shmem(outer_call)))
    return invoke(real, function.call, arguments);
  const int8_t comm = kPositions[static_cast<size_t>(function.call)]['c' - 'A'];
  if (is_message(role) && comm >= 0 && tape::load(decoding))
    distrust(probe::find_comm(tape::CommKind::communicator, abi.handle(arguments[comm])));
  const uint8_t before = std::exchange(thread.nested, 1);
  const int result = invoke(real, function.call, arguments);
  thread.nested = before;
  return result;
}

int record_any(MpiFunction& function, void* real, Word* arguments, Caller caller, tape::Thread& thread,
               bool is_nested) {
  const bool is_altered = function.route == Route::hidden_tool;
  probe::this_thread.in_hidden_tool = is_altered;
  const int result = record<false>(function.call, tape::role(function.call), function.large_counts, real,
                                   arguments, caller, thread, {{}, is_nested, is_altered});
  probe::this_thread.in_hidden_tool = false;
  return result;
}

// A callback's call changes the tables like any other. It borrows the thread's entry from the outer call,
// which stays in doubt afterwards, since the callback may go on.
int record_nested(MpiFunction& function, void* real, Word* arguments, Caller caller, tape::Thread& thread) {
  const tape::Thread outer = thread;
  const LastPoll outer_poll = last_poll;
  probe::this_thread.nested_calls++;
  const int result = record_any(function, real, arguments, caller, thread, true);
  probe::this_thread.nested_calls--;
  last_poll = outer_poll;
  thread.call = outer.call;
  thread.second = outer.second;
  thread.unknown_requests = outer.unknown_requests;
  thread.descriptor = outer.descriptor;
  return result;
}

// The tool's own calls of MPI are recorded in its place, with the program's call site.
int pass_to_tool(const MpiFunction& function, void* real, Word* arguments, Caller caller) {
  if (caller.frame < probe::this_thread.outer_frame) return invoke(real, function.call, arguments);
  probe::this_thread.tool_site = caller.site;
  const int result = invoke(real, function.call, arguments);
  probe::this_thread.tool_site = 0;
  return result;
}

void update_route(MpiFunction& function, void* real) {
  if (tape::load(function.routed) == word(real)) return;
  function.route = find_route(function.real.name(), real);
  if (function.route == Route::library && !probe::is_strict()) tape::store(function.direct, word(real));
  tape::store(function.routed, word(real));
}

}  // namespace

[[gnu::noinline]] int intercept(MpiFunction& function, Word* arguments, Caller caller) {
  void* real = function.real.get();
  if (real == nullptr) return kNoSuchFunction;
  tape::Thread* thread = probe::recorded_thread();
  // The other members of a collective expect its barrier, whether or not this one is recorded.
  if (thread == nullptr && probe::is_strict() && !probe::is_runtime_code(caller.site))
    real = make_synchronous(function.call, function.large_counts, real, arguments, false);
  if (thread == nullptr) return invoke(real, function.call, arguments);
  probe::note_program_code(*thread, caller.site);
  update_route(function, real);
  if (function.route == Route::visible_tool) return pass_to_tool(function, real, arguments, caller);
  const Caller outer{probe::this_thread.tool_site != 0 ? probe::this_thread.tool_site : caller.site,
                     caller.frame};
  if (const auto verdict = inject::before(function.call, outer.site); verdict != inject::Verdict::proceed)
    return in_place_of(function.call, arguments, outer, *thread, verdict);
  if (!is_nested(caller.frame)) return record_any(function, real, arguments, outer, *thread, false);
  return is_step_of_outer(function, caller.site, *thread)
             ? pass_step(function, real, arguments, *thread)
             : record_nested(function, real, arguments, caller, *thread);
}

// intercept() for one function that is known at compile time, so that the compiler drops all that does not
// apply.
template <tape::Call Name>
int intercept_frequent(MpiFunction& function, Word* arguments, Caller caller) {
  tape::Thread* thread = probe::this_thread.entry;
  void* real = function.real.if_resolved();
  // A thread that has a block also has an entry.
  if (!probe::has_block() || word(real) != function.direct ||
      (probe::this_thread.outer_frame | probe::this_thread.tool_site) != 0 || !tape::load(decoding) ||
      inject::is_armed) [[unlikely]]
    return intercept(function, arguments, caller);
  probe::this_thread.outer_frame = caller.frame;
  const int result = record(Name, tape::role(Name), false, real, arguments, caller, *thread);
  if constexpr (is_described(Name)) {
    if (result == 0) DescribedCall<Name>::learn(real, arguments, caller, *thread);
  }
  return result;
}

template <tape::Call Name>
int record_made_poll(int result) {
  std::array<Word, room_for_arguments(Name)> arguments{};
  std::ranges::copy(last_poll.arguments, arguments.begin());
  arguments[tape::info(Name).arguments.find('s')] = last_poll.status;
  tape::Thread& thread = *probe::this_thread.entry;
  return record(Name, tape::role(Name), false, nullptr, arguments.data(), {thread.call.site, last_poll.frame},
                thread, {result});
}

template int record_made_poll<tape::Call::MPI_Test>(int);
template int record_made_poll<tape::Call::MPI_Testany>(int);
template int record_made_poll<tape::Call::MPI_Iprobe>(int);

#define INSTANTIATE(name) template int intercept_frequent<tape::Call::name>(MpiFunction&, Word*, Caller);
RANKTAPE_FREQUENT_CALLS(INSTANTIATE)

void meet_mpi() {
  int finalized = 0;
  if (!tape::load(decoding)) return start_decoding();
  if (RANKTAPE_PMPI(Finalized, &finalized) != 0 || finalized == 0) return;
  stop_decoding();
}

}  // namespace ranktape::preload
