// Queue pairs: their creation, their states and peers, and the steps of rdma_cm that connect them.
#include <bit>

#include "preload/hook/imports.h"
#include "preload/verbs/verbs.h"
#include "probe/core/system.h"

#undef ibv_query_port

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::Endpoint;
using tape::EventType;

constexpr uint32_t kMostPosts = 1 << 15;
constexpr uint8_t kForever = 7;

size_t post_bytes(const QueuePair& pair) { return (size_t{pair.mask} + 1) * sizeof(Posted); }

tape::Text lanes_of(const ibv_qp& pair) {
  const char* type = pair.qp_type == IBV_QPT_RC   ? "rc"
                     : pair.qp_type == IBV_QPT_UC ? "uc"
                     : pair.qp_type == IBV_QPT_UD ? "ud"
                                                  : "qp";
  std::array<char, 80> text;
  probe::format_into(text, "%s/%s", type, pair.context->device->name);
  return probe::intern_text(text.data());
}

// The extended attributes begin with the plain ones.
ibv_qp* note_pair(ibv_qp* pair, const ibv_qp_init_attr& attributes, bool is_extended, const VerbsCall& call) {
  if (pair == nullptr) note_exhaustion("ibv_create_qp", 0, call.site());
  if (pair == nullptr || !call.is_recorded() || !verbs.is_started) return pair;
  const probe::KeepErrno keep_errno;
  const auto flags = static_cast<uint8_t>((attributes.srq != nullptr ? Endpoint::kSharedReceives : 0) |
                                          (pair->qp_type == IBV_QPT_RC ? Endpoint::kReliable : 0));
  const Endpoint made{.life = probe::begin_life(call.site(), kVerbs),
                      .handle = word(pair),
                      .worker = word(pair->pd),
                      .lanes = lanes_of(*pair),
                      .number = pair->qp_num,
                      .flags = flags,
                      .send_queue = word(attributes.send_cq),
                      .receive_queue = word(attributes.recv_cq)};
  probe::add_object(probe::transport.endpoints, made.handle, made);
  emit_lasting_verbs(EventType::pair_create, {made.handle, made.number, made.worker, made.lanes});

  // Twice the queue's size, because a post is noted before the queue can refuse it.
  QueuePair state{.entry = probe::transport.endpoints.find(made.handle),
                  .mask = 2 * std::bit_ceil(std::min(attributes.cap.max_send_wr, kMostPosts)) - 1,
                  .signals_all = attributes.sq_sig_all != 0};
  state.posts =
      state.entry != nullptr ? static_cast<Posted*>(probe::map_anonymous(post_bytes(state))) : nullptr;
  QueuePair* kept = state.posts != nullptr ? verbs.pairs.add(pair_key(pair->context, pair->qp_num)) : nullptr;
  if (kept == nullptr) return pair;
  *kept = state;
  kept->is_extended = is_extended;
  if (is_extended) patch_extended(*reinterpret_cast<ibv_qp_ex*>(pair));
  return pair;
}

uint64_t uuid_of(const ibv_gid& gid, uint16_t lid, uint32_t number) {
  return mix(mix(mix(lid, gid.global.subnet_prefix), gid.global.interface_id), number) | 1;
}

// A port is identified by its LID, or on Ethernet, which has none, by its GID.
void note_path(ibv_qp& pair, const ibv_ah_attr& path, Endpoint& entry) {
  ibv_port_attr port{};
  ibv_gid own{};
  VERBS_FORWARD(ibv_query_port, "IBVERBS_1.1", pair.context, path.port_num,
                reinterpret_cast<_compat_ibv_port_attr*>(&port));
  const bool has_lid = port.lid != 0 && port.link_layer != IBV_LINK_LAYER_ETHERNET;
  if (!has_lid)
    VERBS_FORWARD(ibv_query_gid, "IBVERBS_1.1", pair.context, path.port_num, path.grh.sgid_index, &own);
  entry.uuid = uuid_of(own, has_lid ? port.lid | path.src_path_bits : 0, pair.qp_num);
  entry.peer_uuid = uuid_of(has_lid ? ibv_gid{} : path.grh.dgid, has_lid ? path.dlid : 0, entry.peer_number);
}

void note_change(ibv_qp& pair, QueuePair& state, const ibv_qp_attr& attributes, int mask) {
  const probe::KeepErrno keep_errno;
  Endpoint& entry = *state.entry;
  if (state.is_extended) patch_extended(reinterpret_cast<ibv_qp_ex&>(pair));
  if ((mask & IBV_QP_ACCESS_FLAGS) != 0)
    entry.rights = static_cast<uint8_t>(attributes.qp_access_flags & 0xf);
  if ((mask & IBV_QP_RNR_RETRY) != 0 && attributes.rnr_retry == kForever)
    entry.flags |= Endpoint::kRetriesForever;
  if ((mask & IBV_QP_DEST_QPN) != 0) entry.peer_number = attributes.dest_qp_num;
  if ((mask & IBV_QP_DEST_QPN) != 0 && (mask & IBV_QP_AV) != 0) note_path(pair, attributes.ah_attr, entry);
  if ((mask & IBV_QP_STATE) == 0) return;
  entry.state = static_cast<tape::QueueState>(attributes.qp_state);
  if (entry.state == tape::QueueState::reset) {
    entry.unanswered = entry.sends = entry.receives = entry.received = 0;
    state.retired = state.head;
    state.has_failed = false;
  }
  emit_lasting_verbs(EventType::pair_change,
                     {entry.handle, attributes.qp_state, entry.number, entry.peer_number});
}

// librdmacm makes and modifies its queue pairs through the wrappers above. Making its call the outer one
// gives their records the program's call site.
template <typename Forward>
int connection_step(Call name, const char* what, rdma_cm_id* id, uint64_t site, Forward forward) {
  if (const auto verdict =
          name != Call::ibv_create_qp ? inject::before(name, site) : inject::Verdict::proceed;
      verdict != inject::Verdict::proceed)
    return verdict == inject::Verdict::fail ? (failure<int>(EIO), -1) : 0;
  const VerbsCall call(name, site);
  const int result = forward();
  if (call.is_recorded())
    emit_lasting_verbs(EventType::connection_step,
                       {word(id), probe::intern_text(what), static_cast<uint64_t>(result != 0 ? errno : 0)});
  return result;
}

}  // namespace

ibv_qp* create_extended_pair(decltype(verbs_context::create_qp_ex) real, TableCaller caller,
                             ibv_context* context, ibv_qp_init_attr_ex* attributes) {
  const uint64_t site = caller.site(context);
  RETURN_IF_INJECTED_VERBS(ibv_qp*, Call::ibv_create_qp, site);
  const VerbsCall call(Call::ibv_create_qp, site);
  ibv_qp* pair = real(context, attributes);
  return note_pair(pair, *reinterpret_cast<ibv_qp_init_attr*>(attributes),
                   (attributes->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0, call);
}

}  // namespace ranktape::preload

using namespace ranktape;
using namespace ranktape::preload;

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  RETURN_IF_INJECTED_VERBS(ibv_qp*, Call::ibv_create_qp, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_create_qp, RANKTAPE_CALLER);
  ibv_qp* pair = VERBS_FORWARD(ibv_create_qp, "IBVERBS_1.1", pd, qp_init_attr);
  return note_pair(pair, *qp_init_attr, false, call);
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  RETURN_IF_INJECTED_VERBS(int, Call::ibv_modify_qp, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_modify_qp, RANKTAPE_CALLER);
  const int result = VERBS_FORWARD(ibv_modify_qp, "IBVERBS_1.1", qp, attr, attr_mask);
  if (QueuePair* state = result == 0 ? pair_of(qp) : nullptr) note_change(*qp, *state, *attr, attr_mask);
  if (result != 0 && call.is_recorded())
    emit_lasting_verbs(EventType::call_failure,
                       {probe::intern_text("ibv_modify_qp"), static_cast<uint64_t>(result)});
  return result;
}

int ibv_destroy_qp(ibv_qp* qp) {
  RETURN_IF_INJECTED_VERBS(int, Call::ibv_destroy_qp, RANKTAPE_CALLER);
  const VerbsCall call(Call::ibv_destroy_qp, RANKTAPE_CALLER);
  call.waits_on(word(qp));
  if (const QueuePair* state = pair_of(qp)) {
    const QueuePair gone = *state;
    verbs.pairs.release(pair_key(qp->context, qp->qp_num));
    probe::unmap_raw(gone.posts, post_bytes(gone));
  }
  if (probe::is_on())
    emit_lasting_verbs(EventType::endpoint_close,
                       {word(qp), probe::end_endpoint(word(qp), call.site()).peer_uuid});
  return VERBS_FORWARD(ibv_destroy_qp, "IBVERBS_1.1", qp);
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  RETURN_IF_INJECTED_VERBS(int, Call::ibv_create_qp, RANKTAPE_CALLER);
  return connection_step(Call::ibv_create_qp, "create_qp", id, RANKTAPE_CALLER,
                         [&] { return VERBS_FORWARD(rdma_create_qp, "RDMACM_1.0", id, pd, qp_init_attr); });
}

void rdma_destroy_qp(rdma_cm_id* id) {
  const VerbsCall call(Call::ibv_destroy_qp, RANKTAPE_CALLER);
  VERBS_FORWARD(rdma_destroy_qp, "RDMACM_1.0", id);
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return connection_step(Call::rdma_connect, "connect", id, RANKTAPE_CALLER,
                         [&] { return VERBS_FORWARD(rdma_connect, "RDMACM_1.0", id, conn_param); });
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return connection_step(Call::rdma_accept, "accept", id, RANKTAPE_CALLER,
                         [&] { return VERBS_FORWARD(rdma_accept, "RDMACM_1.0", id, conn_param); });
}

int rdma_disconnect(rdma_cm_id* id) {
  return connection_step(Call::rdma_disconnect, "disconnect", id, RANKTAPE_CALLER,
                         [&] { return VERBS_FORWARD(rdma_disconnect, "RDMACM_1.0", id); });
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const int result = VERBS_FORWARD(rdma_get_cm_event, "RDMACM_1.0", channel, event);
  const auto words = result == 0 && probe::is_on()
                         ? reinterpret_cast<decltype(&rdma_event_str)>(RANKTAPE_SYMBOL("rdma_event_str"))
                         : nullptr;
  if (words == nullptr) return result;
  const std::string_view name = words((*event)->event);
  emit_lasting_verbs(EventType::connection_event,
                     {word((*event)->id), probe::intern_text(name), static_cast<uint64_t>((*event)->status)});
  note_event_taken(tape::SourceKind::connection_events, owner_of(**event), name, RANKTAPE_CALLER);
  return result;
}
