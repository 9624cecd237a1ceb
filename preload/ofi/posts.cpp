// libfabric's sends, receives, reads, writes and atomics.
#include <sys/uio.h>

#include <tuple>

#include "preload/ofi/ofi.h"
#include "probe/tables/incidents.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::EventType;

// Where the arguments of one function are, from 1 for the one after the endpoint. Zero is for one that it
// lacks. A function without `size` takes a structure first, and its flags last.
struct PostForm {
  Call call;
  size_t size = 0;  // of the buffer, or of the vector, that is the first argument
  size_t peer = 0;
  size_t address = 0;  // or the tag
  size_t key = 0;      // or the bits of the tag to ignore
  size_t datatype = 0;
};

constexpr EventType event_of(Call call) {
  switch (call) {
    case Call::fi_write: return EventType::post_write;
    case Call::fi_read: return EventType::post_read;
    case Call::fi_atomic:
    case Call::fi_fetch_atomic: return EventType::post_atomic;
    default: return tape::is_fabric_receive(call) ? EventType::fabric_receive : EventType::fabric_send;
  }
}

// Zero for a type that later releases have added.
uint64_t bytes_of_datatype(uint64_t datatype) {
  static constexpr std::array<uint8_t, 16> kSizes = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16, 16, 32, 16, 16};
  return datatype < kSizes.size() ? kSizes[datatype] : 0;
}

uint64_t size_of_buffer(const void* /*buffer*/, size_t size) { return size; }

template <typename Part>
requires(std::is_class_v<Part>) uint64_t size_of_buffer(const Part* parts, size_t count) {
  uint64_t size = 0;
  for (const Part& part : std::span(parts, parts != nullptr ? count : 0)) {
    const auto& [start, length] = part;
    size += length;
  }
  return size;
}

template <typename Message>
FabricPost describe_message(Call call, const Message& message, uint64_t flags) {
  FabricPost post{
      call, message.addr, size_of_buffer(message.msg_iov, message.iov_count), 0, 0, word(message.context),
      flags};
  if constexpr (requires { message.tag; }) {
    post.address = message.tag;
    post.key = call == Call::fi_trecv ? message.ignore : 0;
  }
  if constexpr (requires { message.rma_iov; }) {
    // Only the first range at the peer is recorded.
    if (message.rma_iov == nullptr || message.rma_iov_count == 0) return post;
    const auto& [address, size, key] = *message.rma_iov;
    std::tie(post.address, post.bytes, post.key) =
        std::tuple(address, std::min<uint64_t>(size, post.bytes), key);
  }
  if constexpr (requires { message.datatype; }) post.bytes *= bytes_of_datatype(message.datatype);
  return post;
}

template <PostForm kForm, typename First, typename... Rest>
[[gnu::always_inline]] inline FabricPost describe_post(First first, Rest... rest) {
  const std::array<Word, sizeof...(rest) + 2> words = {0, 0, (Word)rest...};
  if constexpr (kForm.size == 0) {
    return describe_message(kForm.call, *first, words.back());
  } else {
    const uint64_t size = size_of_buffer(first, words[kForm.size]);
    // All but the forms that inject end with their context.
    constexpr bool has_context =
        std::is_pointer_v<std::tuple_element_t<sizeof...(rest) - 1, std::tuple<Rest...>>>;
    return {kForm.call,
            words[kForm.peer],
            kForm.datatype != 0 ? size * bytes_of_datatype(words[kForm.datatype]) : size,
            words[kForm.address],
            words[kForm.key],
            has_context ? words.back() : kInjected};
  }
}

void note_fabric_access(uint64_t endpoint, const FabricPost& post, uint64_t site, uint64_t time) {
  tape::Access access{.time = time,
                      .site = site,
                      .space = endpoint,
                      .address = post.address,
                      .bytes = post.bytes,
                      .peer = tape::kNoPeer,
                      .call = post.call,
                      .flags = post.call != Call::fi_read ? tape::Access::kWrites : uint8_t{0},
                      .key = post.key};
  const uint64_t latest = mix(endpoint, post.key);
  probe::note_access(latest, access);
  access.flags |= tape::Access::kFurthest;
  probe::note_access(mix(latest, 1), access);
}

ssize_t settle_post(const FabricObject& endpoint, const FabricPost& post, FabricCall& call, ssize_t result) {
  call.is_fruitless = result == -FI_EAGAIN;
  if (result == -FI_EAGAIN) {
    note_refusal(endpoint, post, call.site());
  } else if (refused_post != nullptr &&
             (refused_post->post == post.call || !tape::is_fabric_receive(post.call))) {
    end_refusal();
  }
  return call.checked(result, result < 0 ? peer_uuid_of(endpoint.endpoint_to(post.peer)) : 0);
}

// The real function with its arguments.
struct PostForward {
  ssize_t (*call)(const void* closure);
  const void* closure;
};

[[gnu::noinline]] ssize_t post_in_full(fid_ep* fid, const FabricPost& post, uint64_t site,
                                       PostForward forward) {
  const FabricObject* endpoint = fabric_object(fid);
  const tape::Thread* thread = probe::this_thread.entry;
  // A provider may build one form on another.
  const bool is_inner =
      thread != nullptr && thread->inside != 0 && probe::current_call(*thread).call == post.call;
  if (endpoint == nullptr || is_inner) return forward.call(forward.closure);
  RETURN_IF_INJECTED_OFI(post.call, site, endpoint->domain.handle);
  FabricCall call(post.call, site);
  if (!call.is_recorded()) return forward.call(forward.closure);
  const uint64_t peer = endpoint->endpoint_to(post.peer);
  const uint64_t time = call.is_outer() || call.time() == 0 ? probe::now() : call.time();
  // These come first: another thread may read the completion at once, and the access may crash the process.
  const uint64_t request = call.is_outer() ? add_fabric_request(*endpoint, post, site) : 0;
  if (call.is_outer() && tape::has_trait(post.call, tape::kRemoteAccess) && post.bytes != 0)
    note_fabric_access(peer, post, site, time);
  const ssize_t result = forward.call(forward.closure);
  if (result != 0 && request != 0) probe::end_object(probe::transport.flushes, request);
  if (result == 0 && call.is_outer()) count_fabric_post(*endpoint, post.call);
  if (result == 0)
    probe::emit({.time = time,
                 .type = event_of(post.call),
                 .layer = kOfi,
                 .values = {peer, post.bytes, post.address, post.key}});
  return settle_post(*endpoint, post, call, result);
}

template <PostForm kForm, typename... Arguments>
[[gnu::noinline]] ssize_t post_by_detour(fid_ep* fid, Arguments... arguments) {
  const auto real = reinterpret_cast<ssize_t (*)(fid_ep*, Arguments...)>(detoured.function);
  const auto forward = [&] { return real(fid, arguments...); };
  const auto call = [](const void* closure) { return (*static_cast<decltype(&forward)>(closure))(); };
  return post_in_full(fid, describe_post<kForm>(arguments...), fabric_site(TableCaller::of_detour(), fid),
                      {call, &forward});
}

// A post that was refused has not taken place, so its cell is taken back.
[[gnu::noinline, gnu::cold]] ssize_t settle_failed_step(ssize_t result, const FabricObject& endpoint,
                                                        Call name, tape::Cell& cell) {
  const auto [peer, address, key] = cell.words;
  const FabricPost post{name, std::rotr(peer ^ endpoint.peers, 48) - 1, cell.detail(), address, key};
  tape::store(cell.head, 0);
  FabricCall call(name, 0);
  return settle_post(endpoint, post, call, result);
}

// Nearly all posts are made by MPI, and then only need a cell.
template <PostForm kForm>
struct PostWrapper : InlinedWrapper {
  template <typename... Arguments>
  [[gnu::always_inline]] ssize_t operator()(ssize_t (*real)(fid_ep*, Arguments...), fid_ep* fid,
                                            Arguments... arguments) const {
    if constexpr (kForm.size == 0)
      if (std::get<0>(std::tuple(arguments...)) == nullptr) return real(fid, arguments...);
    const FabricPost post = describe_post<kForm>(arguments...);
    // MPI probes in this way, millions of times a second.
    if (kForm.call == Call::fi_trecv && (post.flags & FI_PEEK) != 0) return real(fid, arguments...);
    const FabricObject* endpoint = recent_fabric_object(fid);
    if (endpoint->handle != word(fid) || refused_post != nullptr || post.bytes >= tape::Cell::kNoBytes ||
        !may_write_step(RANKTAPE_FRAME)) [[unlikely]] {
      detoured = {{RANKTAPE_CALLER, RANKTAPE_FRAME}, reinterpret_cast<void*>(real)};
      return post_by_detour<kForm>(fid, arguments...);
    }
    tape::Cell& cell = probe::write_cell(
        tape::Cell::head_of(tape::CellKind::fabric_transfer, static_cast<uint32_t>(event_of(kForm.call)),
                            static_cast<uint32_t>(post.bytes)),
        endpoint->endpoint_to(post.peer), post.address, post.key);
    const ssize_t result = real(fid, arguments...);
    return result == 0 ? 0 : settle_failed_step(result, *endpoint, kForm.call, cell);
  }
};

template <PostForm kForm, typename Table, typename Function>
void patch_post(Table* table, Function Table::*member) {
  patch_fabric<PostWrapper<kForm>{}, 5>(table, member);
}

void patch_messages(fi_ops_msg* table) {
  using Table = fi_ops_msg;
  patch_post<PostForm{Call::fi_recv, 2, 4}>(table, &Table::recv);
  patch_post<PostForm{Call::fi_recv, 3, 4}>(table, &Table::recvv);
  patch_post<PostForm{Call::fi_recv}>(table, &Table::recvmsg);
  patch_post<PostForm{Call::fi_send, 2, 4}>(table, &Table::send);
  patch_post<PostForm{Call::fi_send, 3, 4}>(table, &Table::sendv);
  patch_post<PostForm{Call::fi_send}>(table, &Table::sendmsg);
  patch_post<PostForm{Call::fi_send, 2, 3}>(table, &Table::inject);
  patch_post<PostForm{Call::fi_send, 2, 5}>(table, &Table::senddata);
  patch_post<PostForm{Call::fi_send, 2, 4}>(table, &Table::injectdata);
}

void patch_tagged(fi_ops_tagged* table) {
  using Table = fi_ops_tagged;
  patch_post<PostForm{Call::fi_trecv, 2, 4, 5, 6}>(table, &Table::recv);
  patch_post<PostForm{Call::fi_trecv, 3, 4, 5, 6}>(table, &Table::recvv);
  patch_post<PostForm{Call::fi_trecv}>(table, &Table::recvmsg);
  patch_post<PostForm{Call::fi_tsend, 2, 4, 5}>(table, &Table::send);
  patch_post<PostForm{Call::fi_tsend, 3, 4, 5}>(table, &Table::sendv);
  patch_post<PostForm{Call::fi_tsend}>(table, &Table::sendmsg);
  patch_post<PostForm{Call::fi_tsend, 2, 3, 4}>(table, &Table::inject);
  patch_post<PostForm{Call::fi_tsend, 2, 5, 6}>(table, &Table::senddata);
  patch_post<PostForm{Call::fi_tsend, 2, 4, 5}>(table, &Table::injectdata);
}

void patch_remote_access(fi_ops_rma* table) {
  using Table = fi_ops_rma;
  patch_post<PostForm{Call::fi_read, 2, 4, 5, 6}>(table, &Table::read);
  patch_post<PostForm{Call::fi_read, 3, 4, 5, 6}>(table, &Table::readv);
  patch_post<PostForm{Call::fi_read}>(table, &Table::readmsg);
  patch_post<PostForm{Call::fi_write, 2, 4, 5, 6}>(table, &Table::write);
  patch_post<PostForm{Call::fi_write, 3, 4, 5, 6}>(table, &Table::writev);
  patch_post<PostForm{Call::fi_write}>(table, &Table::writemsg);
  patch_post<PostForm{Call::fi_write, 2, 3, 4, 5}>(table, &Table::inject);
  patch_post<PostForm{Call::fi_write, 2, 5, 6, 7}>(table, &Table::writedata);
  patch_post<PostForm{Call::fi_write, 2, 4, 5, 6}>(table, &Table::injectdata);
}

void patch_atomics(fi_ops_atomic* table) {
  using Table = fi_ops_atomic;
  patch_post<PostForm{Call::fi_atomic, 2, 4, 5, 6, 7}>(table, &Table::write);
  patch_post<PostForm{Call::fi_atomic, 3, 4, 5, 6, 7}>(table, &Table::writev);
  patch_post<PostForm{Call::fi_atomic}>(table, &Table::writemsg);
  patch_post<PostForm{Call::fi_atomic, 2, 3, 4, 5, 6}>(table, &Table::inject);
  patch_post<PostForm{Call::fi_fetch_atomic, 2, 6, 7, 8, 9}>(table, &Table::readwrite);
  patch_post<PostForm{Call::fi_fetch_atomic, 3, 7, 8, 9, 10}>(table, &Table::readwritev);
  patch_post<PostForm{Call::fi_fetch_atomic}>(table, &Table::readwritemsg);
  patch_post<PostForm{Call::fi_fetch_atomic, 2, 8, 9, 10, 11}>(table, &Table::compwrite);
  patch_post<PostForm{Call::fi_fetch_atomic, 3, 10, 11, 12, 13}>(table, &Table::compwritev);
  patch_post<PostForm{Call::fi_fetch_atomic}>(table, &Table::compwritemsg);
}

}  // namespace

// A provider need not set the tables that an object of this class cannot use.
void patch_posts(fid_ep& endpoint) {
  const size_t kind = endpoint.fid.fclass;
  if (kind == FI_CLASS_SEP) return;
  patch_messages(endpoint.msg);
  patch_tagged(endpoint.tagged);
  if (kind == FI_CLASS_SRX_CTX || kind == FI_CLASS_RX_CTX) return;
  patch_remote_access(endpoint.rma);
  patch_atomics(endpoint.atomic);
}

}  // namespace ranktape::preload
