#include "probe/tables/typed_channels.h"

#include "probe/tables/channels.h"
#include "probe/tables/lock_free.h"

namespace ranktape::probe {
namespace {

constexpr uint32_t kChannelsPerUse = 32;

// A use is a site with a datatype.
constinit KeyIndex typed_index;
constinit KeyIndex use_index;
constinit uint32_t* channels_of_use = nullptr;
constinit uint32_t typed_channels_used = 0;
// Uses that have an entry for any channel. This is all that a loop with a tag for each step looks at.
constinit std::array<uint64_t, 256> widened_uses{};

uint64_t& widened_slot(uint64_t use) { return widened_uses[use * 0x9e3779b97f4a7c15 >> 56]; }

void add_typed_channel(uint64_t key, const tape::TypedChannel& typed) {
  const uint32_t position = tape::load(typed_channels_used) < recorder.tape.typed_channels.size()
                                ? __atomic_fetch_add(&typed_channels_used, 1, __ATOMIC_RELAXED)
                                : UINT32_MAX;
  if (position >= recorder.tape.typed_channels.size() || typed_index.insert(key) == KeyIndex::kNone) {
    recorder.tape.process->lacks_typed_channels = 1;
    return;
  }
  publish(recorder.tape.typed_channels[position], typed);
}

// The last third of the table is left to the entries for any channel.
bool may_add_channel_to(uint64_t use) {
  if (3 * size_t{tape::load(typed_channels_used)} >= 2 * recorder.tape.typed_channels.size()) return false;
  int32_t slot = use_index.find(use);
  if (slot == KeyIndex::kNone) slot = use_index.insert(use);
  return slot != KeyIndex::kNone && channels_of_use[slot]++ < kChannelsPerUse;
}

[[gnu::noinline]] void look_up_typed_channel(const tape::Operation& message, uint64_t use,
                                             uint64_t peer_and_tag, uint64_t order) {
  const uint64_t key = mix(use + message.comm, peer_and_tag) | 1;
  if (typed_index.find(key) != KeyIndex::kNone) return;
  tape::TypedChannel typed{message.site,
                           message.comm,
                           order,
                           message.bytes,
                           static_cast<int32_t>(peer_and_tag),
                           tag_in(peer_and_tag),
                           message.call,
                           message.datatype,
                           message.action < tape::Action::receive};
  if (may_add_channel_to(use)) return add_typed_channel(key, typed);
  typed.peer = tape::kAnyPeer;
  typed.tag = tape::kAnyTag;
  if (typed_index.find(use) == KeyIndex::kNone) add_typed_channel(use, typed);
  tape::store(widened_slot(use), use);
}

}  // namespace

bool start_typed_channels() {
  const size_t slots = 4 * recorder.tape.typed_channels.size();
  typed_channels_used = 0;
  widened_uses = {};
  channels_of_use = reserve<uint32_t>(slots);
  return channels_of_use != nullptr && typed_index.start(slots) && use_index.start(slots);
}

void note_typed_channel(const tape::Operation& message, uint64_t peer_and_tag, uint64_t order) {
  const uint64_t variety = uint64_t{message.datatype} << 16 | static_cast<uint64_t>(message.action) << 1 |
                           (message.bytes == 0 ? 1 : 0);
  const uint64_t use = message.site + variety * 0xd6e8feb86659fd93;
  if (tape::load(widened_slot(use)) != use && tag_in(peer_and_tag) >= 0)
    look_up_typed_channel(message, use, peer_and_tag, order);
}

}  // namespace ranktape::probe
