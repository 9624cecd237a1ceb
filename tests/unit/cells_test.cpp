// Expanding a thread's cells to events.
#include "tape/io/cells.h"

#include <gtest/gtest.h>

namespace ranktape::tape {
namespace {

class Cells : public testing::Test {
 protected:
  static constexpr uint32_t kSend = 0x1001;
  static constexpr uint32_t kReceive = 0x1002;

  void add_call(uint32_t descriptor, uint64_t time, uint64_t span) {
    add({Cell::head_of(CellKind::call, descriptor, 7), {time, 4 | span << 32, 1}});
  }
  void add(const Cell& cell) { blocks_.back().cells[used_++] = cell; }
  void begin_block(uint64_t number, uint64_t previous, uint64_t time) {
    blocks_.push_back({number, previous, time, 100});
    used_ = 0;
  }

  History expanded() const {
    const std::array<CallDescriptor, 2> descriptors{
        {{kSend, {.peer = 1, .call = Call::MPI_Send}}, {kReceive, {.peer = 1, .call = Call::MPI_Recv}}}};
    return expand_cells(blocks_, descriptors);
  }

  using Timed = std::vector<std::pair<EventType, uint64_t>>;
  Timed timed_types() const {
    Timed all;
    for (const Event& event : expanded().events) all.emplace_back(event.type, event.time);
    return all;
  }

  std::vector<Block> blocks_;
  size_t used_ = 0;
};

TEST_F(Cells, StepsComeBetweenTheEntryAndTheReturn) {
  using enum EventType;
  begin_block(1, 0, 900);
  add_call(kSend, 1000, 41);
  add({Cell::head_of(CellKind::transfer, static_cast<uint32_t>(transfer_send), 4)});
  add({Cell::head_of(CellKind::flush_done)});
  add_call(kSend, 2000, 0);
  add({Cell::head_of(CellKind::flush_begun)});
  EXPECT_EQ(timed_types(), (Timed{{call_begin, 1000},
                                  {transfer_send, 1000},
                                  {flush_begin, 1000},
                                  {flush_end, 1000},
                                  {call_end, 1040},
                                  {call_begin, 2000},
                                  {flush_begin, 2000}}));
}

TEST_F(Cells, TheTimeThatWasNotMeasuredGoesToTheReceive) {
  using enum EventType;
  begin_block(1, 0, 900);
  add_call(kReceive, 1000, 2);
  add_call(kSend, 1009, 492);
  add_call(kReceive, 1600, 2);
  EXPECT_EQ(timed_types(), (Timed{{call_begin, 1000},
                                  {call_end, 1499},
                                  {call_begin, 1499},
                                  {call_end, 1500},
                                  {call_begin, 1600},
                                  {call_end, 1601}}));
}

TEST_F(Cells, ACallWhoseDescriptorHasGoneToOthersCountsAsOverwritten) {
  begin_block(1, 0, 900);
  add_call(kSend + 0x1000, 1000, 41);
  EXPECT_TRUE(expanded().events.empty());
  EXPECT_EQ(expanded().overwritten.count, 1U);
}

TEST_F(Cells, AHistoryIsWholeOnlyAfterItsLastGap) {
  begin_block(5, 4, 5000);
  add_call(kSend, 5100, 41);
  begin_block(2, 1, 2000);
  add_call(kSend, 2100, 41);
  begin_block(6, 5, 6000);
  const History history = expanded();
  EXPECT_EQ(history.events.front().time, 2100U);
  EXPECT_EQ(history.overwritten.whole_from, 5000U);
  EXPECT_GT(history.overwritten.count, 0U);
}

}  // namespace
}  // namespace ranktape::tape
