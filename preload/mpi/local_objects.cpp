// Wrappers for the functions that make and free datatypes, groups and reductions, and for those that make
// requests which are not recorded. They make no event: they count objects by site, and follow signatures.
#include "preload/mpi/datatypes.h"
#include "preload/mpi/live_objects.h"
#include "preload/mpi/open_requests.h"
#include "preload/mpi/words.h"
#include "probe/paths/call_paths.h"
#include "probe/tables/modules.h"

namespace ranktape::preload {
namespace {

using tape::Maker;
using tape::ObjectKind;

// Where the handle is that the thread's call makes or frees. A PMPI tool passes the same on to a second
// wrapper.
[[gnu::tls_model("initial-exec")]] constinit thread_local Word handle_in_progress = 0;

bool is_tracking(Word handle_pointer) {
  return probe::is_on() && abi.null_group != 0 && handle_pointer != 0 && handle_pointer != handle_in_progress;
}

void note_made(Maker maker, ObjectKind kind, size_t old, std::span<const Word> arguments, Caller caller) {
  const probe::KeepErrno keep_errno;
  probe::scan_modules_for(caller.site);
  // MPI frees its own objects by functions of its own.
  if (probe::is_runtime_code(caller.site)) return;
  if (kind == ObjectKind::request) return count_requests(1);
  const Word made = abi.handle_at(arguments.back());
  if (maker == Maker::MPI_Type_create_struct) {
    note_struct(made, {reinterpret_cast<const int32_t*>(arguments[1]), static_cast<uint32_t>(arguments[0])},
                arguments[old]);
  } else if (kind == ObjectKind::datatype) {
    note_datatype_of(made, arguments[old], maker == Maker::MPI_Type_dup);
  }
  // An empty group is the predefined one.
  if (int size = 0; kind == ObjectKind::group &&
                    (made == abi.null_group || RANKTAPE_PMPI(Group_size, made, &size) != 0 || size == 0))
    return;
  const uint64_t site = probe::path_of_call(caller.site, caller.frame, probe::PathDepth::to_program).site;
  add_live_object(made, {.site = site, .maker = maker, .kind = kind});
}

template <typename... Words>
int pass_on(probe::RealSymbol& real, Word handle_pointer, Words... words) {
  const Word outer = std::exchange(handle_in_progress, handle_pointer);
  const int result = call_mpi(real.get(), words...);
  handle_in_progress = outer;
  return result;
}

template <typename... Words>
int make_object(probe::RealSymbol& real, Maker maker, ObjectKind kind, size_t old, Caller caller,
                Words... words) {
  const std::array arguments{words...};
  const int result = pass_on(real, arguments.back(), words...);
  if (result == 0 && is_tracking(arguments.back())) note_made(maker, kind, old, arguments, caller);
  return result;
}

int free_object(probe::RealSymbol& real, Word pointer) {
  if (is_tracking(pointer) && abi.handle_at(pointer) != 0) {
    forget_datatype(abi.handle_at(pointer));
    remove_live_object(abi.handle_at(pointer));
  }
  return pass_on(real, pointer, pointer);
}

int commit_datatype(probe::RealSymbol& real, Word pointer) {
  const int result = call_mpi(real.get(), pointer);
  if (result == 0 && is_tracking(pointer)) note_commit(abi.handle_at(pointer));
  return result;
}

}  // namespace

#define MAKER_WRAPPER(symbol, name, arity, kind, old)                                               \
  RANKTAPE_EXPORT int symbol(WORDS_##arity(Word)) {                                                 \
    static constinit probe::RealSymbol real(#symbol);                                               \
    return make_object(real, Maker::name, ObjectKind::kind, old, {RANKTAPE_CALLER, RANKTAPE_FRAME}, \
                       WORDS_##arity());                                                            \
  }
#define MAKER_WRAPPERS(name, ...) \
  MAKER_WRAPPER(name, name, __VA_ARGS__) MAKER_WRAPPER(P##name, name, __VA_ARGS__)
RANKTAPE_MAKERS(MAKER_WRAPPERS)

#define HANDLE_WRAPPER(symbol, step)                  \
  RANKTAPE_EXPORT int symbol(Word pointer) {          \
    static constinit probe::RealSymbol real(#symbol); \
    return step(real, pointer);                       \
  }
#define HANDLE_WRAPPERS(name, step) HANDLE_WRAPPER(name, step) HANDLE_WRAPPER(P##name, step)
HANDLE_WRAPPERS(MPI_Type_commit, commit_datatype)
HANDLE_WRAPPERS(MPI_Type_free, free_object)
HANDLE_WRAPPERS(MPI_Group_free, free_object)
HANDLE_WRAPPERS(MPI_Op_free, free_object)

}  // namespace ranktape::preload
