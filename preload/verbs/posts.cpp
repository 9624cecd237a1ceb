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

uint64_t length_of(const ibv_sge* parts, size_t count) {
  uint64_t bytes = 0;
  for (const ibv_sge& part : std::span(parts, parts != nullptr ? count : 0)) bytes += part.length;
  return bytes;
}

// This comes before the real post, whose completion another thread may poll at once.
void keep(QueuePair& pair, tape::Post post, ibv_wr_opcode opcode, uint64_t request, unsigned flags) {
  post.opcode = kind_of(opcode);
  pair.posts[__atomic_fetch_add(&pair.head, 1, __ATOMIC_RELAXED) & pair.mask] = {
      post, request, pair.signals_all || (flags & IBV_SEND_SIGNALED) != 0, takes_receive(opcode)};
}

// `sign` is -1 to take posts back that were refused.
void count(QueuePair& pair, uint32_t first, int sign) {
  tape::Endpoint& entry = *pair.entry;
  for (uint32_t at = first, end = tape::load(pair.head); at != end; at++) {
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

void take_back(QueuePair& pair, uint32_t first) {
  count(pair, first, -1);
  pair.head = first;
}

int post_send(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** bad) {
  const auto real = verbs.devices.find(word(qp->context))->ops.post_send;
  if (const auto verdict = inject::before(Call::ibv_post_send, TABLE_CALLER(qp));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? (*bad = list, EIO) : 0;
  const VerbsCall call(Call::ibv_post_send, TABLE_CALLER(qp));
  QueuePair* pair = call.is_recorded() ? pair_of(qp) : nullptr;
  if (pair == nullptr) return real(qp, list, bad);
  const tape::Life life = probe::begin_life(call.site(), kVerbs, call.is_outer() ? call.time() : 0);
  const uint32_t first = tape::load(pair->head);
  for (const ibv_send_wr* one = list; one != nullptr; one = one->next) {
    tape::Post post{life.created, life.site, 0,
                    length_of(one->sg_list, static_cast<size_t>(std::max(one->num_sge, 0)))};
    const Opcode kind = kind_of(one->opcode);
    if (kind == Opcode::write || kind == Opcode::read)
      std::tie(post.address, post.key) = std::pair(one->wr.rdma.remote_addr, one->wr.rdma.rkey);
    if (kind == Opcode::atomic)
      std::tie(post.address, post.key) = std::pair(one->wr.atomic.remote_addr, one->wr.atomic.rkey);
    keep(*pair, post, one->opcode, one->wr_id, one->send_flags);
  }
  count(*pair, first, 1);
  const int result = real(qp, list, bad);
  if (result == 0) return result;
  uint32_t refused = first;
  for (const ibv_send_wr* one = list; one != nullptr && bad != nullptr && one != *bad; one = one->next)
    refused++;
  take_back(*pair, refused);
  return result;
}

int post_receive(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** bad) {
  const auto real = verbs.devices.find(word(qp->context))->ops.post_recv;
  if (const auto verdict = inject::before(Call::ibv_post_recv, TABLE_CALLER(qp));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? (*bad = list, EIO) : 0;
  const VerbsCall call(Call::ibv_post_recv, TABLE_CALLER(qp));
  const int result = real(qp, list, bad);
  QueuePair* pair = call.is_recorded() ? pair_of(qp) : nullptr;
  for (const ibv_recv_wr* one = list;
       pair != nullptr && one != nullptr && (result == 0 || (bad != nullptr && one != *bad));
       one = one->next) {
    add(pair->entry->receives, 1);
    // UCX posts thousands of receives when it starts, so only the program's own posts are kept.
    if (!call.is_outer()) continue;
    const uint64_t bytes = length_of(one->sg_list, static_cast<size_t>(one->num_sge));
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

int post_shared_receive(ibv_srq* queue, ibv_recv_wr* list, ibv_recv_wr** bad) {
  if (uint64_t* posted = verbs.shared_receives.find(word(queue)))
    for (const ibv_recv_wr* one = list; one != nullptr; one = one->next) ++*posted;
  return verbs.devices.find(word(queue->context))->ops.post_srq_recv(queue, list, bad);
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
  // A send that succeeds shows more than a receive, which may have been under way all along.
  if (tape::load(verbs.has_failed) && completion.status == IBV_WC_SUCCESS &&
      (completion.opcode & IBV_WC_RECV) == 0) [[unlikely]] {
    tape::store(verbs.has_failed, false);
    tape::store(probe::recorder.tape.process->verbs_recovered, probe::now());
  }
  if (completion.status != IBV_WC_SUCCESS && pair != nullptr) pair->entry->state = tape::QueueState::error;
  if (completion.status == IBV_WC_SUCCESS || completion.status == IBV_WC_WR_FLUSH_ERR || pair == nullptr ||
      std::exchange(pair->has_failed, true))
    return probe::emit(event);
  probe::emit_rare(event);
  note_verbs_failure();
  probe::note_bad_completion({.site = site,
                              .endpoint = pair->entry->handle,
                              .peer_uuid = pair->entry->peer_uuid,
                              .request = completion.wr_id,
                              .status = static_cast<tape::Status>(completion.status),
                              .vendor_error = completion.vendor_err,
                              .layer = kVerbs,
                              .posts = suspects(*pair, completion.wr_id)});
}

int poll_queue(ibv_cq* queue, int room, ibv_wc* completions) {
  if (const auto verdict = inject::before(Call::ibv_poll_cq, TABLE_CALLER(queue));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? -1 : 0;
  VerbsCall call(Call::ibv_poll_cq, TABLE_CALLER(queue));
  const int found = verbs.devices.find(word(queue->context))->ops.poll_cq(queue, room, completions);
  call.is_fruitless = found <= 0;
  if (call.is_outer() && queue->channel != nullptr) note_queue_polled(*queue, found < room, call.site());
  for (int i = 0; i < found && call.is_recorded(); i++)
    note_completion(queue->context, completions[i], call.site());
  return found;
}

// Of a bad completion, only the status, the wr_id and the queue pair's number are valid.
template <typename Forward>
int poll_extended(ibv_cq_ex* queue, uint64_t site, Forward forward) {
  const ExtendedQueue& real = *verbs.queues.find(word(queue));
  VerbsCall call(Call::ibv_poll_cq, site);
  const int result = forward(real);
  call.is_fruitless = result != 0;
  if (call.is_outer() && queue->channel != nullptr)
    note_queue_polled(*ibv_cq_ex_to_cq(queue), result != 0, site);
  if (result != 0 || !call.is_recorded()) return result;
  ibv_wc completion{.wr_id = queue->wr_id, .status = queue->status};
  if (real.tells_pair) completion.qp_num = queue->read_qp_num(queue);
  if (completion.status == IBV_WC_SUCCESS) completion.opcode = queue->read_opcode(queue);
  if (completion.status != IBV_WC_SUCCESS) completion.vendor_err = queue->read_vendor_err(queue);
  note_completion(queue->context, completion, site);
  return result;
}

int start_poll(ibv_cq_ex* queue, ibv_poll_cq_attr* attributes) {
  if (const auto verdict = inject::before(Call::ibv_poll_cq, TABLE_CALLER(queue));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return verdict == inject::Verdict::fail ? EIO : ENOENT;
  return poll_extended(queue, TABLE_CALLER(queue),
                       [&](const ExtendedQueue& real) { return real.start_poll(queue, attributes); });
}

int next_poll(ibv_cq_ex* queue) {
  return poll_extended(queue, TABLE_CALLER(queue),
                       [&](const ExtendedQueue& real) { return real.next_poll(queue); });
}

// The provider holds a lock from the start of a batch to its end.
QueuePair& state_of(ibv_qp_ex* pair) { return *pair_of(&pair->qp_base); }

void start_batch(ibv_qp_ex* qp) {
  QueuePair& pair = state_of(qp);
  pair.extended.wr_start(qp);
  pair.batch = pair.head;
}

void abort_batch(ibv_qp_ex* qp) {
  QueuePair& pair = state_of(qp);
  pair.head = pair.batch;
  pair.extended.wr_abort(qp);
}

int complete_batch(ibv_qp_ex* qp) {
  QueuePair& pair = state_of(qp);
  if (const auto verdict = inject::before(Call::ibv_post_send, TABLE_CALLER(qp));
      verdict != inject::Verdict::proceed) [[unlikely]]
    return abort_batch(qp), verdict == inject::Verdict::fail ? EIO : 0;
  const VerbsCall call(Call::ibv_post_send, TABLE_CALLER(qp));
  if (!call.is_recorded()) return pair.extended.wr_complete(qp);
  const uint32_t first = pair.batch;
  const tape::Life life = probe::begin_life(call.site(), kVerbs, call.is_outer() ? call.time() : 0);
  for (uint32_t at = first; at != pair.head; at++) {
    tape::Post& post = pair.posts[at & pair.mask].post;
    post.time = life.created;
    if (!call.is_outer()) post.site = life.site;
  }
  count(pair, first, 1);
  const int result = pair.extended.wr_complete(qp);
  if (result != 0) take_back(pair, first);
  return result;
}

template <auto kMember, ibv_wr_opcode kOpcode, typename... Rest>
void build_local(ibv_qp_ex* qp, Rest... rest) {
  QueuePair& pair = state_of(qp);
  keep(pair, {.site = TABLE_CALLER(qp)}, kOpcode, qp->wr_id, qp->wr_flags);
  (pair.extended.*kMember)(qp, rest...);
}

template <auto kMember, ibv_wr_opcode kOpcode, typename... Rest>
void build_remote(ibv_qp_ex* qp, uint32_t key, uint64_t address, Rest... rest) {
  QueuePair& pair = state_of(qp);
  keep(pair, {.site = TABLE_CALLER(qp), .address = address, .key = key}, kOpcode, qp->wr_id, qp->wr_flags);
  (pair.extended.*kMember)(qp, key, address, rest...);
}

const ibv_qp_ex& with_length(ibv_qp_ex* qp, uint64_t bytes) {
  QueuePair& pair = state_of(qp);
  if (pair.head != pair.batch) pair.posts[(pair.head - 1) & pair.mask].post.bytes = bytes;
  return pair.extended;
}

void set_part(ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t bytes) {
  with_length(qp, bytes).wr_set_sge(qp, key, address, bytes);
}
void set_parts(ibv_qp_ex* qp, size_t number, const ibv_sge* parts) {
  with_length(qp, length_of(parts, number)).wr_set_sge_list(qp, number, parts);
}
void set_inline(ibv_qp_ex* qp, void* address, size_t bytes) {
  with_length(qp, bytes).wr_set_inline_data(qp, address, bytes);
}
void set_inlines(ibv_qp_ex* qp, size_t number, const ibv_data_buf* parts) {
  uint64_t bytes = 0;
  for (const ibv_data_buf& part : std::span(parts, number)) bytes += part.length;
  with_length(qp, bytes).wr_set_inline_data_list(qp, number, parts);
}

}  // namespace

void patch_data_path(ibv_context& context) {
  ibv_context_ops& ops = context.ops;
  if (ops.post_send != nullptr) ops.post_send = post_send;
  if (ops.post_recv != nullptr) ops.post_recv = post_receive;
  if (ops.post_srq_recv != nullptr) ops.post_srq_recv = post_shared_receive;
  if (ops.poll_cq != nullptr) ops.poll_cq = poll_queue;
}

void patch_extended(ibv_qp_ex& pair, QueuePair& state) {
  state.is_extended = true;
  const auto patch = [&]<typename Function>(Function ibv_qp_ex::*member,
                                            std::type_identity_t<Function> wrapper) {
    if (pair.*member != wrapper) state.extended.*member = pair.*member;
    if (pair.*member != nullptr) pair.*member = wrapper;
  };
  using Pair = ibv_qp_ex;
  // What is not patched is kept too, so that the whole table can be put back.
  std::tie(state.extended.wr_set_ud_addr, state.extended.wr_set_xrc_srqn) =
      std::pair(pair.wr_set_ud_addr, pair.wr_set_xrc_srqn);
  patch(&Pair::wr_start, start_batch);
  patch(&Pair::wr_abort, abort_batch);
  patch(&Pair::wr_complete, complete_batch);
  patch(&Pair::wr_send, build_local<&Pair::wr_send, IBV_WR_SEND>);
  patch(&Pair::wr_send_imm, build_local<&Pair::wr_send_imm, IBV_WR_SEND>);
  patch(&Pair::wr_send_inv, build_local<&Pair::wr_send_inv, IBV_WR_SEND>);
  patch(&Pair::wr_send_tso, build_local<&Pair::wr_send_tso, IBV_WR_TSO>);
  patch(&Pair::wr_local_inv, build_local<&Pair::wr_local_inv, IBV_WR_LOCAL_INV>);
  patch(&Pair::wr_bind_mw, build_local<&Pair::wr_bind_mw, IBV_WR_BIND_MW>);
  patch(&Pair::wr_rdma_read, build_remote<&Pair::wr_rdma_read, IBV_WR_RDMA_READ>);
  patch(&Pair::wr_rdma_write, build_remote<&Pair::wr_rdma_write, IBV_WR_RDMA_WRITE>);
  patch(&Pair::wr_rdma_write_imm, build_remote<&Pair::wr_rdma_write_imm, IBV_WR_RDMA_WRITE_WITH_IMM>);
  patch(&Pair::wr_atomic_cmp_swp, build_remote<&Pair::wr_atomic_cmp_swp, IBV_WR_ATOMIC_CMP_AND_SWP>);
  patch(&Pair::wr_atomic_fetch_add, build_remote<&Pair::wr_atomic_fetch_add, IBV_WR_ATOMIC_FETCH_AND_ADD>);
  patch(&Pair::wr_set_sge, set_part);
  patch(&Pair::wr_set_sge_list, set_parts);
  patch(&Pair::wr_set_inline_data, set_inline);
  patch(&Pair::wr_set_inline_data_list, set_inlines);
}

void patch_extended(ibv_cq_ex& queue, bool tells_pair) {
  ExtendedQueue* kept = verbs.queues.add(word(&queue));
  if (kept == nullptr) return probe::note_loss(tape::Loss::transport);
  *kept = {std::exchange(queue.start_poll, start_poll), std::exchange(queue.next_poll, next_poll),
           tells_pair && queue.read_qp_num != nullptr};
}

}  // namespace ranktape::preload
