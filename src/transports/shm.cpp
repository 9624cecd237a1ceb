// The back end for one host. A put or get is a copy in the peer's segment, and a message goes through a FIFO.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "tape/format/futex.h"
#include "transports/recording.h"
#include "transports/segment.h"

namespace ranktape::transports {
namespace {

constexpr uint32_t kMostRegions = 256;
constexpr uint64_t kSlots = 32;

// A process's regions, which its peers check their keys against.
struct Listing {
  uint32_t key;  // zero while it is free
  uint8_t rights;
  uint64_t address;
  uint64_t bytes;
  Segment::Name segment;
};
using Directory = std::array<Listing, kMostRegions>;

// A short message shares a cache line with its number.
struct alignas(64) Slot {
  uint64_t number;
  uint64_t bytes;
  std::array<std::byte, kLongestMessage> contents;
};

struct Fifo {
  alignas(64) uint64_t consumed;
  std::array<Slot, kSlots> slots;
};

struct ShmAddress {
  uint64_t uuid;
  Segment::Name directory;
  Segment::Name fifo;
  std::array<uint64_t, 3> unused;
};

template <typename T>
T& contents_of(const Segment& segment) {
  if (segment.memory().size() != sizeof(T))
    throw Error(Fault::bad_argument, "the peer is of another kind or version");
  return *reinterpret_cast<T*>(segment.memory().data());
}

class ShmRegion : public Region {
 public:
  ShmRegion(Listing& listing, uint32_t number, size_t bytes, uint8_t rights)
      : listing_(listing), segment_(bytes) {
    key_ = {handle_of(segment_.memory().data()), bytes, number};
    listing = {0, rights, key_.address, bytes, segment_.name()};
    tape::store(listing.key, number);
  }
  ~ShmRegion() override { retire(RANKTAPE_SITE); }

  int descriptor() const override { return segment_.name().descriptor; }

 private:
  void withdraw() override { tape::store(listing_.key, 0); }

  Listing& listing_;
  Segment segment_;
};

class ShmEndpoint : public Endpoint {
 public:
  explicit ShmEndpoint(const Segment& directory) {
    address_ = std::bit_cast<Address>(ShmAddress{0, directory.name(), inbox_->name(), {}});
    in_ = &contents_of<Fifo>(*inbox_);
  }
  ~ShmEndpoint() override { retire(RANKTAPE_SITE); }

 private:
  void do_connect(const Address& peer) override {
    const auto address = std::bit_cast<ShmAddress>(peer);
    listings_ = &contents_of<Directory>(directory_.emplace(address.directory));
    out_ = &contents_of<Fifo>(outbox_.emplace(address.fifo));
  }

  std::byte* reach(const tape::Post& post) {
    const Listing& live = (*listings_)[post.key % kMostRegions];
    const auto refuse = [](const char* why) {
      throw Error(Fault::refused, why, tape::Status::remote_access);
    };
    if (post.key == 0 || tape::load(live.key) != post.key)
      refuse("the key is not one of a registered region");
    const Listing listing = live;
    const uint64_t offset = post.address - listing.address;
    if (offset > listing.bytes || post.bytes > listing.bytes - offset)
      refuse("the range is not within the peer's region");
    if ((listing.rights & (post.opcode == tape::Opcode::write ? tape::kRemoteWrite : tape::kRemoteRead)) == 0)
      refuse("the peer's region does not allow that");
    auto& [key, segment] = attached_[post.key % kMostRegions];
    if (key != post.key) segment.emplace(listing.segment);
    key = post.key;
    if (segment->memory().size() < listing.bytes) refuse("the peer's segment has been cut short");
    return segment->memory().data() + offset;
  }

  void do_transfer(const tape::Post& post, const Region& /*region*/, std::byte* local) override {
    blamed_ = post;
    has_unflushed_ = true;
    std::byte* remote = reach(post);
    std::memmove(post.opcode == tape::Opcode::write ? remote : local,
                 post.opcode == tape::Opcode::write ? local : remote, post.bytes);
  }

  void do_send(const tape::Post& post, std::span<const std::byte> message) override {
    blamed_ = post;
    if (sent_ - consumed_ == kSlots)
      await([&] { return sent_ - (consumed_ = tape::load(out_->consumed)) < kSlots; });
    Slot& slot = out_->slots[sent_ % kSlots];
    slot.bytes = message.size();
    std::copy(message.begin(), message.end(), slot.contents.begin());
    tape::store(slot.number, ++sent_);
    has_unflushed_ = false;  // once the peer consumes this, it was alive after the earlier puts
  }

  std::optional<std::span<const std::byte>> peek() override {
    const Slot& slot = in_->slots[received_ % kSlots];
    if (tape::load(slot.number) != received_ + 1) return std::nullopt;
    return std::span(slot.contents).first(std::min<size_t>(slot.bytes, kLongestMessage));
  }

  void consume() override { tape::store(in_->consumed, ++received_); }

  // A segment outlives its owner, so a put to a dead peer is no error by itself.
  void do_flush() override {
    await([&] { return (consumed_ = tape::load(out_->consumed)) == sent_; });
    if (std::exchange(has_unflushed_, false) && is_peer_gone())
      throw Error(Fault::peer_gone, "the peer is gone", tape::Status::retries_exceeded);
  }

  void do_close() override {
    attached_.clear();
    for (std::optional<Segment>* segment : {&outbox_, &directory_, &inbox_}) segment->reset();
  }

  bool is_peer_gone() override { return !outbox_->is_owned(); }

  std::optional<Segment> inbox_{std::in_place, sizeof(Fifo)};
  std::optional<Segment> outbox_;
  std::optional<Segment> directory_;
  std::map<uint32_t, std::pair<uint32_t, std::optional<Segment>>> attached_;
  Fifo* in_ = nullptr;
  Fifo* out_ = nullptr;
  const Directory* listings_ = nullptr;
  uint64_t sent_ = 0;
  uint64_t consumed_ = 0;  // by the peer, when it was last looked at
  uint64_t received_ = 0;
  bool has_unflushed_ = false;
};

class Shm : public Transport {
 public:
  Shm() { name_ = "shm"; }

 private:
  std::unique_ptr<Region> make_region(size_t bytes, uint8_t rights) override {
    Directory& listings = contents_of<Directory>(directory_);
    auto* free =
        std::find_if(listings.begin(), listings.end(), [](const Listing& one) { return one.key == 0; });
    if (free == listings.end())
      throw Error(Fault::unavailable,
                  fmt::format("{} regions are registered, which is the most", kMostRegions));
    return std::make_unique<ShmRegion>(
        *free, ++generation_ * kMostRegions + static_cast<uint32_t>(free - listings.begin()), bytes, rights);
  }

  std::unique_ptr<Endpoint> make_endpoint() override { return std::make_unique<ShmEndpoint>(directory_); }

  Segment directory_{sizeof(Directory)};
  uint32_t generation_ = 0;
};

}  // namespace

std::unique_ptr<Transport> open_shm() {
  const RecordedCall call(tape::Call::transport_open, RANKTAPE_SITE);
  return std::make_unique<Shm>();
}

}  // namespace ranktape::transports
