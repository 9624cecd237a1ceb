#include "probe/paths/frame_rule.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "tape/format/processor.h"

namespace ranktape::probe {
namespace {

// The numbers that DWARF gives the instructions of an unwind table.
enum class Cfa : uint8_t {
  nop = 0x00,
  advance_loc1 = 0x02,
  advance_loc2 = 0x03,
  advance_loc4 = 0x04,
  offset_extended = 0x05,
  restore_extended = 0x06,
  undefined = 0x07,
  same_value = 0x08,
  in_register = 0x09,
  remember_state = 0x0a,
  restore_state = 0x0b,
  def_cfa = 0x0c,
  def_cfa_register = 0x0d,
  def_cfa_offset = 0x0e,
  def_cfa_expression = 0x0f,
  expression = 0x10,
  offset_extended_sf = 0x11,
  negate_ra_state = 0x2d,
  args_size = 0x2e,
  // These have an operand in their lower six bits.
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
};

constexpr uint8_t kFromFramePointer = 0x70 + tape::processor::kFramePointer;  // DW_OP_bregN
constexpr uint8_t kDereference = 0x06;                                        // DW_OP_deref

struct TableCursor {
  const uint8_t* at;

  template <typename Number>
  Number fixed() {
    Number number;
    std::memcpy(&number, at, sizeof number);
    at += sizeof number;
    return number;
  }

  // LEB128
  int64_t number(bool is_signed = false) {
    uint64_t value = 0;
    unsigned shift = 0;
    for (bool more = true; more; shift += 7) {
      more = (*at & 0x80) != 0;
      value |= uint64_t{*at++ & 0x7fU} << shift % 64;
    }
    if (is_signed && shift < 64 && (at[-1] & 0x40) != 0) value |= ~uint64_t{0} << shift;
    return static_cast<int64_t>(value);
  }

  // The lower bits of an encoding give the size.
  uint64_t encoded(uint8_t encoding) { return (encoding & 7) == 3 ? fixed<uint32_t>() : fixed<uint64_t>(); }

  // Skips a block that begins with its length, and gives a cursor at its contents.
  TableCursor block() {
    const int64_t length = number();
    at += length;
    return {at - length};
  }
};

// What the entries of several functions share: DWARF's CIE.
struct CommonEntry {
  int64_t code_unit = 0;
  int64_t data_unit = 0;
  int64_t return_register = 0;
  uint8_t address_encoding = 0;
  std::span<const uint8_t> instructions;
};

std::optional<CommonEntry> read_common_entry(TableCursor cursor) {
  const auto length = cursor.fixed<uint32_t>();
  const uint8_t* end = cursor.at + length;
  cursor.at += sizeof(uint32_t) + 1;  // its id and version
  const std::string_view augmentation = reinterpret_cast<const char*>(cursor.at);
  if (!augmentation.starts_with('z') || augmentation.ends_with('S')) return std::nullopt;
  cursor.at += augmentation.size() + 1;
  CommonEntry common{cursor.number(), cursor.number(true), cursor.number()};
  TableCursor extra = cursor.block();
  for (const char letter : augmentation) {
    if (letter == 'R') common.address_encoding = extra.fixed<uint8_t>();
    if (letter == 'L') extra.at++;
    if (letter == 'P') extra.encoded(extra.fixed<uint8_t>());
  }
  common.instructions = {cursor.at, end};
  return common;
}

class RuleBuilder {
 public:
  // `distance` is how far into its function the instruction is.
  RuleBuilder(const CommonEntry& common, int64_t distance) : common_(common), distance_(distance) {}

  std::optional<FrameRule> build(std::span<const uint8_t> instructions) {
    if (!run(common_.instructions)) return std::nullopt;
    initial_ = rule_;
    if (!run(instructions) || rule_.base == FrameRule::Base::unknown || !rule_.return_address)
      return std::nullopt;
    return rule_;
  }

 private:
  bool run(std::span<const uint8_t> instructions) {
    cursor_ = {instructions.data()};
    while (distance_ >= 0 && cursor_.at < instructions.data() + instructions.size())
      if (!step()) return false;
    return true;
  }

  bool step() {
    const auto byte = cursor_.fixed<uint8_t>();
    const int operand = byte & 0x3f;
    switch (static_cast<Cfa>(byte != operand ? byte & 0xc0 : byte)) {
      case Cfa::nop:
      case Cfa::negate_ra_state: break;
      case Cfa::args_size: cursor_.number(); break;
      case Cfa::advance_loc: advance(operand); break;
      case Cfa::advance_loc1: advance(cursor_.fixed<uint8_t>()); break;
      case Cfa::advance_loc2: advance(cursor_.fixed<uint16_t>()); break;
      case Cfa::advance_loc4: advance(cursor_.fixed<uint32_t>()); break;
      case Cfa::offset: read_offset(operand, false); break;
      case Cfa::offset_extended: read_offset(cursor_.number(), false); break;
      case Cfa::offset_extended_sf: read_offset(cursor_.number(), true); break;
      case Cfa::restore: restore(operand); break;
      case Cfa::restore_extended: restore(cursor_.number()); break;
      case Cfa::undefined:
      case Cfa::same_value: place(cursor_.number(), std::nullopt); break;
      case Cfa::in_register: place(cursor_.number(), std::nullopt), cursor_.number(); break;
      case Cfa::def_cfa: read_base(), rule_.offset = cursor_.number(); break;
      case Cfa::def_cfa_register: read_base(); break;
      case Cfa::def_cfa_offset: rule_.offset = cursor_.number(); break;
      case Cfa::def_cfa_expression: read_base_expression(); break;
      case Cfa::expression: return read_expression(cursor_.number());
      case Cfa::remember_state: return depth_ < remembered_.size() && (remembered_[depth_++] = rule_, true);
      case Cfa::restore_state: return depth_ > 0 && (rule_ = remembered_[--depth_], true);
      default: return false;
    }
    return true;
  }

  void advance(int64_t units) { distance_ -= units * common_.code_unit; }

  void place(int64_t which, std::optional<int64_t> offset) {
    if (which == common_.return_register) rule_.return_address = offset;
    if (which != tape::processor::kFramePointer) return;
    rule_.frame_pointer = offset;
    rule_.is_frame_pointer_chained = false;
  }

  void read_offset(int64_t which, bool is_signed) {
    place(which, cursor_.number(is_signed) * common_.data_unit);
  }

  void restore(int64_t which) {
    place(which, which == common_.return_register ? initial_.return_address : initial_.frame_pointer);
  }

  void read_base() {
    const int64_t which = cursor_.number();
    rule_.base = which == tape::processor::kStackPointer   ? FrameRule::Base::stack_pointer
                 : which == tape::processor::kFramePointer ? FrameRule::Base::frame_pointer
                                                           : FrameRule::Base::unknown;
  }

  void read_base_expression() {
    TableCursor expression = cursor_.block();
    rule_.base = FrameRule::Base::unknown;
    if (expression.fixed<uint8_t>() != kFromFramePointer) return;
    rule_.offset = expression.number(true);
    if (expression.at + 1 == cursor_.at && *expression.at == kDereference)
      rule_.base = FrameRule::Base::saved_by_frame_pointer;
  }

  bool read_expression(int64_t which) {
    TableCursor expression = cursor_.block();
    place(which, std::nullopt);
    if (which != tape::processor::kFramePointer) return true;
    rule_.is_frame_pointer_chained = true;
    return expression.fixed<uint8_t>() == kFromFramePointer && expression.number(true) == 0;
  }

  const CommonEntry& common_;
  int64_t distance_;
  TableCursor cursor_{};
  FrameRule rule_;
  FrameRule initial_;
  std::array<FrameRule, 4> remembered_;
  size_t depth_ = 0;
};

// A row of the sorted index. Both are offsets from the index's start.
struct IndexRow {
  int32_t function;
  int32_t entry;
};

}  // namespace

const uint8_t* unwind_index_of(const dl_phdr_info& module) {
  // Its version, and the encodings that all linkers use.
  constexpr std::array<uint8_t, 4> kUsualStart = {1, 0x1b, 0x03, 0x3b};
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const auto* index = reinterpret_cast<const uint8_t*>(module.dlpi_addr + segment.p_vaddr);
    if (segment.p_type == PT_GNU_EH_FRAME && std::equal(kUsualStart.begin(), kUsualStart.end(), index))
      return index;
  }
  return nullptr;
}

std::optional<FrameRule> frame_rule_at(const uint8_t* unwind_index, uint64_t address) {
  TableCursor cursor{unwind_index + 8};
  const auto count = cursor.fixed<uint32_t>();
  const std::span rows(reinterpret_cast<const IndexRow*>(cursor.at), count);
  const auto wanted = static_cast<int64_t>(address - reinterpret_cast<uint64_t>(unwind_index));
  const auto after = std::ranges::upper_bound(rows, wanted, {}, &IndexRow::function);
  if (after == rows.begin()) return std::nullopt;
  const int64_t distance = wanted - after[-1].function;

  cursor = {unwind_index + after[-1].entry};
  const auto length = cursor.fixed<uint32_t>();
  const uint8_t* start = cursor.at;
  const std::optional<CommonEntry> common = read_common_entry({start - cursor.fixed<uint32_t>()});
  if (!common) return std::nullopt;
  cursor.encoded(common->address_encoding);
  if (static_cast<uint64_t>(distance) >= cursor.encoded(common->address_encoding)) return std::nullopt;
  cursor.block();
  return RuleBuilder(*common, distance).build({cursor.at, start + length});
}

}  // namespace ranktape::probe
