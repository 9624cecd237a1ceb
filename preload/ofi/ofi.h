// What the wrappers of libfabric share.
//
// Only fi_getinfo and fi_fabric are exported. All else is reached by patching the tables of each object as it
// is made. Providers are built on each other, and only the objects that their caller gets are recorded.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <bit>

#include "inject/faults.h"
#include "preload/hook/library_calls.h"
#include "preload/hook/table_patch.h"
#include "probe/core/next_function.h"
#include "probe/tables/modules.h"
#include "probe/tables/transport.h"

namespace ranktape::preload {

inline constexpr tape::Layer kOfi = tape::Layer::ofi;

// What an object has from its domain.
struct FabricDomain {
  uint64_t handle;
  tape::Worker* worker;   // counts the reads of all its queues and counters. Never null
  tape::Text transports;  // as "tcp;ofi_rxm/eth0"
  uint32_t address_format;
  uint32_t address_bytes;      // zero if that is not known
  bool is_within_host;         // so its addresses may be those of another host's processes too
  bool has_virtual_addresses;  // peers name a place in a region by its address, and not by its offset
};

// A fabric, domain, address vector, endpoint, queue or counter. It is not in the tape.
struct FabricObject {
  uint64_t handle;  // zero once it is closed
  FabricDomain domain;

  // Of an address vector, and of the endpoints that use it. A connected endpoint stands for its own peer.
  uint64_t peers;
  uint64_t peer_mask;  // the bits of an fi_addr_t that name the peer, and not one of its contexts
  uint64_t inserted;

  // Of an endpoint
  uint64_t parent;  // the scalable endpoint of a context
  uint64_t send_queue;
  uint64_t receive_queue;
  uint64_t counter;   // of its transmissions
  uint64_t counted;   // which of them it counts
  bool is_selective;  // only posts that ask for it get a completion

  uint64_t marked_for;  // of a queue or counter: the wait for which its requests were last marked

  // Of a completion queue
  uint32_t entry_bytes;

  // Of a counter
  uint64_t value;     // as last read
  uint64_t expected;  // once all that the program has posted has completed

  // The handle of the tape::Endpoint for that peer.
  uint64_t endpoint_to(fi_addr_t peer) const { return peers ^ std::rotl((peer & peer_mask) + 1, 48); }
};

inline constinit FabricObject no_fabric_object{};

struct FabricTables {
  constexpr FabricTables() { recent.fill(&no_fabric_object); }

  probe::Registry<FabricObject> objects;
  // By the handle's middle bits. While there are fault rules it holds none, so that every call consults them.
  std::array<FabricObject*, 256> recent{};
  bool is_started = false;
};
extern FabricTables fabrics;

// It may be another object, or one without a handle.
inline FabricObject*& recent_fabric_object(const void* fid) {
  return fabrics.recent[static_cast<uint8_t>(word(fid) >> 4)];
}

// These give null for an object that is not recorded.
[[gnu::noinline]] FabricObject* find_fabric_object(const void* fid);

inline FabricObject* fabric_object(const void* fid) {
  FabricObject* object = recent_fabric_object(fid);
  return fid != nullptr && object->handle == word(fid) && probe::is_on() ? object : find_fabric_object(fid);
}

// Also patches the function that closes it.
FabricObject* add_fabric_object(fid& made, const FabricObject& object);

// The inline functions of libfabric take up to 14 arguments.
inline uint64_t fabric_site(const TableCaller& caller, const void* object) { return caller.site(object, 20); }

class FabricCall : public LowLevelCall {
 public:
  using LowLevelCall::LowLevelCall;

  // Records a result that is an error, and hands it on.
  template <typename Result>
  Result checked(Result result, uint64_t peer_uuid = 0) const {
    if (result < 0 && is_recorded())
      note_failure(tape::info(name()).name, -static_cast<int>(result), peer_uuid);
    return result;
  }

  void note_failure(std::string_view text, int error, uint64_t peer_uuid = 0) const;
};

#define RETURN_IF_INJECTED_OFI(...)                                                                       \
  if (const auto verdict = inject::before(__VA_ARGS__); verdict != inject::Verdict::proceed) [[unlikely]] \
  return verdict == inject::Verdict::fail ? -FI_EIO : 0

inline void emit_lasting_ofi(tape::EventType type, const std::array<uint64_t, 4>& values) {
  probe::emit_rare({.type = type, .layer = kOfi, .values = values});
}

inline void note_fabric_gap(uint8_t gap) {
  __atomic_or_fetch(&probe::recorder.tape.process->fabric_gaps, gap, __ATOMIC_RELAXED);
}

// Patches one entry of a provider's table, which may be absent, read-only, or too old to have that entry.
template <auto kWrapper, size_t kCount = 4, typename Table, typename Function>
void patch_fabric(Table* table, Function Table::*member) {
  if (table == nullptr || word(&(table->*member)) - word(table) >= table->size) return;
  if (probe::is_constant_of_module(word(table)) || !patch_entry<kWrapper, kCount>(table->*member))
    note_fabric_gap(tape::kUnpatchedTable);
}

// In exports.cpp
bool is_libfabrics_own_call(uint64_t site);

// In domains.cpp
void note_fabric(fid_fabric& fabric, std::string_view provider);

// In addresses.cpp
void patch_address_vectors(fid_domain& domain);
// Makes the endpoint's own address known, so that its peers' entries lead to this process.
void note_own_address(fid_ep& endpoint, const FabricObject& object, uint64_t site);
void note_connection(fid_ep& endpoint, const FabricObject& object, uint64_t site);
// Ends the entries of an address vector or an endpoint.
void end_addresses(const FabricObject& object, uint64_t site);

// In endpoints.cpp
void patch_endpoints(fid_domain& domain);

// In regions.cpp
void patch_regions(fid_domain& domain);

// In posts.cpp. Providers swap these tables when an endpoint is bound and enabled, so call it again then.
void patch_posts(fid_ep& endpoint);

// In completions.cpp
void patch_queues(fid_domain& domain);
void patch_event_queues(fid_fabric& fabric);

// In requests.cpp: the program's own posts, from before they are made until their completion has been read.
struct FabricPost {
  tape::Call call;
  fi_addr_t peer;
  uint64_t bytes;
  uint64_t address;  // at the peer, or the tag
  uint64_t key;      // or the bits of the tag that a receive ignores
  uint64_t context;
  uint64_t flags;
};
inline constexpr uint64_t kInjected = UINT64_MAX;  // as a context: the post gets no completion
// Gives the key of the request, or zero if nothing will tell of its completion.
uint64_t add_fabric_request(const FabricObject& endpoint, const FabricPost& post, uint64_t site);
void count_fabric_post(const FabricObject& endpoint, tape::Call call);
// The one that has completed, or an empty one.
tape::Flush take_fabric_request(uint64_t queue, uint64_t context);
// The thread is about to read the queue or counter. Its requests are marked once that has become a wait.
void note_awaited(FabricObject& queue, tape::Call call);
void end_fabric_requests(uint64_t queue);

// The thread's last post has returned FI_EAGAIN. This is kept below MPI too.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local tape::Flush* refused_post = nullptr;
void note_refusal(const FabricObject& endpoint, const FabricPost& post, uint64_t site);
void end_refusal();

inline uint64_t peer_uuid_of(uint64_t endpoint) {
  const tape::Endpoint* entry = probe::transport.endpoints.find(endpoint);
  return entry != nullptr ? entry->peer_uuid : 0;
}

}  // namespace ranktape::preload
