// Code of the program that MPI runs inside a call: error handlers, and the callbacks of attributes. While it
// runs, the thread does not wait for what its call says, so the tape must leave room for doubt.
#include <utility>

#include "preload/hook/imports.h"
#include "preload/mpi/call.h"
#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"

namespace ranktape::preload {
namespace {

// MPICH's function that calls an error handler is hidden, so each handler is given a relay of its own.
using ErrorHandler = void (*)(void* object, int* code, ...);
constexpr size_t kMostHandlers = 16;

constinit std::array<ErrorHandler, kMostHandlers> error_handlers{};
constinit bool has_attributes = false;

template <size_t kIndex>
void relay_error(void* object, int* code, ...) {
  ErrorHandlerScope scope(*code);
  error_handlers[kIndex](object, code, nullptr, nullptr);
  scope.leave();
}

constexpr auto kRelays = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
  return std::array<ErrorHandler, kMostHandlers>{relay_error<kIndices>...};
}
(std::make_index_sequence<kMostHandlers>());

ErrorHandler relay_for(ErrorHandler handler) {
  if (!probe::is_on() || abi.library != tape::Library::mpich || handler == nullptr ||
      std::ranges::count(kRelays, handler) != 0)
    return handler;
  for (size_t i = 0; i < kMostHandlers; i++)
    if (probe::claim<ErrorHandler>(error_handlers[i], nullptr, handler) || error_handlers[i] == handler)
      return kRelays[i];
  probe::note_loss(tape::Loss::calls);
  return handler;
}

// The Fortran bindings set attributes by these internal functions, and not by MPI_Comm_set_attr.

int open_mpi_attribute(void* real, int kind, Word object, Word table, Word key, Word value, Word predefined) {
  constexpr int kOfCommunicator = 1;
  if (kind == kOfCommunicator && static_cast<uint8_t>(predefined) == 0) note_attribute(object);
  return call_mpi(real, kind, object, table, key, value, predefined);
}

int address_attribute_hook(int kind, Word object, Word table, Word key, Word value, Word predefined) {
  return open_mpi_attribute(RANKTAPE_SYMBOL("ompi_attr_set_aint"), kind, object, table, key, value,
                            predefined);
}

int integer_attribute_hook(int kind, Word object, Word table, Word key, Word value, Word predefined) {
  return open_mpi_attribute(RANKTAPE_SYMBOL("ompi_attr_set_fint"), kind, object, table, key, value,
                            predefined);
}

int mpich_attribute_hook(Word comm, Word key, Word value, Word kind) {
  note_attribute(abi.handle(comm));
  return call_mpi(RANKTAPE_SYMBOL("MPII_Comm_set_attr"), comm, key, value, kind);
}

constinit std::array fortran_attribute_hooks = {
    RANKTAPE_IMPORT_HOOK("ompi_attr_set_aint", address_attribute_hook),
    RANKTAPE_IMPORT_HOOK("ompi_attr_set_fint", integer_attribute_hook),
    RANKTAPE_IMPORT_HOOK("MPII_Comm_set_attr", mpich_attribute_hook),
};

}  // namespace

std::span<ImportHook> attribute_hooks() { return fortran_attribute_hooks; }

void note_attribute(Word comm) {
  if (!probe::is_on()) return;
  has_attributes = true;
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, and in MPICH those of MPI_COMM_WORLD.
  if (comm == abi.self || (comm == abi.world && abi.library == tape::Library::mpich))
    probe::recorder.tape.process->finalize_callbacks = 1;
}

bool may_copy_attributes(tape::Call call) {
  return has_attributes && (call == tape::Call::MPI_Comm_dup || call == tape::Call::MPI_Comm_dup_with_info);
}

ErrorHandlerScope::ErrorHandlerScope(int code) {
  probe::ThreadState& own = probe::this_thread;
  if (own.entry == nullptr || word(this) >= own.outer_frame) return;
  own.entry->nested = 1;
  // Only calls that are deeper than this are the handler's. Any other shows that it has been left.
  outer_frame_ = std::exchange(own.outer_frame, word(this));
  earlier_code_ = std::exchange(own.raised_error, code);
}

void ErrorHandlerScope::leave() const {
  if (outer_frame_ == 0) return;
  probe::this_thread.outer_frame = outer_frame_;
  probe::this_thread.raised_error = earlier_code_;
}

#define RANKTAPE_CREATE_ERRHANDLER(name)                                 \
  RANKTAPE_EXPORT int name(ErrorHandler handler, Word result) {          \
    return call_mpi(RANKTAPE_SYMBOL(#name), relay_for(handler), result); \
  }
RANKTAPE_CREATE_ERRHANDLER(MPI_Comm_create_errhandler)
RANKTAPE_CREATE_ERRHANDLER(PMPI_Comm_create_errhandler)
RANKTAPE_CREATE_ERRHANDLER(MPI_Win_create_errhandler)
RANKTAPE_CREATE_ERRHANDLER(PMPI_Win_create_errhandler)

}  // namespace ranktape::preload
