// AArch64. processor_x86_64.h explains each name. Everything here is signal-safe.
#pragma once

#include <elf.h>
#include <sys/user.h>
#include <ucontext.h>

#include <csignal>
#include <string_view>

#include "tape/format/tape.h"
#include "tape/terms/sites.h"

namespace ranktape::tape::processor {

inline constexpr std::string_view kCycleClockSource = "arch_sys_counter";
inline constexpr bool kCountsEveryCycle = false;
// The counter runs at 25 MHz to 1 GHz. This scales it to between 2^30 and 2^31 ticks a second.
inline uint64_t cycles() {
  uint64_t count = 0;
  uint64_t rate = 0;
  asm volatile("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(count), "=r"(rate));
  return count << __builtin_clz(static_cast<uint32_t>(rate) << 1 | 1);
}

inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kLinkRegister = 30;
inline constexpr unsigned kStackPointer = 31;
inline constexpr unsigned kRegisterCount = 32;
inline constexpr uint64_t kRedZone = 0;
inline constexpr bool kSignsReturnAddresses = true;
inline constexpr bool kHasVariablesBelowFramePointer = false;

constexpr int dwarf_number(unsigned index) { return static_cast<int>(index); }

using SavedRegisters = user_regs_struct;

inline bool is_import_slot(uint64_t relocation_type) {
  return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
}

template <typename Saved>
Registers registers_in(const Saved& saved) {
  Registers registers{saved.pc, 0xffffffff, {}};
  for (unsigned i = 0; i < kStackPointer; i++) registers.dwarf[i] = saved.regs[i];
  registers.dwarf[kLinkRegister] = address_of(saved.regs[kLinkRegister]);  // without its signature
  registers.dwarf[kStackPointer] = saved.sp;
  return registers;
}
inline Registers registers_of(const ucontext_t& context) { return registers_in(context.uc_mcontext); }
inline Registers registers_of(const SavedRegisters& saved) { return registers_in(saved); }

inline constexpr unsigned kMachine = EM_AARCH64;
// The real thread pointer is not among these registers. It is only used to find the thread's stack, and the
// frame pointer does that too.
inline uint64_t thread_pointer(const SavedRegisters& saved) { return saved.regs[kFramePointer]; }

inline constexpr size_t kSignalContextAt = sizeof(siginfo_t);
template <typename Read>
uint64_t signal_info_in(uint64_t frame, Read /*word_at*/) {
  return frame;
}

inline std::array<uint64_t, 2> place_in_context(const Registers& registers) {
  return {registers.dwarf[kStackPointer], registers.pc};
}
inline constexpr size_t kPlaceInContext = offsetof(ucontext_t, uc_mcontext.sp);

// The registers that unwinding needs, as they are in the function that this is inlined into.
[[gnu::always_inline]] inline void read_registers(Registers& registers) {
  registers.known = uint64_t{7} << kFramePointer;
  asm volatile("stp x29, x30, [%1, #232]; mov %0, sp; str %0, [%1, #248]; adr %0, ."
               : "=&r"(registers.pc)
               : "r"(registers.dwarf.data())
               : "memory");
}

inline bool was_making_frame(uint64_t /*faulting_code*/) { return false; }

// Unwinds one call whose callee has not set up a frame yet.
template <typename Read>
bool return_to_caller(Registers& registers, Read /*read*/) {
  registers.pc = registers.dwarf[kLinkRegister];
  return (registers.known >> kLinkRegister & 1) != 0;
}

// The target of the direct call that returns to `site`, given the eight bytes of code before it, or zero.
inline uint64_t direct_call_target(uint64_t site, uint64_t code_before) {
  const auto instruction = static_cast<uint32_t>(code_before >> 32);
  return instruction >> 26 == 0x25
             ? site - 4 + static_cast<uint64_t>(static_cast<int32_t>(instruction << 6) >> 4)
             : 0;
}

// The slot of the import table that the call which returns to `site` goes through, by the PLT, or zero.
// `code_at` gives the eight bytes at an address.
template <typename Read>
uint64_t import_slot_of_call(uint64_t site, Read code_at) {
  constexpr uint32_t kBranchTarget = 0xd503245f;  // bti c
  uint64_t stub = direct_call_target(site, code_at(site - sizeof(uint64_t)));
  if (static_cast<uint32_t>(code_at(stub)) == kBranchTarget) stub += sizeof kBranchTarget;
  // adrp x16, PAGE; ldr x17, [x16, OFFSET]
  const uint64_t code = code_at(stub);
  if (stub == 0 || (code & 0xffc003ff9f00001f) != 0xf940021190000010) return 0;
  const auto pages = static_cast<int32_t>(((code >> 5 & 0x7ffff) << 2 | (code >> 29 & 3)) << 11) >> 11;
  return (stub / 4096 + static_cast<uint64_t>(pages)) * 4096 + (code >> 42 & 0xfff) * sizeof(uint64_t);
}

}  // namespace ranktape::tape::processor
