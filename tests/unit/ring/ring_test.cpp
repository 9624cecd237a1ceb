// Properties of the real writer and the real reader of a tape, with fixed seeds.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <random>
#include <thread>

#include "probe/core/events.h"
#include "probe/startup/layout.h"
#include "tape/format/variables.h"
#include "tape/io/image.h"

namespace ranktape::probe {

constinit Recorder recorder{};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread{};

void* reserve_bytes(size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

namespace {

constexpr size_t kBytes = 2 * tape::kLeastBytes;
constexpr size_t kEventsInBlock = std::tuple_size_v<decltype(tape::Block::cells)> / 2;

void become_writer(size_t index) {
  this_thread.entry = &recorder.tape.threads[index];
  take_first_block();
}

// Every word follows from the first, so a mixture of two events shows.
std::array<uint64_t, 4> values_for(uint64_t word) { return {word, mix(word, 1), mix(word, 2), mix(word, 3)}; }

void write_one(uint64_t word) {
  emit({.time = word,
        .type = tape::EventType::call_begin,
        .tag = static_cast<int32_t>(word),
        .values = values_for(word)});
}

class Rings : public testing::Test {
 protected:
  void SetUp() override {
    mapping_ =
        static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    recorder.tape = lay_out(std::as_writable_bytes(std::span(mapping_, kBytes)));
    ASSERT_TRUE(start_blocks([] {}));
  }
  void TearDown() override { munmap(mapping_, kBytes); }

  tape::History whole_history() const {
    const std::string_view live(mapping_, kBytes);
    tape::History history = tape::read_history(
        tape::copy_part(live, tape::read_directory(live), tape::Part::events, {{0, live.size()}}));
    const auto is_torn = [](const tape::Event& one) {
      return one.values != values_for(one.time) || one.tag != static_cast<int32_t>(one.time);
    };
    EXPECT_EQ(std::count_if(history.events.begin(), history.events.end(), is_torn), 0);
    return history;
  }

  char* mapping_ = nullptr;
};

TEST_F(Rings, AWriterKilledAtAnyInstantLeavesAWholeHistory) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; round++) {
    TearDown();
    SetUp();
    const pid_t writer = fork();
    if (writer == 0) {
      become_writer(0);
      for (uint64_t word = 1;; word++) write_one(word);
    }
    const std::span blocks = recorder.tape.blocks;
    const uint64_t wanted = 2 + random() % (4 * blocks.size());
    while (tape::load(blocks[(wanted - 1) % blocks.size()].number) < wanted) std::this_thread::yield();
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);

    // Only the block that was being cleared may be missing.
    const std::vector<tape::Event> events = whole_history().events;
    ASSERT_GE(events.size(), (std::min(wanted, blocks.size()) - 1) * kEventsInBlock);
    ASSERT_EQ(events.back().time - events.front().time + 1, events.size());
  }
}

TEST_F(Rings, ALiveReaderNeverAcceptsATornRecord) {
  constexpr uint64_t kEvents = 100'000;
  constexpr size_t kWriters = 3;
  std::atomic<size_t> writing = kWriters;
  std::vector<std::thread> writers;
  for (size_t index = 0; index < kWriters; index++) {
    writers.emplace_back([&writing, index] {
      // The first has no block, and writes to the shared ring.
      if (index != 0) become_writer(index);
      for (uint64_t word = 1; word <= kEvents; word++) write_one(word);
      writing--;
    });
  }
  while (writing > 0 && !HasFailure()) whole_history();
  for (std::thread& writer : writers) writer.join();
  const std::vector<tape::Event> events = whole_history().events;
  EXPECT_EQ(std::ranges::count(events, kEvents, &tape::Event::time), kWriters);
  EXPECT_GE(events.size(),
            (recorder.tape.blocks.size() - 2) * kEventsInBlock + recorder.tape.shared_ring.count);
}

TEST_F(Rings, ABusyThreadLeavesAQuietOneItsLatestEvents) {
  constexpr uint64_t kQuiet = 10 * kEventsInBlock + 1;
  constexpr uint64_t kBusy = 100'000;
  const auto write_in_thread = [](size_t index, uint64_t first, uint64_t count) {
    std::thread([=] {
      become_writer(index);
      for (uint64_t word = first; word < first + count; word++) write_one(word);
    }).join();
  };
  write_in_thread(0, 1, kQuiet);
  write_in_thread(1, kQuiet + 1, kBusy);
  const tape::History history = whole_history();
  EXPECT_EQ(history.events.front().time, kQuiet - kEventsInBlock);
  EXPECT_NEAR(static_cast<double>(history.overwritten.count + history.events.size()), kQuiet + kBusy,
              kBusy / 10.0);
}

}  // namespace
}  // namespace ranktape::probe
