// Little-endian POWER. processor_x86_64.h explains each name. Everything here is signal-safe.
#pragma once

#include <elf.h>
#include <ucontext.h>

#include <csignal>
#include <string_view>

#include "tape/format/tape.h"

namespace ranktape::tape::processor {

inline constexpr std::string_view kCycleClockSource = "timebase";
inline constexpr bool kCountsEveryCycle = false;
// The time base runs at 512 MHz.
inline uint64_t cycles() { return __builtin_ppc_get_timebase() << 2; }

inline constexpr unsigned kStackPointer = 1;
inline constexpr unsigned kFramePointer = 31;
// It takes the place of the thread pointer, which unwinding does not need.
inline constexpr unsigned kLinkRegister = 13;
inline constexpr unsigned kRegisterCount = 32;
inline constexpr uint64_t kRedZone = 0;  // a signal frame ends with room for it
inline constexpr bool kSignsReturnAddresses = false;
inline constexpr bool kHasVariablesBelowFramePointer = false;

constexpr int dwarf_number(unsigned index) { return index == kLinkRegister ? 65 : static_cast<int>(index); }

// The table of contents, which stands in for a GOT, is relocated like any data.
inline bool is_import_slot(uint64_t relocation_type) {
  return relocation_type == R_PPC64_JMP_SLOT || relocation_type == R_PPC64_ADDR64;
}

struct SavedRegisters {
  std::array<uint64_t, 32> general;
  uint64_t next_instruction;
  std::array<uint64_t, 3> others;
  uint64_t link;
};

inline Registers registers_of(const SavedRegisters& saved) {
  Registers registers{saved.next_instruction, 0xffffffff, saved.general};
  registers.dwarf[kLinkRegister] = saved.link;
  return registers;
}
inline Registers registers_of(const ucontext_t& context) {
  SavedRegisters saved;
  __builtin_memcpy(&saved, context.uc_mcontext.gp_regs, sizeof saved);
  return registers_of(saved);
}

inline constexpr unsigned kMachine = EM_PPC64;
// The register points 28 KiB past the thread's control block.
inline uint64_t thread_pointer(const SavedRegisters& saved) { return saved.general[13] - 0x7000; }

inline constexpr size_t kSignalContextAt = 128;
// Its place depends on how the kernel was built. It follows a pointer to itself and one to the context, which
// in a copy of the frame still point to the original.
template <typename Read>
uint64_t signal_info_in(uint64_t frame, Read word_at) {
  const uint64_t context = frame + kSignalContextAt;
  for (uint64_t at = context + sizeof(ucontext_t); at < context + 3 * sizeof(ucontext_t); at += sizeof at)
    if (word_at(at - sizeof at) - word_at(at) == at + sizeof at - context) return at + sizeof at;
  return 0;
}

inline std::array<uint64_t, 2> place_in_context(const Registers& registers) {
  return {registers.dwarf[kStackPointer], registers.dwarf[kStackPointer + 1]};
}
inline constexpr size_t kPlaceInContext =
    offsetof(ucontext_t, uc_mcontext.gp_regs) + kStackPointer * sizeof(uint64_t);

// It overwrites the link register, so by then the function has saved its own.
[[gnu::always_inline]] inline void read_registers(Registers& registers) {
  registers.known = uint64_t{1} << kStackPointer | uint64_t{1} << kFramePointer;
  asm volatile("std 1, 8(%1); std 31, 248(%1); bcl 20, 31, 0f; 0: mflr %0"
               : "=r"(registers.pc)
               : "b"(registers.dwarf.data())
               : "lr", "memory");
}

// stdu or stdux with r1. One instruction makes a frame of any size, and writes to its lowest word.
inline bool was_making_frame(uint64_t faulting_code) {
  const uint32_t instruction = *reinterpret_cast<const uint32_t*>(faulting_code);
  return (instruction & 0xfc1f0003) == 0xf8010001 || (instruction & 0xfc1f07fe) == 0x7c01016a;
}

template <typename Read>
bool return_to_caller(Registers& registers, Read /*read*/) {
  registers.pc = registers.dwarf[kLinkRegister];
  return (registers.known >> kLinkRegister & 1) != 0;
}

// A frame does not lie beside its return address, so finding calls would not help to find frames.
inline uint64_t direct_call_target(uint64_t /*site*/, uint64_t /*code_before*/) { return 0; }

// A function of another module is never reached by a jump, so the stack shows each one anyway.
template <typename Read>
uint64_t import_slot_of_call(uint64_t /*site*/, Read /*code_at*/) {
  return 0;
}

}  // namespace ranktape::tape::processor
