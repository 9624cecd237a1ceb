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

namespace {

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
    mapping_ = static_cast<char*>(
        mmap(nullptr, tape::kLeastBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    recorder.tape = lay_out(std::as_writable_bytes(std::span(mapping_, tape::kLeastBytes)));
  }
  void TearDown() override { munmap(mapping_, tape::kLeastBytes); }

  std::vector<tape::Event> whole_events() const {
    const std::string_view live(mapping_, tape::kLeastBytes);
    const tape::History history = tape::read_history(
        tape::copy_part(live, tape::read_directory(live), tape::Part::events, {{0, live.size()}}));
    const auto is_torn = [](const tape::Event& one) {
      return one.values != values_for(one.time) || one.tag != static_cast<int32_t>(one.time);
    };
    EXPECT_EQ(std::count_if(history.events.begin(), history.events.end(), is_torn), 0);
    return history.events;
  }

  char* mapping_ = nullptr;
};

TEST_F(Rings, AWriterKilledAtAnyInstantLeavesAWholeHistory) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; round++) {
    TearDown();
    SetUp();
    Ring& ring = recorder.tape.thread_rings[1];
    const pid_t writer = fork();
    if (writer == 0) {
      this_thread.ring = &ring;
      for (uint64_t word = 1;; word++) write_one(word);
    }
    const uint64_t wanted = 1 + random() % (4 * ring.count);
    while (tape::load(ring.events[(wanted - 1) % ring.count].number) < wanted) std::this_thread::yield();
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);

    // Only the slot that was being written may be missing.
    const std::vector<tape::Event> events = whole_events();
    ASSERT_GE(events.size(), std::min(wanted, ring.count - 1));
    ASSERT_EQ(events.back().time - events.front().time + 1, events.size());
  }
}

TEST_F(Rings, ALiveReaderNeverAcceptsATornRecord) {
  constexpr uint64_t kEvents = 100'000;
  std::atomic<int> writing = 3;
  std::vector<std::thread> writers;
  for (Ring* ring :
       {&recorder.tape.thread_rings[1], &recorder.tape.thread_rings[2], static_cast<Ring*>(nullptr)}) {
    writers.emplace_back([&writing, ring] {
      this_thread.ring = ring;
      for (uint64_t word = 1; word <= kEvents; word++) write_one(word);
      writing--;
    });
  }
  while (writing > 0 && !HasFailure()) whole_events();
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(whole_events().size(), 2 * recorder.tape.thread_rings[1].count + recorder.tape.shared_ring.count);
}

}  // namespace
}  // namespace ranktape::probe
