// What the back ends share: checks, waiting, and recording.
#include <fmt/format.h>
#include <sched.h>

#include <unistd.h>
#include <cstring>
#include <random>

#include "transports/recording.h"

namespace ranktape::transports {

using tape::Call;

void Region::retire(uint64_t site) {
  if (!std::exchange(is_registered_, false)) return;
  const RecordedCall call(Call::transport_deregister, site);
  if (recorder() != nullptr) recorder()->region_withdrawn(handle_of(this), site);
  withdraw();
}

void Region::deregister() {
  if (!is_skipped(Call::transport_deregister, RANKTAPE_SITE)) retire(RANKTAPE_SITE);
}

std::unique_ptr<Region> Transport::register_region(size_t bytes, uint8_t rights) {
  if (bytes == 0) throw Error(Fault::bad_argument, "a region cannot be empty");
  is_skipped(Call::transport_register, RANKTAPE_SITE);
  const RecordedCall call(Call::transport_register, RANKTAPE_SITE);
  std::unique_ptr<Region> region = make_region(bytes, rights);
  const auto revoke = [](uint64_t handle, uint64_t, uint64_t site) {
    reinterpret_cast<Region*>(handle)->retire(site);
  };
  if (const Key& key = region->key(); recorder() != nullptr)
    recorder()->region_registered(
        handle_of(region.get()),
        {.address = key.address, .bytes = bytes, .key = key.number, .rights = rights}, revoke);
  return region;
}

std::unique_ptr<Endpoint> Transport::open_endpoint() {
  is_skipped(Call::transport_open, RANKTAPE_SITE);
  const RecordedCall call(Call::transport_open, RANKTAPE_SITE);
  std::unique_ptr<Endpoint> endpoint = make_endpoint();
  static std::random_device source;
  endpoint->address_[0] = uint64_t{source()} << 32 | source() | 1;
  if (recorder() != nullptr)
    recorder()->endpoint_opened(handle_of(endpoint.get()), endpoint->address_[0], name_.c_str());
  return endpoint;
}

template <typename Step>
void Endpoint::perform(Call call, uint64_t site, Step step) {
  if (broken_) throw Error(*broken_);
  if (is_closed_ || is_connected_ == (call == Call::transport_connect))
    throw Error(Fault::bad_argument, is_closed_      ? "the endpoint is closed"
                                     : is_connected_ ? "the endpoint is already connected"
                                                     : "the endpoint is not connected");
  if (is_skipped(call, site, this)) return;
  const RecordedCall recorded(call, site);
  try {
    step();
  } catch (const Error& error) {
    if (error.status == tape::Status::success) throw;
    broken_ = error;
    if (recorder() != nullptr) recorder()->failed(handle_of(this), error.status, blamed_);
    throw;
  }
}

void Endpoint::connect(const Address& peer) {
  perform(Call::transport_connect, RANKTAPE_SITE, [&] {
    if (recorder() != nullptr) recorder()->endpoint_connected(handle_of(this), peer[0]);
    do_connect(peer);
    is_connected_ = true;
  });
}

void Endpoint::transfer(tape::Opcode opcode, uint64_t site, const Region& region,
                        std::span<const std::byte> local, const Key& key, uint64_t offset) {
  const uint64_t into = handle_of(local.data()) - region.key().address;
  if (into > region.key().bytes || local.size() > region.key().bytes - into || local.size() > INT32_MAX)
    throw Error(Fault::bad_argument, "the local memory is not within its region, or is over 2 GiB");
  perform(opcode == tape::Opcode::write ? Call::transport_put : Call::transport_get, site, [&] {
    tape::Post post{
        .address = key.address + offset, .bytes = local.size(), .key = key.number, .opcode = opcode};
    if (recorder() != nullptr) recorder()->posted(handle_of(this), post);
    if (!local.empty()) do_transfer(post, region, const_cast<std::byte*>(local.data()));
  });
}

void Endpoint::put(const Region& region, std::span<const std::byte> local, const Key& key, uint64_t offset) {
  transfer(tape::Opcode::write, RANKTAPE_SITE, region, local, key, offset);
}

void Endpoint::get(const Region& region, std::span<std::byte> local, const Key& key, uint64_t offset) {
  transfer(tape::Opcode::read, RANKTAPE_SITE, region, local, key, offset);
}

void Endpoint::send(std::span<const std::byte> message) {
  if (message.size() > kLongestMessage)
    throw Error(Fault::bad_argument, fmt::format("a message has at most {} bytes. Use put", kLongestMessage));
  perform(Call::transport_send, RANKTAPE_SITE, [&] {
    tape::Post post{.bytes = message.size(), .opcode = tape::Opcode::send};
    if (recorder() != nullptr) recorder()->posted(handle_of(this), post);
    do_send(post, message);
  });
}

size_t Endpoint::receive(std::span<std::byte> room) {
  std::optional<std::span<const std::byte>> message;
  perform(Call::transport_receive, RANKTAPE_SITE, [&] {
    await([&] {
      return (recorder() == nullptr || !recorder()->is_starved(handle_of(this))) && (message = peek());
    });
    if (message->size() > room.size())
      throw Error(Fault::bad_argument, fmt::format("the message has {} bytes, and there is room for {}",
                                                   message->size(), room.size()));
    std::copy(message->begin(), message->end(), room.begin());
    consume();
    if (recorder() != nullptr) recorder()->received(handle_of(this), message->size());
  });
  return message ? message->size() : 0;
}

void Endpoint::flush() {
  perform(Call::transport_flush, RANKTAPE_SITE, [&] {
    if (recorder() == nullptr) return do_flush();
    recorder()->flush_began(handle_of(this));
    const std::unique_ptr<Endpoint, void (*)(Endpoint*)> ending(
        this, [](Endpoint* self) { recorder()->flush_ended(handle_of(self)); });
    do_flush();
  });
}

void Endpoint::retire(uint64_t site) {
  if (std::exchange(is_closed_, true)) return;
  const RecordedCall call(Call::transport_close, site);
  if (recorder() != nullptr) recorder()->endpoint_closed(handle_of(this));
  do_close();
}

void Endpoint::close() {
  if (!is_skipped(Call::transport_close, RANKTAPE_SITE, this)) retire(RANKTAPE_SITE);
}

// Backs off during a wait. Returns true if the caller should test once more and then give up.
bool Endpoint::tire(Patience& patience) {
  constexpr uint64_t kSpins = 2000;
  constexpr uint64_t kCheckPeriod = 100 * kMillisecond;
  if (++patience.spins < kSpins) return false;
  const uint64_t now = tape::clock_ns();
  if (patience.since == 0) patience.since = patience.checked = now;
  if (now - patience.since < 10 * kMillisecond) {
    sched_yield();
  } else {
    usleep(200);
  }
  if (now - patience.checked > kCheckPeriod) {
    patience.checked = now;
    patience.is_peer_gone = is_peer_gone();
  }
  return patience.is_peer_gone || now - patience.since > limit_ns;
}

void Endpoint::give_up(const Patience& patience) const {
  if (patience.is_peer_gone)
    throw Error(Fault::peer_gone, "the peer is gone", tape::Status::retries_exceeded);
  throw Error(Fault::timed_out,
              fmt::format("no answer came in {:.3g} s", static_cast<double>(limit_ns) / kSecond));
}

}  // namespace ranktape::transports
