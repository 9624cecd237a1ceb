// x86-64: the cycle counter, registers, relocations and call instructions. Everything here is signal-safe.
#pragma once

#include <elf.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include <cstring>
#include <string_view>

#include "tape/format/tape.h"

namespace ranktape::tape::processor {

// The kernel picks this clock source only if the counter is steady and equal on all cores.
inline constexpr std::string_view kCycleClockSource = "tsc";
// Whether two readings of it always differ.
inline constexpr bool kCountsEveryCycle = true;
inline uint64_t cycles() { return __builtin_ia32_rdtsc(); }

inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kRegisterCount = 16;
inline constexpr uint64_t kRedZone = 128;
inline constexpr bool kSignsReturnAddresses = false;
// Unoptimized code keeps its variables between its stack pointer and its frame pointer.
inline constexpr bool kHasVariablesBelowFramePointer = true;

// Of an entry of Registers::dwarf.
constexpr int dwarf_number(unsigned index) { return static_cast<int>(index); }

inline bool is_import_slot(uint64_t relocation_type) {
  return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
}

inline Registers registers_of(const ucontext_t& context) {
  constexpr std::array<int, kRegisterCount> order = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                     REG_R12, REG_R13, REG_R14, REG_R15};
  Registers registers{static_cast<uint64_t>(context.uc_mcontext.gregs[REG_RIP]), 0xffff, {}};
  for (unsigned i = 0; i < kRegisterCount; i++)
    registers.dwarf[i] = static_cast<uint64_t>(context.uc_mcontext.gregs[order[i]]);
  return registers;
}

// As ptrace and cores give them.
using SavedRegisters = user_regs_struct;

inline Registers registers_of(const SavedRegisters& r) {
  return {r.rip,
          0xffff,
          {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
           r.r14, r.r15}};
}

inline constexpr unsigned kMachine = EM_X86_64;
// It points just above the stack of a thread that libc has made.
inline uint64_t thread_pointer(const SavedRegisters& r) { return r.fs_base; }

// The signal frame is at the stack pointer when a signal handler returns. The kernel's ucontext is shorter
// than libc's ucontext_t.
inline constexpr size_t kSignalContextAt = 0;
template <typename Read>
uint64_t signal_info_in(uint64_t frame, Read /*word_at*/) {
  return frame + offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
}

// The stack pointer and the register that follows it in a ucontext_t, and their offset there.
inline std::array<uint64_t, 2> place_in_context(const Registers& registers) {
  return {registers.dwarf[kStackPointer], registers.pc};
}
inline constexpr size_t kPlaceInContext = offsetof(ucontext_t, uc_mcontext.gregs) + REG_RSP * sizeof(greg_t);

// The registers that unwinding needs, as they are in the function that this is inlined into.
[[gnu::always_inline]] inline void read_registers(Registers& registers) {
  registers.known = 0xf0c8;
  asm volatile(
      "mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); mov %%r12, 96(%1); mov %%r13, 104(%1);"
      "mov %%r14, 112(%1); mov %%r15, 120(%1); lea 0(%%rip), %0"
      : "=a"(registers.pc)
      : "c"(registers.dwarf.data())
      : "memory");
}

// Whether that instruction would have moved the stack pointer to the address at which it has faulted, however
// far.
inline bool was_making_frame(uint64_t /*faulting_code*/) { return false; }

// Unwinds one call whose callee has not set up a frame yet. `read` gives the word at an address.
template <typename Read>
bool return_to_caller(Registers& registers, Read read) {
  if (!read(registers.dwarf[kStackPointer], registers.pc)) return false;
  registers.dwarf[kStackPointer] += sizeof(uint64_t);
  return true;
}

// The target of the direct call that returns to `site`, given the eight bytes of code before it, or zero.
inline uint64_t direct_call_target(uint64_t site, uint64_t code_before) {
  const bool is_call = ((code_before >> 24) & 0xff) == 0xe8;
  return is_call ? site + static_cast<uint64_t>(static_cast<int32_t>(code_before >> 32)) : 0;
}

// The slot of the import table that the call which returns to `site` goes through, directly or by the PLT, or
// zero. `code_at` gives the eight bytes at an address.
template <typename Read>
uint64_t import_slot_of_call(uint64_t site, Read code_at) {
  constexpr uint32_t kBranchTarget = 0xfa1e0ff3;  // endbr64
  constexpr uint8_t kBoundsPrefix = 0xf2;
  constexpr uint16_t kCallThrough = 0x15ff;
  constexpr uint16_t kJumpThrough = 0x25ff;
  constexpr uint64_t kLength = 6;  // of those two
  const auto slot_if = [&](uint64_t at, uint16_t opcode) {
    const uint64_t code = code_at(at);
    return static_cast<uint16_t>(code) == opcode
               ? at + kLength + static_cast<uint64_t>(static_cast<int32_t>(code >> 16))
               : 0;
  };
  uint64_t stub = direct_call_target(site, code_at(site - sizeof(uint64_t)));
  if (stub == 0) return slot_if(site - kLength, kCallThrough);
  if (static_cast<uint32_t>(code_at(stub)) == kBranchTarget) stub += sizeof kBranchTarget;
  if (static_cast<uint8_t>(code_at(stub)) == kBoundsPrefix) stub++;
  return slot_if(stub, kJumpThrough);
}

}  // namespace ranktape::tape::processor
