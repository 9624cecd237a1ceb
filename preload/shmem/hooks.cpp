// The start of OpenSHMEM is exported. Each other function that the program imports is then given a wrapper
// from a pool.
#include <cstdlib>
#include <utility>

#include "inject/faults.h"
#include "preload/hook/imports.h"
#include "preload/hook/outer_call.h"
#include "preload/mpi/wrapper.h"
#include "preload/shmem/wrapper.h"
#include "probe/tables/comms.h"

namespace ranktape::preload {
namespace {

using Passing = ShmemForm::Passing;

struct Slot {
  std::array<char, 64> name;
  ShmemForm form;
  std::optional<ImportHook> hook;
};

// The pool has a part for each way of passing values.
constexpr size_t kWordSlots = 384;
constexpr size_t kRealSlots = 32;
constexpr size_t kLongDoubleSlots = 2;
constexpr size_t kSlots = kWordSlots + kRealSlots + 2 * kLongDoubleSlots;

constexpr Passing passing_of(size_t index) {
  if (index < kWordSlots + kRealSlots) return index < kWordSlots ? Passing::words : Passing::real;
  return index < kSlots - kLongDoubleSlots ? Passing::takes_long_double : Passing::gives_long_double;
}

constinit std::array<Slot, kSlots> slots{};

// A float argument is passed on as a double. Nothing converts it, so its bits arrive unchanged.
template <typename Result, size_t N, typename... Value>
[[gnu::noinline]] Result intercept(Slot& slot, uint64_t site, const std::array<Word, N>& words,
                                   Value... value) {
  if (inject::before(slot.form.call, site) != inject::Verdict::proceed) return Result();
  // A rule for shmem_team holds for every call on a team.
  if (slot.form.letters[0] == 'T' && inject::before(tape::Call::shmem_team, site) != inject::Verdict::proceed)
    return Result();
  ShmemCall call(slot.form, words.data(), site, &words);
  const auto forward = [&]<size_t... I>(std::index_sequence<I...>) {
    using Real = Result (*)(decltype(Word{I})..., Value...);
    return reinterpret_cast<Real>(slot.hook->real.get())(words[I]..., value...);
  };
  if constexpr (std::is_void_v<Result>) {
    forward(std::make_index_sequence<N>());
    call.finish();
  } else {
    const Result result = forward(std::make_index_sequence<N>());
    if constexpr (std::is_same_v<Result, Word>) {
      call.finish(result);
    } else {
      call.finish();
    }
    return result;
  }
}

template <size_t Index>
Word with_words(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i) {
  return intercept<Word>(slots[Index], RANKTAPE_CALLER, std::array{a, b, c, d, e, f, g, h, i});
}

template <size_t Index, typename Result, typename... Value>
Result with_value(Word a, Word b, Word c, Word d, Value... value) {
  return intercept<Result>(slots[Index], RANKTAPE_CALLER, std::array{a, b, c, d}, value...);
}

template <size_t Index>
void* wrapper_address() {
  constexpr Passing passing = passing_of(Index);
  if constexpr (passing == Passing::words) {
    return reinterpret_cast<void*>(&with_words<Index>);
  } else if constexpr (passing == Passing::real) {
    return reinterpret_cast<void*>(&with_value<Index, double, double>);
  } else if constexpr (passing == Passing::takes_long_double) {
    return reinterpret_cast<void*>(&with_value<Index, void, long double>);
  } else {
    return reinterpret_cast<void*>(&with_value<Index, long double>);
  }
}

constexpr auto kWrappers = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array<void* (*)(), kSlots>{wrapper_address<Index>...};
}
(std::make_index_sequence<kSlots>());

// The library finalizes in an exit handler of its own, without calling shmem_finalize. These two exit
// handlers run before and after that one, and record the call.
constinit ShmemForm finalize_form{.call = tape::Call::shmem_finalize};
constinit std::optional<ShmemCall> finalize_at_exit;

void before_exit_handler(int status, void* /*unused*/) {
  if (status != 0 || !probe::is_recorded_process() ||
      probe::recorder.tape.process->phase != tape::Phase::running)
    return;
  finalize_at_exit.emplace(finalize_form, nullptr, 0, __builtin_frame_address(0));
}

void after_exit_handler(int /*status*/, void* /*unused*/) {
  if (finalize_at_exit) finalize_at_exit->finish();
}

int start_shmem(void* real, uint64_t site, Word a, Word b) {
  const auto forward = [&] {
    return real != nullptr ? reinterpret_cast<int (*)(Word, Word)>(real)(a, b) : -1;
  };
  inject::before(tape::Call::shmem_init, site);
  tape::Thread* thread = probe::recorded_thread();
  if (thread == nullptr || is_nested(&thread)) return forward();
  tape::Process& process = *probe::recorder.tape.process;
  if (process.phase == tape::Phase::started) process.phase = tape::Phase::initializing;
  open_call(*thread, tape::Call::shmem_init, site);
  CallEvents{*thread, tape::Call::shmem_init, tape::Layer::shmem}.begin();
  hook_imports();
  const bool is_first = process.exit_finalizes == 0 && on_exit(after_exit_handler, nullptr) == 0;
  const int result = forward();

  const probe::KeepErrno keep_errno;
  meet_mpi();
  hook_imports();
  process.phase = tape::Phase::running;
  process.exit_finalizes = 1;
  if (is_first) on_exit(before_exit_handler, nullptr);
  stamp_return(*thread, false);
  CallEvents{*thread, tape::Call::shmem_init, tape::Layer::shmem}.end(0);
  close_call(*thread);
  return result;
}

}  // namespace

ImportHook* shmem_hook(std::string_view name) {
  const std::optional<ShmemForm> form = name.starts_with("sh") ? shmem_form(name) : std::nullopt;
  // Without OpenSHMEM, it is a function of the program's own.
  if (!form || name.size() >= slots[0].name.size() || probe::first_definition("shmem_n_pes") == nullptr)
    return nullptr;
  for (size_t index = 0; index < kSlots; index++) {
    Slot& slot = slots[index];
    if (!slot.hook && passing_of(index) == form->passing) {
      probe::copy_text(slot.name, name);
      slot.form = *form;
      slot.hook = {slot.name.data(), kWrappers[index], probe::RealSymbol(slot.name.data())};
    }
    if (slot.hook && slot.hook->name == name) return &*slot.hook;
  }
  probe::note_loss(tape::Loss::calls);
  return nullptr;
}

RANKTAPE_EXPORT void shmem_init() { start_shmem(RANKTAPE_SYMBOL("shmem_init"), RANKTAPE_CALLER, 0, 0); }

RANKTAPE_EXPORT void start_pes(Word count) {
  start_shmem(RANKTAPE_SYMBOL("start_pes"), RANKTAPE_CALLER, count, 0);
}

RANKTAPE_EXPORT int shmem_init_thread(Word requested, Word provided) {
  return start_shmem(RANKTAPE_SYMBOL("shmem_init_thread"), RANKTAPE_CALLER, requested, provided);
}

}  // namespace ranktape::preload
