// One suite for both back ends: shm, or with RANKTAPE_TEST_VERBS set, verbs. The peer is a process of its
// own.
#include "transports/transport.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

namespace ranktape::transports {
namespace {

constexpr size_t kBytes = 64 << 10;

struct Side {
  Side(int own_socket, uint8_t rights)
      : socket(own_socket), region(transport->register_region(kBytes, rights)), key(swap(region->key())) {
    endpoint->limit_ns = 60 * kSecond;
    endpoint->connect(swap(endpoint->address()));
    meet();
  }

  template <typename Value>
  Value swap(Value value) const {
    if (write(socket, &value, sizeof value) < 0 || read(socket, &value, sizeof value) <= 0)
      throw std::runtime_error("the other side is gone");
    return value;
  }
  void meet() const { swap(0); }
  std::span<uint8_t> bytes() const { return {reinterpret_cast<uint8_t*>(region->memory().data()), kBytes}; }
  void put(size_t count, uint64_t offset) const {
    endpoint->put(*region, region->memory().first(count), key, offset);
  }
  void get(size_t count, uint64_t offset) const {
    endpoint->get(*region, region->memory().first(count), key, offset);
  }
  void send(const std::string& text) const { endpoint->send(std::as_bytes(std::span(text))); }
  std::string receive(size_t room = kLongestMessage) const {
    std::string text(room, ' ');
    text.resize(endpoint->receive(std::as_writable_bytes(std::span(text))));
    return text;
  }

  int socket;
  std::unique_ptr<Transport> transport = getenv("RANKTAPE_TEST_VERBS") != nullptr ? open_verbs() : open_shm();
  std::unique_ptr<Region> region;
  std::unique_ptr<Endpoint> endpoint = transport->open_endpoint();
  Key key;
};

class Connected : public testing::Test {
 protected:
  // The peer lives on after `body`, until the test ends.
  template <typename Body>
  Side& start(Body body, uint8_t rights = tape::kRemoteWrite | tape::kRemoteRead) {
    std::array<int, 2> sockets{};
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data());
    if ((peer_ = fork()) == 0) {
      alarm(120);
      try {
        Side side(sockets[1], rights);
        body(side);
        for (;;) pause();
      } catch (const std::exception& error) {
        fprintf(stderr, "the peer failed: %s\n", error.what());
      }
      _exit(1);
    }
    close(sockets[1]);
    return side_.emplace(sockets[0], rights);
  }

  void kill_peer() {
    if (peer_ > 0 && kill(peer_, SIGKILL) == 0) waitpid(peer_, nullptr, 0);
    peer_ = 0;
  }
  void TearDown() override { kill_peer(); }

  template <typename Step>
  std::optional<Fault> fault_of(Step step) {
    try {
      step();
      if (side_) side_->endpoint->flush();
    } catch (const Error& error) {
      return error.fault;
    }
    return std::nullopt;
  }

 private:
  pid_t peer_ = 0;
  std::optional<Side> side_;
};

void idle(Side& /*side*/) {}

TEST_F(Connected, APutLandsBeforeTheNextMessage) {
  const Side& side = start([](Side& peer) {
    peer.receive();
    peer.send(std::to_string(std::accumulate(peer.bytes().begin(), peer.bytes().end(), 0)) + " " +
              std::to_string(peer.bytes().back()));
  });
  std::fill_n(side.bytes().begin(), 1000, 3);
  side.put(1000, kBytes - 1000);
  side.send("");
  EXPECT_EQ(side.receive(), "3000 3");
}

TEST_F(Connected, AGetReadsThePeersMemory) {
  const Side& side = start([](Side& peer) {
    std::iota(peer.bytes().begin(), peer.bytes().end(), 0);
    peer.meet();
  });
  side.meet();
  side.get(3, 261);
  side.endpoint->flush();
  EXPECT_EQ(std::vector(side.bytes().begin(), side.bytes().begin() + 4), (std::vector<uint8_t>{5, 6, 7, 0}));
}

TEST_F(Connected, MoreMessagesThanTheQueueHoldsKeepTheirOrder) {
  constexpr size_t kCount = 100;
  const auto message = [](size_t i) {
    return std::string(i * kLongestMessage / (kCount - 1), static_cast<char>(i));
  };
  const Side& side = start([&](Side& peer) {
    for (size_t i = 0; i < kCount; i++) peer.send(message(i));
  });
  for (size_t i = 0; i < kCount; i++) ASSERT_EQ(side.receive(), message(i));
}

TEST_F(Connected, AMessageOutlastsTooLittleRoom) {
  const Side& side = start([](Side& peer) { peer.send("hello"); });
  EXPECT_EQ(fault_of([&] { side.receive(4); }), Fault::bad_argument);
  EXPECT_EQ(side.receive(), "hello");
}

TEST_F(Connected, ARangePastTheEndIsRefusedForGood) {
  const Side& side = start(idle);
  EXPECT_EQ(fault_of([&] { side.put(8, kBytes - 8); }), std::nullopt);
  EXPECT_EQ(fault_of([&] { side.put(8, kBytes - 7); }), Fault::refused);
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), Fault::refused);
}

TEST_F(Connected, ARangeThatWrapsIsRefused) {
  const Side& side = start(idle);
  EXPECT_EQ(fault_of([&] { side.get(8, UINT64_MAX - 3); }), Fault::refused);
}

TEST_F(Connected, AWrongKeyIsRefused) {
  Side& side = start(idle);
  side.key.number ^= 0x10000;
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), Fault::refused);
}

TEST_F(Connected, AStaleKeyIsRefused) {
  const Side& side = start([](Side& peer) {
    peer.meet();
    peer.region->deregister();
    peer.meet();
  });
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), std::nullopt);
  side.meet();
  side.meet();
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), Fault::refused);
}

TEST_F(Connected, AMissingRightIsRefused) {
  const Side& side = start(idle, tape::kRemoteRead);
  EXPECT_EQ(fault_of([&] { side.get(8, 0); }), std::nullopt);
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), Fault::refused);
}

TEST_F(Connected, WrongUseIsAnErrorThatDoesNoHarm) {
  const Side& side = start(idle);
  std::array<std::byte, 8> elsewhere{};
  EXPECT_EQ(fault_of([&] { side.endpoint->put(*side.region, elsewhere, side.key, 0); }), Fault::bad_argument);
  EXPECT_EQ(fault_of([&] { side.send(std::string(kLongestMessage + 1, ' ')); }), Fault::bad_argument);
  EXPECT_EQ(fault_of([&] { side.transport->open_endpoint()->flush(); }), Fault::bad_argument);
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), std::nullopt);
  side.endpoint->close();
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), Fault::bad_argument);
}

TEST_F(Connected, APutToADeadPeerFails) {
  const Side& side = start(idle);
  side.put(8, 0);
  side.endpoint->flush();
  kill_peer();
  EXPECT_EQ(fault_of([&] { side.put(8, 0); }), Fault::peer_gone);
}

TEST_F(Connected, AReceiveFromADeadPeerFails) {
  const Side& side = start(idle);
  kill_peer();
  EXPECT_EQ(fault_of([&] { side.receive(); }), Fault::peer_gone);
}

TEST_F(Connected, ASendToAClosedEndpointFails) {
  const Side& side = start([](Side& peer) {
    peer.endpoint->close();
    peer.meet();
  });
  side.meet();
  EXPECT_EQ(fault_of([&] { side.send("late"); }), Fault::peer_gone);
}

TEST_F(Connected, ASilentPeerIsATimeOut) {
  const Side& side = start(idle);
  side.endpoint->limit_ns = 20 * kMillisecond;
  EXPECT_EQ(fault_of([&] { side.receive(); }), Fault::timed_out);
}

}  // namespace
}  // namespace ranktape::transports
