// A wrapper for each row of calls.def, under both its names: C calls MPI_*, and Open MPI's Fortran PMPI_*.
// Each goes on to the next function of its own name, so other PMPI tools keep working.
#include "preload/hook/imports.h"
#include "preload/mpi/described.h"
#include "preload/mpi/polls.h"
#include "preload/mpi/words.h"
#include "preload/mpi/wrapper.h"
#include "probe/core/dynamic_section.h"

namespace ranktape::preload {

template <tape::Call Name, bool kHasLargeCounts, typename... Words>
int enter(MpiFunction& function, Caller caller, Words... words) {
  static_assert(tape::info(Name).arguments.size() == sizeof...(words));
  std::array<Word, room_for_arguments(Name)> arguments{words...};
  if constexpr (kHasLargeCounts || !is_frequent(Name)) {
    return intercept(function, arguments.data(), caller);
  } else if constexpr (is_described(Name)) {
    using Described = DescribedCall<Name>;
    if (probe::Descriptor* routine = Described::find_routine(function, arguments.data(), caller)) [[likely]]
      return Described::run_routine(*routine, arguments);
    detoured = {caller, &function};
    return Described::take_detour(words...);
  } else if constexpr (LastPoll::covers(Name)) {
    using Poll = RepeatedPoll<Name>;
    if (void* real = function.real.if_resolved();
        real != nullptr && Poll::is_repeated(arguments.data(), caller)) [[likely]]
      return Poll::run(real, arguments);
    detoured = {caller, &function};
    return Poll::take_detour(words...);
  } else {
    return intercept_frequent<Name>(function, arguments.data(), caller);
  }
}

#define AFTER_COMMA(...) __VA_OPT__(, ) __VA_ARGS__

#define WRAPPER(symbol, name, arity, large_counts)                                                     \
  __attribute__((flatten, aligned(64))) int symbol(WORDS_##arity(Word)) {                              \
    static constinit MpiFunction function{probe::RealSymbol(#symbol), tape::Call::name, large_counts}; \
    return enter<tape::Call::name, large_counts>(                                                      \
        function, {RANKTAPE_CALLER, RANKTAPE_FRAME} AFTER_COMMA(WORDS_##arity()));                     \
  }

#define DEFINE_PLAIN(name, arity) \
  RANKTAPE_EXPORT WRAPPER(name, name, arity, false) RANKTAPE_EXPORT WRAPPER(P##name, name, arity, false)
#define DEFINE_TWIN(name, arity) \
  static WRAPPER(name##_c, name, arity, true) static WRAPPER(P##name##_c, name, arity, true)
#define DEFINE_LARGE(name, arity) DEFINE_PLAIN(name, arity) DEFINE_TWIN(name, arity)
#define DEFINE_ELSEWHERE(name, arity)
#define DEFINE_NEWER(name, arity)                                                      \
  static WRAPPER(name, name, arity, false) static WRAPPER(P##name, name, arity, false) \
      DEFINE_TWIN(name, arity)

#define RANKTAPE_CALL(name, arity, role, arguments, availability, ...) DEFINE_##availability(name, arity)
#include "tape/terms/calls.def"
#undef RANKTAPE_CALL

#define HOOK(symbol) RANKTAPE_IMPORT_HOOK(#symbol, symbol),
#define HOOK_PLAIN(name)
#define HOOK_ELSEWHERE(name)
#define HOOK_LARGE(name) HOOK(name##_c) HOOK(P##name##_c)
#define HOOK_NEWER(name) HOOK(name) HOOK(P##name) HOOK_LARGE(name)

std::span<ImportHook> newer_mpi_hooks() {
  static constinit auto hooks = std::to_array<ImportHook>({
#define RANKTAPE_CALL(name, arity, role, arguments, availability, ...) HOOK_##availability(name)
#include "tape/terms/calls.def"
#undef RANKTAPE_CALL
  });
  if (RANKTAPE_SYMBOL("PMPI_Isendrecv") == nullptr) return {};
  return hooks;
}

void hook_session_start(const dl_phdr_info& module) {
  if (RANKTAPE_SYMBOL("PMPI_Session_init") == nullptr) return;
  static constinit auto hooks = std::to_array<ImportHook>({HOOK(MPI_Session_init) HOOK(PMPI_Session_init)});
  probe::DynamicSection(module).for_each_import([&](std::string_view name, void*& slot) {
    for (ImportHook& hook : hooks)
      if (name == hook.name && leads_to_real(slot, hook, module))
        probe::replace_import(module, slot, hook.replacement());
  });
}

}  // namespace ranktape::preload
