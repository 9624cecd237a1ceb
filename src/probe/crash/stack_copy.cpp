#include "probe/crash/stack_copy.h"

#include "probe/startup/tape_file.h"
#include "probe/tables/lock_free.h"

namespace ranktape::probe {

void copy_stack(const tape::Registers& registers, uint64_t anchor, std::span<tape::StackPage> pages) {
  for (tape::StackPage& page : pages) withdraw(page);
  size_t used = 0;
  const auto copy = [&](uint64_t address) {
    address = address / tape::kPage * tape::kPage;
    for (const tape::StackPage& page : pages.first(used))
      if (page.address == address) return true;
    if (used == pages.size() || address == 0 ||
        !copy_into_tape(pages[used].bytes.data(), address, tape::kPage))
      return false;
    tape::store(pages[used++].address, address);
    return true;
  };

  // After an overflow the stack pointer is in no mapping. The callers are then just above it, at the frame
  // pointer, or, past one huge frame, near the base of the stack.
  const size_t from_top = anchor != 0 ? pages.size() - pages.size() / 4 : pages.size();
  const uint64_t top = registers.dwarf[tape::processor::kStackPointer];
  for (size_t i = 0; i < from_top; i++)
    if (!copy(top + i * tape::kPage) && used > 0) break;
  if (const uint64_t frame = registers.dwarf[tape::processor::kFramePointer];
      frame > top && frame <= anchor + tape::kPage)
    copy(frame);
  for (size_t i = 0; i < pages.size() / 4 && anchor != 0; i++) copy(anchor + tape::kPage - i * tape::kPage);
}

}  // namespace ranktape::probe
