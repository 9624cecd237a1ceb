// UCP's messages, puts, gets and atomics.
#include <tuple>
#include <utility>

#include "preload/ucx/ucx.h"
#include "probe/tables/incidents.h"
#include "tape/format/variables.h"

using namespace ranktape;
using namespace ranktape::preload;
using ranktape::tape::Call;
using ranktape::tape::EventType;

namespace {

uint64_t bytes_of(size_t count, ucp_datatype_t datatype) {
  const bool is_contiguous = (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG;
  return is_contiguous ? count * (datatype >> UCP_DATATYPE_SHIFT) : tape::kNoSize;
}

uint64_t bytes_of(size_t count, const ucp_request_param_t* param) {
  const bool has_type = param != nullptr && (param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) != 0;
  return has_type ? bytes_of(count, param->datatype) : count;
}

// The older forms of a function call its _nbx form. Inside another recorded call only that one consults the
// fault rules, so that a transfer counts once.
bool is_outermost() { return probe::this_thread.outer_frame == 0; }

// Only for a program that calls UCP itself. Under MPI and OpenSHMEM, the arguments of their calls say more.
void note_remote_access(EventType type, const std::array<uint64_t, 4>& values) {
  const tape::Operation& operation = probe::this_thread.entry->call;
  const auto [endpoint, bytes, address, key] = values;
  if (probe::transport.mkeys.find(key) == nullptr)
    probe::note_incident({.caller = operation.site,
                          .values = {key},
                          .kind = tape::IncidentKind::released_key,
                          .layer = tape::Layer::ucp},
                         "");
  if (bytes == 0 || bytes == tape::kNoSize) return;
  tape::Access access{operation.since,
                      operation.site,
                      endpoint,
                      address,
                      0,
                      bytes,
                      tape::kNoPeer,
                      operation.call,
                      type != EventType::transfer_get ? tape::Access::kWrites : uint8_t{0}};
  const uint64_t latest = mix(endpoint, key);
  probe::note_access(latest, access);
  access.flags |= tape::Access::kFurthest;
  probe::note_access(mix(latest, 1), access);
}

// Thousands of puts and gets may be under way. The latest is enough to tell whom the thread waits for.
void note_incomplete(uint64_t request, uint64_t endpoint) {
  const uint64_t earlier = std::exchange(probe::this_thread.remote_request, request);
  if (const tape::Flush* entry = probe::transport.flushes.find(earlier);
      entry != nullptr && tape::has_trait(entry->life.call, tape::kRemoteAccess))
    probe::end_object(probe::transport.flushes, earlier);
  probe::add_object(probe::transport.flushes, request, {probe::begin_life(0), 0, endpoint});
}

// Of a send, `values` has the endpoint, the size, and the tag or id. Of a tagged receive it has the worker,
// the size, the tag and the mask.
UcpMessage message_of(Call name, const std::array<uint64_t, 4>& values) {
  using tape::MessageKind;
  const MessageKind kind = name == Call::ucp_am_send                                  ? MessageKind::active
                           : name == Call::ucp_tag_send || name == Call::ucp_tag_recv ? MessageKind::tagged
                                                                                      : MessageKind::stream;
  return {kind, name != Call::ucp_tag_recv && name != Call::ucp_stream_recv, values[2], values[3]};
}

template <typename Real, typename... Arguments>
[[gnu::noinline]] ucs_status_ptr_t any_transfer(Call name, uint64_t site, EventType type,
                                                std::array<uint64_t, 4> values, Real real,
                                                Arguments... arguments) {
  RETURN_IF_INJECTED(ucs_status_ptr_t, name, site);
  const UcpCall call(name, site);
  if (!call.is_recorded()) return call_real(real, arguments...);
  probe::emit({.time = call.time(), .type = type, .layer = tape::Layer::ucp, .values = values});
  const bool is_own = probe::this_thread.entry->call.call == name;
  const bool is_own_access = is_own && tape::has_trait(name, tape::kRemoteAccess);
  const UcpMessage message = message_of(name, values);
  tape::EventSource* source = is_own && !is_own_access ? note_message(values[0], message) : nullptr;
  if (is_own_access) note_remote_access(type, values);
  void* result = call_real(real, arguments...);
  if (is_own_access && UCS_PTR_IS_PTR(result)) note_incomplete(word(result), values[0]);
  // The parameters are the last argument of every transfer.
  if (source != nullptr)
    note_message_request(*source, values[0], message,
                         std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)), result);
  return call.checked(result);
}

// Nearly all transfers are made by MPI or OpenSHMEM, and then only need an event.
template <typename Real, typename... Arguments>
[[gnu::always_inline]] inline ucs_status_ptr_t transfer(Call name, uint64_t site, EventType type,
                                                        const std::array<uint64_t, 4>& values, Real real,
                                                        Arguments... arguments) {
  const tape::Operation* above = timed_call_above();
  probe::Ring* ring = probe::this_thread.ring;
  if (above == nullptr || ring == nullptr || above->call == name || inject::is_armed) [[unlikely]]
    return any_transfer(name, site, type, {values[0], values[1], values[2], values[3]}, real, arguments...);
  probe::emit(ring, {above->since, probe::packed(type, tape::Layer::ucp, Call::none),
                     probe::paired(tape::kNoPeer, tape::kNoTag), values});
  void* result = call_real(real, arguments...);
  if (UCS_PTR_IS_ERR(result)) [[unlikely]]
    note_ucx_failure(tape::info(name).name, tape::Layer::ucp, site, UCS_PTR_RAW_STATUS(result));
  return result;
}

// MPI calls some of the older forms for every message, and there the caller is known already.
template <typename Result, typename... Arguments>
[[gnu::always_inline]] inline Result older_form(Call name, uint64_t site, Result (*real)(Arguments...),
                                                std::type_identity_t<Arguments>... arguments) {
  if (!is_outermost()) return call_real(real, arguments...);
  RETURN_IF_INJECTED(Result, name, site);
  const UcpCall call(name, site);
  return call_real(real, arguments...);
}

}  // namespace

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void* buffer, size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t* param) {
  return transfer(Call::ucp_tag_send, RANKTAPE_CALLER, EventType::transfer_send,
                  {word(ep), bytes_of(count, param), tag}, RANKTAPE_REAL(ucp_tag_send_nbx), ep, buffer, count,
                  tag, param);
}

ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void* buffer, size_t count, ucp_tag_t tag,
                                       const ucp_request_param_t* param) {
  return transfer(Call::ucp_tag_send, RANKTAPE_CALLER, EventType::transfer_send,
                  {word(ep), bytes_of(count, param), tag}, RANKTAPE_REAL(ucp_tag_send_sync_nbx), ep, buffer,
                  count, tag, param);
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void* buffer, size_t count, ucp_tag_t tag,
                                  ucp_tag_t tag_mask, const ucp_request_param_t* param) {
  return transfer(Call::ucp_tag_recv, RANKTAPE_CALLER, EventType::transfer_receive,
                  {word(worker), bytes_of(count, param), tag, tag_mask}, RANKTAPE_REAL(ucp_tag_recv_nbx),
                  worker, buffer, count, tag, tag_mask, param);
}

ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void* buffer, size_t count,
                                      ucp_tag_message_h message, const ucp_request_param_t* param) {
  return transfer(Call::ucp_tag_recv, RANKTAPE_CALLER, EventType::transfer_receive,
                  {word(worker), bytes_of(count, param)}, RANKTAPE_REAL(ucp_tag_msg_recv_nbx), worker, buffer,
                  count, message, param);
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void* header, size_t header_length,
                                 const void* buffer, size_t count, const ucp_request_param_t* param) {
  return transfer(Call::ucp_am_send, RANKTAPE_CALLER, EventType::transfer_send,
                  {word(ep), bytes_of(count, param), id}, RANKTAPE_REAL(ucp_am_send_nbx), ep, id, header,
                  header_length, buffer, count, param);
}

ucs_status_ptr_t ucp_stream_send_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                     const ucp_request_param_t* param) {
  return transfer(Call::ucp_stream_send, RANKTAPE_CALLER, EventType::transfer_send,
                  {word(ep), bytes_of(count, param)}, RANKTAPE_REAL(ucp_stream_send_nbx), ep, buffer, count,
                  param);
}

ucs_status_ptr_t ucp_stream_recv_nbx(ucp_ep_h ep, void* buffer, size_t count, size_t* length,
                                     const ucp_request_param_t* param) {
  return transfer(Call::ucp_stream_recv, RANKTAPE_CALLER, EventType::post_receive,
                  {word(ep), bytes_of(count, param), tape::kNoSize}, RANKTAPE_REAL(ucp_stream_recv_nbx), ep,
                  buffer, count, length, param);
}

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void* buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t* param) {
  return transfer(Call::ucp_put, RANKTAPE_CALLER, EventType::transfer_put,
                  {word(ep), bytes_of(count, param), remote_addr, word(rkey)}, RANKTAPE_REAL(ucp_put_nbx), ep,
                  buffer, count, remote_addr, rkey, param);
}

ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void* buffer, size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
                             const ucp_request_param_t* param) {
  return transfer(Call::ucp_get, RANKTAPE_CALLER, EventType::transfer_get,
                  {word(ep), bytes_of(count, param), remote_addr, word(rkey)}, RANKTAPE_REAL(ucp_get_nbx), ep,
                  buffer, count, remote_addr, rkey, param);
}

ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void* buffer, size_t count,
                                   uint64_t remote_addr, ucp_rkey_h rkey, const ucp_request_param_t* param) {
  return transfer(Call::ucp_atomic_op, RANKTAPE_CALLER, EventType::transfer_atomic,
                  {word(ep), bytes_of(count, param), remote_addr, word(rkey)},
                  RANKTAPE_REAL(ucp_atomic_op_nbx), ep, opcode, buffer, count, remote_addr, rkey, param);
}

// The older forms call those above. They are wrapped only so that their caller is known.

ucs_status_ptr_t ucp_tag_send_nb(ucp_ep_h ep, const void* buffer, size_t count, ucp_datatype_t datatype,
                                 ucp_tag_t tag, ucp_send_callback_t cb) {
  return older_form(Call::ucp_tag_send, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_tag_send_nb), ep, buffer, count,
                    datatype, tag, cb);
}

ucs_status_t ucp_tag_send_nbr(ucp_ep_h ep, const void* buffer, size_t count, ucp_datatype_t datatype,
                              ucp_tag_t tag, void* req) {
  return older_form(Call::ucp_tag_send, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_tag_send_nbr), ep, buffer, count,
                    datatype, tag, req);
}

ucs_status_ptr_t ucp_tag_send_sync_nb(ucp_ep_h ep, const void* buffer, size_t count, ucp_datatype_t datatype,
                                      ucp_tag_t tag, ucp_send_callback_t cb) {
  return older_form(Call::ucp_tag_send, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_tag_send_sync_nb), ep, buffer,
                    count, datatype, tag, cb);
}

ucs_status_ptr_t ucp_tag_recv_nb(ucp_worker_h worker, void* buffer, size_t count, ucp_datatype_t datatype,
                                 ucp_tag_t tag, ucp_tag_t tag_mask, ucp_tag_recv_callback_t cb) {
  return older_form(Call::ucp_tag_recv, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_tag_recv_nb), worker, buffer,
                    count, datatype, tag, tag_mask, cb);
}

ucs_status_t ucp_tag_recv_nbr(ucp_worker_h worker, void* buffer, size_t count, ucp_datatype_t datatype,
                              ucp_tag_t tag, ucp_tag_t tag_mask, void* req) {
  return older_form(Call::ucp_tag_recv, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_tag_recv_nbr), worker, buffer,
                    count, datatype, tag, tag_mask, req);
}

ucs_status_ptr_t ucp_tag_msg_recv_nb(ucp_worker_h worker, void* buffer, size_t count, ucp_datatype_t datatype,
                                     ucp_tag_message_h message, ucp_tag_recv_callback_t cb) {
  return older_form(Call::ucp_tag_recv, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_tag_msg_recv_nb), worker, buffer,
                    count, datatype, message, cb);
}

ucs_status_ptr_t ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void* buffer, size_t count,
                                ucp_datatype_t datatype, ucp_send_callback_t cb, unsigned flags) {
  return older_form(Call::ucp_am_send, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_am_send_nb), ep, id, buffer, count,
                    datatype, cb, flags);
}

ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void* buffer, size_t length, uint64_t remote_addr,
                         ucp_rkey_h rkey) {
  return older_form(Call::ucp_put, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_put_nbi), ep, buffer, length,
                    remote_addr, rkey);
}

ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void* buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb) {
  return older_form(Call::ucp_put, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_put_nb), ep, buffer, length,
                    remote_addr, rkey, cb);
}

ucs_status_t ucp_get_nbi(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey) {
  return older_form(Call::ucp_get, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_get_nbi), ep, buffer, length,
                    remote_addr, rkey);
}

ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey,
                            ucp_send_callback_t cb) {
  return older_form(Call::ucp_get, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_get_nb), ep, buffer, length,
                    remote_addr, rkey, cb);
}
