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
  const bool is_own = probe::current_call(*probe::this_thread.entry).call == name;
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

[[gnu::noinline, gnu::cold]] void* note_failed_step(void* result, Call name, uint64_t site) {
  note_ucx_failure(tape::info(name).name, tape::Layer::ucp, site, UCS_PTR_RAW_STATUS(result));
  return result;
}

// Nearly all transfers are made by MPI or OpenSHMEM, and then only need a cell. `values_of` makes those of
// its event from the arguments.
template <Call kName, EventType kType, typename Real, typename ValuesOf, typename... Arguments>
ucs_status_ptr_t transfer(Real symbol, ValuesOf values_of, Caller caller, Arguments... arguments) {
  const auto real = symbol().if_resolved();
  const auto [through, bytes, third, fourth] = values_of(arguments...);
  // A size that is not known becomes kNoBytes.
  if (real == nullptr || bytes + 1 > tape::Cell::kNoBytes || !may_write_step(caller.frame)) [[unlikely]] {
    const auto record_in_full = [](uint64_t site, Arguments... all) {
      return any_transfer(kName, site, kType, ValuesOf()(all...), Real()().get(), all...);
    };
    return detour(record_in_full, caller.site, arguments...);
  }
  probe::write_cell(tape::Cell::head_of(tape::CellKind::transfer, static_cast<uint32_t>(kType),
                                        static_cast<uint32_t>(bytes)),
                    through, third, fourth);
  void* result = real(arguments...);
  return UCS_PTR_IS_ERR(result) ? note_failed_step(result, kName, caller.site) : result;
}

// MPI calls some of the older forms for every message, and there the caller is known already.
template <Call kName, typename Real, typename... Arguments>
auto older_form(Real symbol, uint64_t caller, Arguments... arguments) {
  using Result = decltype(symbol().get()(arguments...));
  if (const auto real = symbol().if_resolved(); real != nullptr && !is_outermost()) [[likely]]
    return real(arguments...);
  const auto record_caller = [](uint64_t site, Arguments... all) {
    if (!is_outermost()) return call_real(Real()().get(), all...);
    RETURN_IF_INJECTED(Result, kName, site);
    const UcpCall call(kName, site);
    return call_real(Real()().get(), all...);
  };
  return detour(record_caller, caller, arguments...);
}

using Values = std::array<uint64_t, 4>;
using Parameters = const ucp_request_param_t*;

constexpr auto kOfTaggedSend = [](ucp_ep_h ep, const void*, size_t count, ucp_tag_t tag, Parameters param) {
  return Values{word(ep), bytes_of(count, param), tag};
};

constexpr auto kOfAccess = [](ucp_ep_h ep, const void*, size_t count, uint64_t address, ucp_rkey_h key,
                              Parameters param) {
  return Values{word(ep), bytes_of(count, param), address, word(key)};
};

}  // namespace

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                                   ucp_tag_t tag, const ucp_request_param_t* param) {
  return transfer<Call::ucp_tag_send, EventType::transfer_send>(
      RANKTAPE_REAL_SYMBOL(ucp_tag_send_nbx), kOfTaggedSend, {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, buffer,
      count, tag, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                                        ucp_tag_t tag, const ucp_request_param_t* param) {
  return transfer<Call::ucp_tag_send, EventType::transfer_send>(
      RANKTAPE_REAL_SYMBOL(ucp_tag_send_sync_nbx), kOfTaggedSend, {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep,
      buffer, count, tag, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void* buffer, size_t count,
                                                   ucp_tag_t tag, ucp_tag_t tag_mask,
                                                   const ucp_request_param_t* param) {
  const auto values_of = [](ucp_worker_h at, void*, size_t size, ucp_tag_t wanted, ucp_tag_t mask,
                            Parameters more) {
    return Values{word(at), bytes_of(size, more), wanted, mask};
  };
  return transfer<Call::ucp_tag_recv, EventType::transfer_receive>(
      RANKTAPE_REAL_SYMBOL(ucp_tag_recv_nbx), values_of, {RANKTAPE_CALLER, RANKTAPE_FRAME}, worker, buffer,
      count, tag, tag_mask, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void* buffer, size_t count,
                                                       ucp_tag_message_h message,
                                                       const ucp_request_param_t* param) {
  const auto values_of = [](ucp_worker_h at, void*, size_t size, ucp_tag_message_h, Parameters more) {
    return Values{word(at), bytes_of(size, more)};
  };
  return transfer<Call::ucp_tag_recv, EventType::transfer_receive>(
      RANKTAPE_REAL_SYMBOL(ucp_tag_msg_recv_nbx), values_of, {RANKTAPE_CALLER, RANKTAPE_FRAME}, worker,
      buffer, count, message, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void* header,
                                                  size_t header_length, const void* buffer, size_t count,
                                                  const ucp_request_param_t* param) {
  const auto values_of = [](ucp_ep_h to, unsigned handler, const void*, size_t, const void*, size_t size,
                            Parameters more) {
    return Values{word(to), bytes_of(size, more), handler};
  };
  return transfer<Call::ucp_am_send, EventType::transfer_send>(
      RANKTAPE_REAL_SYMBOL(ucp_am_send_nbx), values_of, {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, id, header,
      header_length, buffer, count, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_stream_send_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                                      const ucp_request_param_t* param) {
  const auto values_of = [](ucp_ep_h to, const void*, size_t size, Parameters more) {
    return Values{word(to), bytes_of(size, more)};
  };
  return transfer<Call::ucp_stream_send, EventType::transfer_send>(
      RANKTAPE_REAL_SYMBOL(ucp_stream_send_nbx), values_of, {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, buffer,
      count, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_stream_recv_nbx(ucp_ep_h ep, void* buffer, size_t count, size_t* length,
                                                      const ucp_request_param_t* param) {
  const auto values_of = [](ucp_ep_h from, void*, size_t size, size_t*, Parameters more) {
    return Values{word(from), bytes_of(size, more), tape::kNoSize};
  };
  return transfer<Call::ucp_stream_recv, EventType::post_receive>(
      RANKTAPE_REAL_SYMBOL(ucp_stream_recv_nbx), values_of, {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, buffer,
      count, length, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void* buffer, size_t count,
                                              uint64_t remote_addr, ucp_rkey_h rkey,
                                              const ucp_request_param_t* param) {
  return transfer<Call::ucp_put, EventType::transfer_put>(RANKTAPE_REAL_SYMBOL(ucp_put_nbx), kOfAccess,
                                                          {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, buffer,
                                                          count, remote_addr, rkey, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void* buffer, size_t count, uint64_t remote_addr,
                                              ucp_rkey_h rkey, const ucp_request_param_t* param) {
  return transfer<Call::ucp_get, EventType::transfer_get>(RANKTAPE_REAL_SYMBOL(ucp_get_nbx), kOfAccess,
                                                          {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, buffer,
                                                          count, remote_addr, rkey, param);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void* buffer,
                                                    size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
                                                    const ucp_request_param_t* param) {
  const auto values_of = [](ucp_ep_h to, ucp_atomic_op_t, auto... rest) { return kOfAccess(to, rest...); };
  return transfer<Call::ucp_atomic_op, EventType::transfer_atomic>(
      RANKTAPE_REAL_SYMBOL(ucp_atomic_op_nbx), values_of, {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, opcode,
      buffer, count, remote_addr, rkey, param);
}

// The older forms call those above. They are wrapped only so that their caller is known.

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_send_nb(ucp_ep_h ep, const void* buffer, size_t count,
                                                  ucp_datatype_t datatype, ucp_tag_t tag,
                                                  ucp_send_callback_t cb) {
  return older_form<Call::ucp_tag_send>(RANKTAPE_REAL_SYMBOL(ucp_tag_send_nb), RANKTAPE_CALLER, ep, buffer,
                                        count, datatype, tag, cb);
}

[[gnu::flatten]] ucs_status_t ucp_tag_send_nbr(ucp_ep_h ep, const void* buffer, size_t count,
                                               ucp_datatype_t datatype, ucp_tag_t tag, void* req) {
  return older_form<Call::ucp_tag_send>(RANKTAPE_REAL_SYMBOL(ucp_tag_send_nbr), RANKTAPE_CALLER, ep, buffer,
                                        count, datatype, tag, req);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_send_sync_nb(ucp_ep_h ep, const void* buffer, size_t count,
                                                       ucp_datatype_t datatype, ucp_tag_t tag,
                                                       ucp_send_callback_t cb) {
  return older_form<Call::ucp_tag_send>(RANKTAPE_REAL_SYMBOL(ucp_tag_send_sync_nb), RANKTAPE_CALLER, ep,
                                        buffer, count, datatype, tag, cb);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_recv_nb(ucp_worker_h worker, void* buffer, size_t count,
                                                  ucp_datatype_t datatype, ucp_tag_t tag, ucp_tag_t tag_mask,
                                                  ucp_tag_recv_callback_t cb) {
  return older_form<Call::ucp_tag_recv>(RANKTAPE_REAL_SYMBOL(ucp_tag_recv_nb), RANKTAPE_CALLER, worker,
                                        buffer, count, datatype, tag, tag_mask, cb);
}

[[gnu::flatten]] ucs_status_t ucp_tag_recv_nbr(ucp_worker_h worker, void* buffer, size_t count,
                                               ucp_datatype_t datatype, ucp_tag_t tag, ucp_tag_t tag_mask,
                                               void* req) {
  return older_form<Call::ucp_tag_recv>(RANKTAPE_REAL_SYMBOL(ucp_tag_recv_nbr), RANKTAPE_CALLER, worker,
                                        buffer, count, datatype, tag, tag_mask, req);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_tag_msg_recv_nb(ucp_worker_h worker, void* buffer, size_t count,
                                                      ucp_datatype_t datatype, ucp_tag_message_h message,
                                                      ucp_tag_recv_callback_t cb) {
  return older_form<Call::ucp_tag_recv>(RANKTAPE_REAL_SYMBOL(ucp_tag_msg_recv_nb), RANKTAPE_CALLER, worker,
                                        buffer, count, datatype, message, cb);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void* buffer, size_t count,
                                                 ucp_datatype_t datatype, ucp_send_callback_t cb,
                                                 unsigned flags) {
  return older_form<Call::ucp_am_send>(RANKTAPE_REAL_SYMBOL(ucp_am_send_nb), RANKTAPE_CALLER, ep, id, buffer,
                                       count, datatype, cb, flags);
}

[[gnu::flatten]] ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void* buffer, size_t length,
                                          uint64_t remote_addr, ucp_rkey_h rkey) {
  return older_form<Call::ucp_put>(RANKTAPE_REAL_SYMBOL(ucp_put_nbi), RANKTAPE_CALLER, ep, buffer, length,
                                   remote_addr, rkey);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void* buffer, size_t length,
                                             uint64_t remote_addr, ucp_rkey_h rkey, ucp_send_callback_t cb) {
  return older_form<Call::ucp_put>(RANKTAPE_REAL_SYMBOL(ucp_put_nb), RANKTAPE_CALLER, ep, buffer, length,
                                   remote_addr, rkey, cb);
}

[[gnu::flatten]] ucs_status_t ucp_get_nbi(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr,
                                          ucp_rkey_h rkey) {
  return older_form<Call::ucp_get>(RANKTAPE_REAL_SYMBOL(ucp_get_nbi), RANKTAPE_CALLER, ep, buffer, length,
                                   remote_addr, rkey);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void* buffer, size_t length, uint64_t remote_addr,
                                             ucp_rkey_h rkey, ucp_send_callback_t cb) {
  return older_form<Call::ucp_get>(RANKTAPE_REAL_SYMBOL(ucp_get_nb), RANKTAPE_CALLER, ep, buffer, length,
                                   remote_addr, rkey, cb);
}
