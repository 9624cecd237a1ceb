// The side of a test over TCP that is connected to. It listens on each interface, and echoes.
//
// A partner gets a ticket for each interface, through the directory that only the check's user can read. A
// connection that does not begin with an unused ticket is closed, and is told nothing.
#pragma once

#include <future>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "check/sockets.h"

namespace ranktape::check {

using Secret = std::array<uint64_t, 2>;

struct Ticket {
  Secret request{};
  Secret reply{};  // by which the partner knows that it has reached the right rank
};

struct Listener {
  Interface interface;
  uint16_t port = 0;
  std::string trouble;                // why there is no port
  std::map<int32_t, Ticket> tickets;  // by partner
};

struct TcpOffer {
  std::string network;  // equal for ranks that share their interfaces, whatever their hosts are called
  std::vector<Listener> listeners;
};

RANKTAPE_JSON(Ticket, request, reply)
RANKTAPE_JSON(Listener, interface, port, trouble, tickets)
RANKTAPE_JSON(TcpOffer, network, listeners)

// After the tickets, the partner sends this and then the bytes, any number of times.
struct EchoRequest {
  uint32_t bytes;
  uint32_t bytes_back;  // the first of them
};

class TcpServer {
 public:
  explicit TcpServer(std::span<const int32_t> partners);
  TcpServer(const TcpServer&) = delete;
  TcpServer& operator=(const TcpServer&) = delete;
  // Closes every socket.
  ~TcpServer();

  const TcpOffer& offer() const { return offer_; }
  // Until the partner has closed its connections.
  void wait_for(int32_t partner, uint64_t limit_ns);

 private:
  struct Guest {
    int32_t partner;
    Secret request;
    Socket socket;
    std::future<void> echoing;
  };
  struct Stranger {
    Socket socket;
    Secret request{};
    size_t received = 0;
  };

  void serve();
  // Says whether the stranger has been dealt with.
  bool hear_out(Stranger& stranger);

  TcpOffer offer_;
  std::vector<Socket> listeners_;
  std::mutex mutex_;
  std::list<Guest> guests_;
  std::atomic<bool> is_closing_ = false;
  std::thread thread_;
};

}  // namespace ranktape::check
