#include "probe/paths/stack_walk.h"

#include <gnu/libc-version.h>

#include "probe/core/threads.h"
#include "probe/paths/frame_rule.h"
#include "probe/tables/modules.h"
#include "tape/format/processor.h"
#include "tape/terms/sites.h"

namespace ranktape::probe {
namespace {

class StackWalker {
 public:
  explicit StackWalker(const tape::Registers& registers)
      : address_(registers.pc),
        bottom_(registers.dwarf[tape::processor::kStackPointer]),
        stack_pointer_(bottom_),
        frame_pointer_(registers.dwarf[tape::processor::kFramePointer]) {}

  // Moves to the caller, and gives the slot that led there.
  std::optional<ReturnSlot> step() {
    const std::optional<FrameRule> rule = rule_here();
    if (!rule) return std::nullopt;
    uint64_t above = rule->base == FrameRule::Base::stack_pointer ? stack_pointer_ : frame_pointer_;
    above += static_cast<uint64_t>(rule->offset);
    if (rule->base == FrameRule::Base::saved_by_frame_pointer) above = word_at(above);
    const uint64_t slot = above + static_cast<uint64_t>(rule->return_address.value_or(0));
    const uint64_t value = word_at(slot);
    if (above <= stack_pointer_ || value == 0) return std::nullopt;
    if (rule->is_frame_pointer_chained) frame_pointer_ = word_at(frame_pointer_);
    if (rule->frame_pointer) frame_pointer_ = word_at(above + static_cast<uint64_t>(*rule->frame_pointer));
    stack_pointer_ = above;
    address_ = tape::address_of(value) - 1;
    return ReturnSlot{reinterpret_cast<const uint64_t*>(slot), value};
  }

  uint64_t address() const { return address_; }
  uint64_t stack_pointer() const { return stack_pointer_; }

 private:
  // Zero outside the part of the stack that is in use.
  uint64_t word_at(uint64_t address) const {
    const bool is_in_stack = address >= bottom_ && address < this_thread.stack_top && address % 8 == 0;
    return is_in_stack ? *reinterpret_cast<const uint64_t*>(address) : 0;
  }

  std::optional<FrameRule> rule_here() {
    if (!module_.contains(address_)) {
      unwind_index_ = nullptr;
      with_module_at(address_, [&](const dl_phdr_info& module) {
        module_ = range_of(module);
        unwind_index_ = unwind_index_of(module);
      });
    }
    return unwind_index_ != nullptr ? frame_rule_at(unwind_index_, address_) : std::nullopt;
  }

  uint64_t address_;
  uint64_t bottom_;
  uint64_t stack_pointer_;
  uint64_t frame_pointer_;
  AddressRange module_{};
  const uint8_t* unwind_index_ = nullptr;
};

}  // namespace

[[gnu::noinline]] size_t find_return_slots(uint64_t frame, PathDepth depth, std::span<ReturnSlot> slots) {
  if (this_thread.stack_top - frame >= this_thread.stack_bytes) return 0;
  const AddressRange program = program_range();
  const AddressRange libc = module_range_at(reinterpret_cast<uint64_t>(gnu_get_libc_version()));
  tape::Registers registers{};
  tape::processor::read_registers(registers);
  StackWalker walker(registers);
  while (walker.stack_pointer() < frame)
    if (!walker.step()) return 0;
  size_t count = 0;
  while (count < slots.size() && (depth == PathDepth::whole || !program.contains(walker.address()))) {
    const std::optional<ReturnSlot> slot = walker.step();
    if (!slot || libc.contains(walker.address())) break;
    slots[count++] = *slot;
  }
  return count;
}

}  // namespace ranktape::probe
