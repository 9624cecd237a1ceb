#include "stacks/unwind.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include <cstring>

#include "stacks/binaries.h"
#include "stacks/callees.h"
#include "stacks/python.h"
#include "tape/format/processor.h"
#include "tape/terms/sites.h"

namespace ranktape::stacks {
namespace {

namespace processor = tape::processor;

constexpr uint64_t kMostScannedBytes = 64 << 10;

// What the program counter is in. Only a function has a frame. A polling loop is often sampled in a PLT
// entry, which has no source line, and for which some linkers write no unwind information.
enum class Landing : uint8_t { function, plt, no_code };

// The vDSO has no file, but is the same in every process of a host, so our own copy will do.
Elf* own_vdso() {
  static std::string image = [] {
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (header == nullptr) return std::string();
    return std::string(reinterpret_cast<const char*>(header),
                       header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
  }();
  return elf_memory(image.data(), image.size());
}

int no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/, Dwarf_Addr /*base*/,
                  const char* /*file*/, const char* /*link*/, GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}

}  // namespace

bool read_memory(int32_t pid, uint64_t address, std::span<std::byte> to) {
  const iovec here{to.data(), to.size()};
  const iovec there{reinterpret_cast<void*>(address), to.size()};
  return process_vm_readv(pid, &here, 1, &there, 1, 0) == static_cast<ssize_t>(to.size());
}

bool Surroundings::copy(uint64_t address, std::span<std::byte> to) const {
  return live_pid != 0 ? read_memory(live_pid, address, to) : read && read(address, to);
}

tape::Descriptor Surroundings::open(const tape::Binary& binary) const {
  tape::Descriptor file =
      open_same_build(search != nullptr ? search->find(binary, true) : binary.path, binary);
  if (!file && live_pid != 0) file = open_same_build(fmt::format("/proc/{}/exe", live_pid), binary);
  return file;
}

struct Unwinder::State {
  std::vector<tape::Binary> binaries;
  Surroundings around;
  PythonReader python{binaries, around};
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl{nullptr, dwfl_end};
  const Sample* sample = nullptr;
  tape::Registers registers{};
  tape::RawStack stack{};
  std::vector<uint64_t> stack_pointers;  // of the stack's frames, or zero
  std::vector<uint64_t> signal_frames;
  uint64_t last_stack_pointer = 0;
  bool after_call = false;  // the first program counter is a return address

  bool read(uint64_t address, uint64_t& word) const {
    for (const tape::StackPage& page : sample->pages) {
      if (address - page.address > tape::kPage - sizeof word) continue;
      std::memcpy(&word, &page.bytes[address - page.address], sizeof word);
      return true;
    }
    return around.copy(address, std::as_writable_bytes(std::span(&word, 1)));
  }

  // libdw cannot follow a return address that the processor has signed.
  bool read_for_unwinding(uint64_t address, uint64_t& word) const {
    if (!read(address, word)) return false;
    if (processor::kSignsReturnAddresses && binary_at(binaries, tape::address_of(word)) != nullptr)
      word = tape::address_of(word);
    return true;
  }

  static int find_elf(Dwfl_Module* /*module*/, void** data, const char* /*name*/, Dwarf_Addr base,
                      char** /*file*/, Elf** elf) {
    State& state = *static_cast<State*>(*data);
    Surroundings& around = state.around;
    const tape::Binary& binary = *binary_at(state.binaries, base);
    if (binary.path.starts_with("linux-vdso") && (around.live_pid != 0 || !around.vdso.empty()))
      *elf = around.live_pid != 0 ? own_vdso() : elf_memory(around.vdso.data(), around.vdso.size());
    const tape::Descriptor file = around.open(binary);
    return file ? fcntl(file.get(), F_DUPFD_CLOEXEC, 0) : -1;
  }

  static bool set_registers(Dwfl_Thread* thread, void* argument) {
    const State& state = *static_cast<State*>(argument);
    for (unsigned i = 0; i < processor::kRegisterCount; i++)
      if (((state.registers.known >> i) & 1) != 0)
        dwfl_thread_state_registers(thread, processor::dwarf_number(i), 1, &state.registers.dwarf[i]);
    dwfl_thread_state_register_pc(thread, state.registers.pc - (state.after_call ? 1 : 0));
    return true;
  }

  static int add_frame(Dwfl_Frame* frame, void* argument) {
    State& state = *static_cast<State*>(argument);
    Dwarf_Addr pc = 0;
    bool is_exact = false;
    if (!dwfl_frame_pc(frame, &pc, &is_exact)) return DWARF_CB_ABORT;
    // Without unwind tables libdw follows frame pointers, which in optimized code can lead anywhere.
    if (!state.stack.addresses.empty() && binary_at(state.binaries, pc) == nullptr) return DWARF_CB_ABORT;
    state.stack.truncated = state.stack.addresses.size() == kMostFrames;
    if (state.stack.truncated) return DWARF_CB_ABORT;
    // libdw gives exact addresses for a handler's trampoline and for the frame that it interrupted.
    Dwarf_Word top = 0;
    if (dwfl_frame_reg(frame, processor::kStackPointer, &top) != 0) top = 0;
    if (is_exact && state.last_stack_pointer != 0) state.signal_frames.push_back(state.last_stack_pointer);
    const bool may_be_trampoline =
        is_exact && !state.stack.addresses.empty() && state.last_stack_pointer == 0;
    state.last_stack_pointer = may_be_trampoline ? top : 0;
    state.stack_pointers.push_back(top);
    state.stack.addresses.push_back(is_exact ? pc : pc - 1);
    return DWARF_CB_OK;
  }

  void walk() {
    stack.addresses.clear();
    stack_pointers.clear();
    signal_frames.clear();
    last_stack_pointer = 0;
    dwfl_getthread_frames(dwfl.get(), 1, add_frame, this);
    if (stack.addresses.empty()) stack.addresses.push_back(registers.pc - (after_call ? 1 : 0));
  }

  // /proc does not give the frame pointer of a sleeping thread. So scan the stack for the return address of a
  // direct call to the last function that was unwound: its frame pointer points just below that.
  bool find_frame_pointer() {
    const uint64_t pc = stack.addresses.back();
    Dwfl_Module* module = dwfl_addrmodule(dwfl.get(), pc);
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    if (module == nullptr ||
        dwfl_module_addrinfo(module, pc, &offset, &symbol, nullptr, nullptr, nullptr) == nullptr)
      return false;
    uint64_t site = 0;
    for (uint64_t at = stack.stack_pointer; at < stack.stack_pointer + kMostScannedBytes && read(at, site);
         at += sizeof site) {
      if (binary_at(binaries, site) == nullptr ||
          processor::direct_call_target(
              site, code_at(dwfl_addrmodule(dwfl.get(), site), site - sizeof site)) != pc - offset)
        continue;
      registers.dwarf[processor::kFramePointer] = at - sizeof site;
      registers.known |= uint64_t{1} << processor::kFramePointer;
      return true;
    }
    return false;
  }

  Landing landing() const {
    Dwfl_Module* module = dwfl_addrmodule(dwfl.get(), registers.pc);
    Dwarf_Addr offset = registers.pc;
    Dwarf_Addr bias = 0;
    if (module == nullptr) return Landing::no_code;
    Elf* elf = dwfl_module_getelf(module, &bias);
    if (elf == nullptr) return Landing::function;
    GElf_Shdr header{};
    Elf_Scn* section = dwfl_module_address_section(module, &offset, &bias);
    if (section == nullptr || gelf_getshdr(section, &header) == nullptr ||
        (header.sh_flags & SHF_EXECINSTR) == 0)
      return Landing::no_code;
    size_t names = 0;
    const char* name = elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header.sh_name) : nullptr;
    return name != nullptr && std::string_view(name).starts_with(".plt") ? Landing::plt : Landing::function;
  }
};

Unwinder::Unwinder(std::vector<tape::Binary> binaries, Surroundings surroundings)
    : state_(new State{std::move(binaries), std::move(surroundings)}) {
  static const Dwfl_Callbacks files{.find_elf = State::find_elf, .find_debuginfo = no_debug_file};
  static const Dwfl_Thread_Callbacks threads{
      .next_thread = [](Dwfl*, void*, void**) -> pid_t { return 0; },
      .get_thread =
          [](Dwfl*, pid_t, void* state, void** argument) {
            *argument = state;
            return true;
          },
      .memory_read =
          [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* state) {
            return static_cast<State*>(state)->read_for_unwinding(address, *word);
          },
      .set_initial_registers = State::set_registers};
  state_->dwfl.reset(dwfl_begin(&files));
  Dwfl* dwfl = state_->dwfl.get();
  for (const tape::Binary& binary : state_->binaries) {
    Dwfl_Module* module = binary_at(state_->binaries, binary.low) == &binary
                              ? dwfl_report_module(dwfl, binary.path.c_str(), binary.low, binary.high)
                              : nullptr;
    void** data = nullptr;
    if (module == nullptr) continue;
    dwfl_module_info(module, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *data = state_.get();
  }
  dwfl_report_end(dwfl, nullptr, nullptr);
  dwfl_attach_state(dwfl, nullptr, 1, &threads, state_.get());
}

Unwinder::Unwinder(Unwinder&& other) noexcept = default;
Unwinder::~Unwinder() = default;

const std::vector<uint64_t>& Unwinder::signal_frames() const { return state_->signal_frames; }

PythonReader& Unwinder::python() { return state_->python; }

tape::RawStack Unwinder::unwind(const Sample& sample) {
  State& state = *state_;
  state.sample = &sample;
  state.registers = sample.registers;
  state.stack = {sample.tid, sample.registers.dwarf[processor::kStackPointer], {}, false};
  if (sample.registers.known == 0) return state.stack;
  tape::Registers caller = state.registers;
  const Landing landing = state.landing();
  state.after_call = landing != Landing::function &&
                     processor::return_to_caller(
                         caller, [&](uint64_t at, uint64_t& word) { return state.read(at, word); }) &&
                     binary_at(state.binaries, caller.pc) != nullptr;
  if (state.after_call) state.registers = caller;
  state.walk();
  if (((state.registers.known >> processor::kFramePointer) & 1) == 0 && state.find_frame_pointer())
    state.walk();
  if (state.after_call && landing == Landing::no_code) {
    state.stack.addresses.insert(state.stack.addresses.begin(), sample.registers.pc);
    state.stack_pointers.insert(state.stack_pointers.begin(), state.stack.stack_pointer);
  }
  state.python.add_frames(state.stack, state.stack_pointers);
  return state.stack;
}

}  // namespace ranktape::stacks
