// The data path of verbs: posts and completions, in their classic and their extended forms.
//
// A bad completion tells only a wr_id, so each queue pair's outstanding posts are kept until they complete.
#include "preload/verbs/verbs.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::EventType;
using tape::Opcode;

void add(uint32_t& count, uint32_t more) { __atomic_add_fetch(&count, more, __ATOMIC_RELAXED); }

bool takes_receive(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_SEND_WITH_INV ||
         opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

Opcode kind_of(ibv_wr_opcode opcode) {
  if (opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) return Opcode::write;
  if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) return Opcode::atomic;
  return opcode == IBV_WR_RDMA_READ ? Opcode::read : takes_receive(opcode) ? Opcode::send : Opcode::other;
}

template <typename Part>
uint64_t length_of(size_t count, const Part* parts) {
  uint64_t bytes = 0;
  for (const Part& part : std::span(parts, parts != nullptr ? count : 0)) bytes += part.length;
  return bytes;
}

// This comes before the real post, whose completion another thread may poll at once.
void keep(QueuePair& pair, uint32_t at, tape::Post post, ibv_wr_opcode opcode, uint64_t request,
          unsigned flags) {
  post.opcode = kind_of(opcode);
  pair.posts[at & pair.mask] = {post, request, pair.signals_all || (flags & IBV_SEND_SIGNALED) != 0,
                                takes_receive(opcode)};
}

// `sign` is -1 to take posts back that were refused.
void count(QueuePair& pair, uint32_t first, uint32_t end, int sign) {
  tape::Endpoint& entry = *pair.entry;
  for (uint32_t at = first; at != end; at++) {
    const auto& [post, request, is_signalled, needs_receive] = pair.posts[at & pair.mask];
    if (entry.unanswered == 0) std::tie(entry.post_time, entry.post_site) = std::pair(post.time, post.site);
    if (is_signalled) add(entry.unanswered, static_cast<uint32_t>(sign));
    if (needs_receive) add(entry.sends, static_cast<uint32_t>(sign));
    if (sign < 0 || post.opcode == Opcode::other) continue;
    const EventType type = post.opcode == Opcode::send    ? EventType::post_send
                           : post.opcode == Opcode::write ? EventType::post_write
                           : post.opcode == Opcode::read  ? EventType::post_read
                                                          : EventType::post_atomic;
    probe::emit({.time = post.time,
                 .type = type,
                 .layer = kVerbs,
                 .values = {entry.handle, post.bytes, post.opcode == Opcode::send ? request : post.address,
                            post.key}});
  }
}

// If another thread has posted since, the places stay taken, by posts that no completion will name.
void take_back(QueuePair& pair, uint32_t first, uint32_t end) {
  count(pair, first, end, -1);
  for (uint32_t at = first; at != end; at++) pair.posts[at & pair.mask] = {.request = UINT64_MAX};
  probe::claim(pair.head, end, first);
}

int post_send(decltype(ibv_context_ops::post_send) real, TableCaller caller, ibv_qp* qp, ibv_send_wr* list,
              ibv_send_wr** bad) {
  if (const auto verdict = inject::before(Call::ibv_post_send, caller.site(qp));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? (*bad = list, EIO) : 0;
  const VerbsCall call(Call::ibv_post_send, caller.site(qp));
  QueuePair* pair = call.is_recorded() ? pair_of(qp) : nullptr;
  if (pair == nullptr) return real(qp, list, bad);
  const tape::Life life = probe::begin_life(call.site(), kVerbs, call.is_outer() ? call.time() : 0);
  // Threads may post to one queue pair at once, so each takes the places for its whole list in one step.
  uint32_t length = 0;
  for (const ibv_send_wr* one = list; one != nullptr; one = one->next) length++;
  const uint32_t first = __atomic_fetch_add(&pair->head, length, __ATOMIC_RELAXED);
  uint32_t end = first;
  for (const ibv_send_wr* one = list; one != nullptr; one = one->next) {
    tape::Post post{life.created, life.site, 0,
                    length_of(static_cast<size_t>(std::max(one->num_sge, 0)), one->sg_list)};
    const Opcode kind = kind_of(one->opcode);
    if (kind == Opcode::write || kind == Opcode::read)
      std::tie(post.address, post.key) = std::pair(one->wr.rdma.remote_addr, one->wr.rdma.rkey);
    if (kind == Opcode::atomic)
      std::tie(post.address, post.key) = std::pair(one->wr.atomic.remote_addr, one->wr.atomic.rkey);
    keep(*pair, end++, post, one->opcode, one->wr_id, one->send_flags);
  }
  count(*pair, first, end, 1);
  const int result = real(qp, list, bad);
  if (result == 0) return result;
  uint32_t refused = first;
  for (const ibv_send_wr* one = list; one != nullptr && bad != nullptr && one != *bad; one = one->next)
    refused++;
  take_back(*pair, refused, end);
  return result;
}

int post_receive(decltype(ibv_context_ops::post_recv) real, TableCaller caller, ibv_qp* qp, ibv_recv_wr* list,
                 ibv_recv_wr** bad) {
  if (const auto verdict = inject::before(Call::ibv_post_recv, caller.site(qp));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? (*bad = list, EIO) : 0;
  const VerbsCall call(Call::ibv_post_recv, caller.site(qp));
  const int result = real(qp, list, bad);
  QueuePair* pair = call.is_recorded() ? pair_of(qp) : nullptr;
  for (const ibv_recv_wr* one = list;
       pair != nullptr && one != nullptr && (result == 0 || (bad != nullptr && one != *bad));
       one = one->next) {
    add(pair->entry->receives, 1);
    // UCX posts thousands of receives when it starts, so only the program's own posts are kept.
    if (!call.is_outer()) continue;
    const uint64_t bytes = length_of(static_cast<size_t>(one->num_sge), one->sg_list);
    const tape::Post last = std::exchange(
        pair->receive, {.time = call.time(), .site = call.site(), .bytes = bytes, .opcode = Opcode::receive});
    pair->receive_request = one->wr_id;
    if (last.time != 0 && (last.bytes != bytes || last.site != call.site())) pair->do_receives_differ = true;
    probe::emit({.time = call.time(),
                 .type = EventType::post_receive,
                 .layer = kVerbs,
                 .values = {word(qp), bytes, one->wr_id}});
  }
  return result;
}

int post_shared_receive(decltype(ibv_context_ops::post_srq_recv) real, TableCaller /*caller*/, ibv_srq* queue,
                        ibv_recv_wr* list, ibv_recv_wr** bad) {
  if (uint64_t* posted = verbs.shared_receives.find(word(queue)))
    for (const ibv_recv_wr* one = list; one != nullptr; one = one->next) ++*posted;
  return real(queue, list, bad);
}

// A completion also completes the earlier posts that did not ask for one of their own.
void retire(QueuePair& pair) {
  const uint32_t head = tape::load(pair.head);
  if (head - pair.retired > pair.mask) pair.retired = head - pair.mask;
  while (pair.retired != head && !pair.posts[pair.retired++ & pair.mask].is_signalled) continue;
  tape::Endpoint& entry = *pair.entry;
  if (entry.unanswered != 0) add(entry.unanswered, UINT32_MAX);
  const tape::Post& next = pair.posts[pair.retired & pair.mask].post;
  if (pair.retired != head) std::tie(entry.post_time, entry.post_site) = std::pair(next.time, next.site);
}

std::array<tape::Post, 3> suspects(const QueuePair& pair, uint64_t request) {
  std::array<tape::Post, 3> found{};
  auto& [oldest, newest, furthest] = found;
  for (uint32_t at = pair.retired; at != pair.head && at - pair.retired <= pair.mask; at++) {
    const Posted& one = pair.posts[at & pair.mask];
    if (one.request != request) continue;
    newest = one.post;
    if (oldest.time == 0) oldest = one.post;
    if (one.post.address + one.post.bytes > furthest.address + furthest.bytes) furthest = one.post;
    if (one.is_signalled) break;
  }
  if (oldest.time == 0 && pair.entry->receives != pair.entry->received &&
      (pair.receive_request == request || !pair.do_receives_differ))
    found.fill(pair.receive);
  return found;
}

void note_completion(const ibv_context* context, const ibv_wc& completion, uint64_t site) {
  QueuePair* pair = verbs.pairs.find(pair_key(context, completion.qp_num));
  const tape::Event event{
      .type = EventType::completion,
      .layer = kVerbs,
      .values = {pair != nullptr ? pair->entry->handle : 0, completion.wr_id, completion.status}};
  if (completion.status == IBV_WC_SUCCESS && pair != nullptr && (completion.opcode & IBV_WC_RECV) == 0)
    retire(*pair);
  if (completion.status == IBV_WC_SUCCESS && pair != nullptr && (completion.opcode & IBV_WC_RECV) != 0)
    pair->entry->received++;
  if (completion.status == IBV_WC_SUCCESS && (completion.opcode & IBV_WC_RECV) == 0)
    probe::note_request_succeeded();
  if (completion.status != IBV_WC_SUCCESS && pair != nullptr) pair->entry->state = tape::QueueState::error;
  if (completion.status == IBV_WC_SUCCESS || completion.status == IBV_WC_WR_FLUSH_ERR || pair == nullptr ||
      std::exchange(pair->has_failed, true))
    return probe::emit(event);
  probe::emit_rare(event);
  probe::note_request_failed();
  probe::note_bad_completion({.site = site,
                              .endpoint = pair->entry->handle,
                              .peer_uuid = pair->entry->peer_uuid,
                              .request = completion.wr_id,
                              .status = static_cast<tape::Status>(completion.status),
                              .vendor_error = completion.vendor_err,
                              .layer = kVerbs,
                              .posts = suspects(*pair, completion.wr_id)});
}

int poll_queue(decltype(ibv_context_ops::poll_cq) real, TableCaller caller, ibv_cq* queue, int room,
               ibv_wc* completions) {
  if (const auto verdict = inject::before(Call::ibv_poll_cq, caller.site(queue));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? -1 : 0;
  VerbsCall call(Call::ibv_poll_cq, caller.site(queue));
  const int found = real(queue, room, completions);
  call.is_fruitless = found <= 0;
  if (call.is_outer() && queue->channel != nullptr) note_queue_polled(*queue, found < room, call.site());
  for (int i = 0; i < found && call.is_recorded(); i++)
    note_completion(queue->context, completions[i], call.site());
  return found;
}

// Of a bad completion, only the status, the wr_id and the queue pair's number are valid.
template <bool kTellsPair>
constexpr auto kPollExtended = [](auto real, TableCaller caller, ibv_cq_ex* queue, auto... attributes) {
  const uint64_t site = caller.site(queue);
  // Only ibv_start_poll has attributes.
  if (const auto verdict =
          sizeof...(attributes) != 0 ? inject::before(Call::ibv_poll_cq, site) : inject::Verdict::proceed;
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? EIO : ENOENT;
  VerbsCall call(Call::ibv_poll_cq, site);
  const int result = real(queue, attributes...);
  call.is_fruitless = result != 0;
  if (call.is_outer() && queue->channel != nullptr)
    note_queue_polled(*ibv_cq_ex_to_cq(queue), result != 0, site);
  if (result != 0 || !call.is_recorded()) return result;
  ibv_wc completion{.wr_id = queue->wr_id, .status = queue->status};
  if (kTellsPair) completion.qp_num = queue->read_qp_num(queue);
  if (completion.status == IBV_WC_SUCCESS) completion.opcode = queue->read_opcode(queue);
  if (completion.status != IBV_WC_SUCCESS) completion.vendor_err = queue->read_vendor_err(queue);
  note_completion(queue->context, completion, site);
  return result;
};

template <bool kTellsPair>
void patch_polls(ibv_cq_ex& queue) {
  patch_verbs<kPollExtended<kTellsPair>, 8>(queue.start_poll);
  patch_verbs<kPollExtended<kTellsPair>, 8>(queue.next_poll);
}

// The provider holds a lock from the start of a batch to its end. A queue pair that could not be destroyed
// works on, and is no longer on record.
QueuePair* state_of(ibv_qp_ex* pair) { return pair_of(&pair->qp_base); }

void start_batch(decltype(ibv_qp_ex::wr_start) real, TableCaller /*caller*/, ibv_qp_ex* qp) {
  real(qp);
  if (QueuePair* pair = state_of(qp)) pair->batch = pair->head;
}

void abort_batch(decltype(ibv_qp_ex::wr_abort) real, TableCaller /*caller*/, ibv_qp_ex* qp) {
  if (QueuePair* pair = state_of(qp)) pair->head = pair->batch;
  real(qp);
}

int complete_batch(decltype(ibv_qp_ex::wr_complete) real, TableCaller caller, ibv_qp_ex* qp) {
  if (const auto verdict = inject::before(Call::ibv_post_send, caller.site(qp));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return qp->wr_abort(qp), verdict == inject::Verdict::fail ? EIO : 0;
  const VerbsCall call(Call::ibv_post_send, caller.site(qp));
  QueuePair* pair = call.is_recorded() ? state_of(qp) : nullptr;
  if (pair == nullptr) return real(qp);
  const uint32_t first = pair->batch;
  const uint32_t end = pair->head;
  const tape::Life life = probe::begin_life(call.site(), kVerbs, call.is_outer() ? call.time() : 0);
  for (uint32_t at = first; at != end; at++) {
    tape::Post& post = pair->posts[at & pair->mask].post;
    post.time = life.created;
    if (!call.is_outer()) post.site = life.site;
  }
  count(*pair, first, end, 1);
  const int result = real(qp);
  if (result != 0) take_back(*pair, first, end);
  return result;
}

void keep_built(ibv_qp_ex* qp, const tape::Post& post, ibv_wr_opcode opcode) {
  if (QueuePair* pair = state_of(qp))
    keep(*pair, __atomic_fetch_add(&pair->head, 1, __ATOMIC_RELAXED), post, opcode, qp->wr_id, qp->wr_flags);
}

template <ibv_wr_opcode kOpcode>
constexpr auto kBuildLocal = [](auto real, TableCaller caller, ibv_qp_ex* qp, auto... rest) {
  keep_built(qp, {.site = caller.site(qp)}, kOpcode);
  real(qp, rest...);
};

template <ibv_wr_opcode kOpcode>
constexpr auto kBuildRemote =
    [](auto real, TableCaller caller, ibv_qp_ex* qp, uint32_t key, uint64_t address, auto... rest) {
      keep_built(qp, {.site = caller.site(qp), .address = address, .key = key}, kOpcode);
      real(qp, key, address, rest...);
    };

uint64_t length_of(uint32_t /*key*/, uint64_t /*address*/, uint32_t bytes) { return bytes; }
uint64_t length_of(void* /*address*/, size_t bytes) { return bytes; }

constexpr auto kSetData = [](auto real, TableCaller /*caller*/, ibv_qp_ex* qp, auto... data) {
  if (QueuePair* pair = state_of(qp); pair != nullptr && pair->head != pair->batch)
    pair->posts[(pair->head - 1) & pair->mask].post.bytes = length_of(data...);
  real(qp, data...);
};

}  // namespace

void patch_data_path(ibv_context& context) {
  patch_verbs<post_send>(context.ops.post_send);
  patch_verbs<post_receive>(context.ops.post_recv);
  patch_verbs<post_shared_receive>(context.ops.post_srq_recv);
  patch_verbs<poll_queue>(context.ops.poll_cq);
}

void patch_extended(ibv_qp_ex& pair) {
  patch_verbs<start_batch>(pair.wr_start);
  patch_verbs<abort_batch>(pair.wr_abort);
  patch_verbs<complete_batch>(pair.wr_complete);
  patch_verbs<kBuildLocal<IBV_WR_SEND>>(pair.wr_send);
  patch_verbs<kBuildLocal<IBV_WR_SEND>, 8>(pair.wr_send_imm);
  patch_verbs<kBuildLocal<IBV_WR_SEND>, 8>(pair.wr_send_inv);
  patch_verbs<kBuildLocal<IBV_WR_TSO>>(pair.wr_send_tso);
  patch_verbs<kBuildLocal<IBV_WR_LOCAL_INV>>(pair.wr_local_inv);
  patch_verbs<kBuildLocal<IBV_WR_BIND_MW>>(pair.wr_bind_mw);
  patch_verbs<kBuildRemote<IBV_WR_RDMA_READ>>(pair.wr_rdma_read);
  patch_verbs<kBuildRemote<IBV_WR_RDMA_WRITE>>(pair.wr_rdma_write);
  patch_verbs<kBuildRemote<IBV_WR_RDMA_WRITE_WITH_IMM>>(pair.wr_rdma_write_imm);
  patch_verbs<kBuildRemote<IBV_WR_ATOMIC_CMP_AND_SWP>>(pair.wr_atomic_cmp_swp);
  patch_verbs<kBuildRemote<IBV_WR_ATOMIC_FETCH_AND_ADD>>(pair.wr_atomic_fetch_add);
  patch_verbs<kSetData, 8>(pair.wr_set_sge);
  patch_verbs<kSetData, 8>(pair.wr_set_sge_list);
  patch_verbs<kSetData, 8>(pair.wr_set_inline_data);
  patch_verbs<kSetData, 8>(pair.wr_set_inline_data_list);
}

void patch_extended(ibv_cq_ex& queue, bool tells_pair) {
  tells_pair&& queue.read_qp_num != nullptr ? patch_polls<true>(queue) : patch_polls<false>(queue);
}

}  // namespace ranktape::preload
