// A small one-sided transport: connect, register, put, get, send, flush and close. It records itself when the
// process has a recorder. One thread uses a transport at a time, and it outlives its regions and endpoints.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "tape/format/clock.h"

namespace ranktape::transports {

inline constexpr size_t kLongestMessage = 4096;
inline constexpr uint64_t kForever = UINT64_MAX;
inline constexpr const char* kNoDevice = "there is no verbs device";

enum class Fault : uint8_t {
  unavailable,  // no device, or no room
  bad_argument,
  refused,  // by the peer: a bad key, range or right
  peer_gone,
  timed_out,
  other,
};

// An error whose status is not `success` breaks the endpoint, and later operations on it throw the same
// error.
struct Error : std::runtime_error {
  Error(Fault kind, const std::string& text, tape::Status code = tape::Status::success)
      : std::runtime_error(text), fault(kind), status(code) {}
  Fault fault;
  tape::Status status;
};

// Key and Address are plain bytes, which the caller has to get to the peer by some other means.
struct Key {
  uint64_t address;
  uint64_t bytes;
  uint32_t number;
};
using Address = std::array<uint64_t, 8>;

// Memory that the transport has allocated and registered.
class Region {
 public:
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  std::span<std::byte> memory() const { return {reinterpret_cast<std::byte*>(key_.address), key_.bytes}; }
  const Key& key() const { return key_; }
  // The memory stays until the region is destroyed, which also deregisters it.
  void deregister();
  // The descriptor of the file that backs the region, or -1.
  virtual int descriptor() const { return -1; }

 protected:
  Region() = default;
  // A back end's destructor calls this.
  void retire(uint64_t site);

  Key key_{};

 private:
  friend class Transport;
  virtual void withdraw() = 0;

  bool is_registered_ = true;
};

// All operations throw Error. The error of a put or get may be thrown by a later call, at the latest by the
// next flush.
class Endpoint {
 public:
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;

  // The first word of an address is unique to its endpoint.
  const Address& address() const { return address_; }
  // Both sides have to be connected before either sends.
  void connect(const Address& peer);

  // `local` is a part of `region`, and is in use until the next flush. `offset` is into the peer's region.
  void put(const Region& region, std::span<const std::byte> local, const Key& key, uint64_t offset);
  void get(const Region& region, std::span<std::byte> local, const Key& key, uint64_t offset);
  // Messages arrive in order, and after the puts before them.
  void send(std::span<const std::byte> message);
  // Gives the message's length.
  size_t receive(std::span<std::byte> room);
  // Waits until all earlier operations have completed. A send may complete only once the peer has received
  // it.
  void flush();
  // The destructor closes the endpoint too.
  void close();

  // How long any call waits. A dead peer is noticed sooner, within about two seconds.
  uint64_t limit_ns = 10 * kSecond;

 protected:
  Endpoint() = default;
  // A back end's destructor calls this.
  void retire(uint64_t site);
  // Spins, and then yields, until `is_done`. Now and then it asks whether the peer is gone.
  template <typename Test>
  void await(Test is_done) {
    for (Patience patience; !is_done();)
      if (tire(patience) && !is_done()) give_up(patience);
  }
  // The request that an error is about.
  tape::Post blamed_{};
  Address address_{};

 private:
  friend class Transport;
  struct Patience {
    uint64_t spins = 0;
    uint64_t since = 0;
    uint64_t checked = 0;
    bool is_peer_gone = false;
  };

  virtual void do_connect(const Address& peer) = 0;
  virtual void do_transfer(const tape::Post& post, const Region& region, std::byte* local) = 0;
  virtual void do_send(const tape::Post& post, std::span<const std::byte> message) = 0;
  virtual std::optional<std::span<const std::byte>> peek() = 0;
  virtual void consume() = 0;
  virtual void do_flush() = 0;
  virtual void do_close() = 0;
  virtual bool is_peer_gone() = 0;

  bool tire(Patience& patience);
  [[noreturn]] void give_up(const Patience& patience) const;
  void transfer(tape::Opcode opcode, uint64_t site, const Region& region, std::span<const std::byte> local,
                const Key& key, uint64_t offset);
  template <typename Step>
  void perform(tape::Call call, uint64_t site, Step step);

  std::optional<Error> broken_;
  bool is_connected_ = false;
  bool is_closed_ = false;
};

class Transport {
 public:
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  // "shm", or a device and port such as "mlx5_0:1"
  const std::string& name() const { return name_; }
  // `rights` are those of tape/terms/transport.h. These throw Error.
  std::unique_ptr<Region> register_region(size_t bytes,
                                          uint8_t rights = tape::kRemoteWrite | tape::kRemoteRead);
  std::unique_ptr<Endpoint> open_endpoint();

 protected:
  Transport() = default;

  std::string name_;

 private:
  virtual std::unique_ptr<Region> make_region(size_t bytes, uint8_t rights) = 0;
  virtual std::unique_ptr<Endpoint> make_endpoint() = 0;
};

// FIFOs and segments in /dev/shm, between the processes of one user on one host.
std::unique_ptr<Transport> open_shm();
// RC queue pairs. `device` is NAME or NAME:PORT; by default, the first active port. A negative index picks a
// GID.
std::unique_ptr<Transport> open_verbs(const std::string& device = "", int gid_index = -1);

}  // namespace ranktape::transports
