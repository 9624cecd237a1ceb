// Fatal error handlers. They never return to the wrapper, and the launcher may kill the rank before it exits,
// so they are caught inside the library, on their way to the launcher.
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "preload/hook/imports.h"
#include "preload/mpi/call.h"
#include "probe/core/system.h"
#include "probe/crash/ending.h"

namespace ranktape::preload {
namespace {

constexpr size_t kLongestError = 1024;
constexpr int kMostErrorTexts = 32;

struct Raised {
  int code;
  const char* function;
};

// Open MPI's error, while its handler runs.
[[gnu::tls_model("initial-exec")]] constinit thread_local Raised raised{};

std::array<char, kLongestError> words_for(int code) {
  std::array<char, kLongestError> words{};
  int length = 0;
  const bool is_valid = abi.library == tape::Library::mpich ||
                        (code > 0 && probe::recorder.tape.process->phase == tape::Phase::running);
  if (!is_valid || RANKTAPE_PMPI(Error_string, code, words.data(), &length) != 0)
    probe::format_into(words, "error code %d", code);
  return words;
}

void note_open_mpi_abort(int status) {
  if (!probe::is_on()) return;
  const probe::KeepErrno keep_errno;
  const Raised error = std::exchange(raised, {});
  std::array<char, kLongestError> message{};
  if (error.function != nullptr)
    probe::format_into(message, "%s: %s", error.function, words_for(error.code).data());
  probe::note_abort(tape::EndingKind::error_handler, status, message.data());
}

int invoke_hook(Word handler, Word object, int type, int code, const char* function) {
  const Raised before = std::exchange(raised, {code, function});
  const ErrorHandlerScope scope(code);
  const int result =
      call_mpi(RANKTAPE_SYMBOL("ompi_errhandler_invoke"), handler, object, type, code, function);
  scope.leave();
  raised = before;
  return result;
}

int abort_hook(Word comm, int status) {
  note_open_mpi_abort(status);
  return call_mpi(RANKTAPE_SYMBOL("ompi_mpi_abort"), comm, status);
}

// The real one takes a format and its values, of which there are never more than fit in registers.
void runtime_abort_hook(int status, Word format, Word a, Word b, Word c, Word d) {
  note_open_mpi_abort(status);
  reinterpret_cast<void (*)(int, Word, ...)>(RANKTAPE_SYMBOL("ompi_rte_abort"))(status, format, a, b, c, d);
}

// If MPICH prints nothing, its handler still ends by writing this PMI command with the error code.
ssize_t write_hook(int file, const void* bytes, size_t count) {
  constexpr std::string_view kAbort = "cmd=abort exitcode=";
  constexpr size_t kLongestCommand = 2048;
  const char* pmi = count > kAbort.size() && count < kLongestCommand ? getenv("PMI_FD") : nullptr;
  if (pmi != nullptr && probe::is_on() && abi.library == tape::Library::mpich) {
    const probe::KeepErrno keep_errno;
    const std::string_view command(static_cast<const char*>(bytes), count);
    if (file == strtol(pmi, nullptr, 10) && command.starts_with(kAbort)) {
      const auto code = static_cast<int>(strtol(&command[kAbort.size()], nullptr, 10));
      probe::note_abort(tape::EndingKind::error_handler, code, words_for(code).data());
    }
  }
  return RANKTAPE_REAL(write)(file, bytes, count);
}

constinit std::array open_mpi_hooks = {
    RANKTAPE_IMPORT_HOOK("ompi_errhandler_invoke", invoke_hook),
    RANKTAPE_IMPORT_HOOK("ompi_mpi_abort", abort_hook),
    RANKTAPE_IMPORT_HOOK("ompi_rte_abort", runtime_abort_hook),
};

constinit std::array mpich_hooks = {RANKTAPE_IMPORT_HOOK("write", write_hook)};

}  // namespace

// MPICH's handler is hidden, and may crash on its way to the launcher. But it begins by printing
// "Abort(CODE) on node 1 (rank 1 in comm 0): Fatal error in FUNCTION: ...".
void note_mpich_abort(std::string_view printed) {
  constexpr std::string_view kAbort = "Abort(";
  if (abi.library != tape::Library::mpich || !printed.starts_with(kAbort) ||
      printed.find(": Fatal error in ") == std::string_view::npos)
    return;
  const auto code = static_cast<int>(strtol(&printed[kAbort.size()], nullptr, 10));
  probe::note_abort(tape::EndingKind::error_handler, code, words_for(code).data());
}

std::span<ImportHook> mpi_error_hooks(std::string_view path) {
  if (path.find("/libmpi") == std::string_view::npos) return {};
  if (abi.library == tape::Library::mpich) return mpich_hooks;
  return open_mpi_hooks;
}

void raise_error(const MpiCall& call, int code) {
  if (call.has('w')) {
    RANKTAPE_PMPI(Win_call_errhandler, call['w'], code);
  } else if (call.has('f')) {
    RANKTAPE_PMPI(File_call_errhandler, call['f'], code);
  } else {
    RANKTAPE_PMPI(Comm_call_errhandler, call.has('c') ? call['c'] : abi.world, code);
  }
}

[[gnu::noinline]] tape::Text error_text(int code) {
  const probe::KeepErrno keep_errno;
  // A program may fail on purpose without end, and the tape's text is never reused.
  static constinit int texts = 0;
  if (__atomic_fetch_add(&texts, 1, __ATOMIC_RELAXED) >= kMostErrorTexts) {
    tape::store(texts, kMostErrorTexts);
    return 0;
  }
  return probe::add_text(words_for(code).data());
}

}  // namespace ranktape::preload
