#include "tape/terms/events.h"

#include <cstring>

#include "base/system_names.h"

namespace ranktape::tape {

EventInfo info(EventType type) {
  constexpr ValueInfo site{"site", ValueKind::site};
  constexpr ValueInfo comm{"comm", ValueKind::comm};
  constexpr ValueInfo bytes{"bytes", ValueKind::size};
  constexpr ValueInfo status{"status", ValueKind::status};
  constexpr ValueInfo address{"address", ValueKind::address};
  constexpr ValueInfo worker{"worker", ValueKind::address};
  constexpr ValueInfo endpoint{"endpoint", ValueKind::address};
  constexpr ValueInfo mkey{"mkey", ValueKind::address};
  constexpr ValueInfo peer{"", ValueKind::peer_uuid};
  constexpr ValueInfo segment{"segment", ValueKind::segment};
  constexpr ValueInfo path{"path", ValueKind::text};
  constexpr ValueInfo context{"context", ValueKind::address};
  constexpr ValueInfo interface { "interface", ValueKind::address };
  constexpr ValueInfo transports{"transports", ValueKind::text};
  // Among the messages of one sender, receiver, communicator and tag, or among the collectives of a
  // communicator.
  constexpr ValueInfo number{"number", ValueKind::count};
  constexpr ValueInfo count{"count", ValueKind::count};
  constexpr ValueInfo through{"endpoint", ValueKind::endpoint};
  constexpr ValueInfo ucp_tag{"ucp_tag", ValueKind::address};
  constexpr ValueInfo ofi_tag{"ofi_tag", ValueKind::address};
  constexpr ValueInfo device{"device", ValueKind::text};
  constexpr ValueInfo domain{"domain", ValueKind::address};
  constexpr ValueInfo queue{"queue", ValueKind::address};
  constexpr ValueInfo key{"rkey", ValueKind::address};
  constexpr ValueInfo request{"wr_id", ValueKind::size};
  constexpr ValueInfo pair{"qp", ValueKind::address};
  constexpr ValueInfo connection{"connection", ValueKind::address};
  constexpr ValueInfo what{"what", ValueKind::text};
  switch (type) {
    case EventType::call_begin: return {"call.begin", {comm, bytes, number, site}};
    case EventType::call_end: return {"call.end", {comm, status, number}};
    case EventType::transfer_access:
      return {"transfer.access",
              {comm, bytes, {"displacement", ValueKind::size}, {"offset", ValueKind::status}}};
    case EventType::transfer_match: return {"transfer.match", {comm, site, number}};
    case EventType::transfer_start: return {"transfer.start", {comm, bytes, number}};
    case EventType::worker_create: return {"process.worker.create", {worker}};
    case EventType::worker_destroy: return {"process.worker.destroy", {worker, {"polls", ValueKind::count}}};
    case EventType::endpoint_create: return {"endpoint.create", {endpoint, peer, worker, transports}};
    case EventType::endpoint_close: return {"endpoint.close", {endpoint, peer, worker}};
    case EventType::segment_map: return {"segment.attach", {segment, address, bytes}};
    case EventType::segment_unmap: return {"segment.detach", {segment, address, bytes}};
    case EventType::mkey_register: return {"mkey.register", {mkey, address, bytes, status}};
    case EventType::mkey_deregister: return {"mkey.deregister", {mkey, address, bytes}};
    case EventType::mkey_unpack: return {"mkey.unpack", {mkey, peer, endpoint, status}};
    case EventType::mkey_release: return {"mkey.release", {mkey, peer}};
    case EventType::flush_begin: return {"flush.begin", {endpoint, peer, worker}};
    case EventType::flush_end: return {"flush.end", {endpoint, peer, worker, status}};
    case EventType::library_load: return {"library.load", {path, address, bytes}};
    case EventType::library_unload: return {"library.unload", {path, address, bytes}};
    case EventType::signal_receive:
      return {"signal.receive", {{{"signal", ValueKind::signal}, address, {"sender", ValueKind::count}}}};
    case EventType::process_start: return {"process.start", {{{"command", ValueKind::text}}}};
    case EventType::process_abort: return {"process.abort", {status}};
    case EventType::process_exit: return {"process.exit", {status}};
    case EventType::context_create: return {"process.context.create", {context, status}};
    case EventType::context_destroy: return {"process.context.destroy", {context}};
    case EventType::components_list: return {"process.components", {count}};
    case EventType::resources_list:
      return {"process.resources", {transports, count, {"element_bytes", ValueKind::count}}};
    case EventType::interface_open: return {"process.interface.open", {interface, transports}};
    case EventType::interface_close: return {"process.interface.close", {interface, transports}};
    case EventType::lane_create: return {"endpoint.create", {endpoint, interface, transports}};
    case EventType::lane_close: return {"endpoint.close", {endpoint}};
    case EventType::endpoint_error: return {"endpoint.error", {endpoint, peer, status}};
    case EventType::segment_truncate: return {"segment.truncate", {segment, bytes, site}};
    case EventType::segment_remove: return {"segment.remove", {segment}};
    case EventType::transfer_send: return {"transfer.send", {through, bytes, ucp_tag}};
    case EventType::transfer_receive: return {"transfer.receive", {worker, bytes, ucp_tag}};
    case EventType::transfer_put: return {"transfer.put", {through, bytes, address, mkey}};
    case EventType::transfer_get: return {"transfer.get", {through, bytes, address, mkey}};
    case EventType::transfer_atomic: return {"transfer.atomic", {through, bytes, address, mkey}};
    case EventType::log_line: return {"log.ucx", {{{"text", ValueKind::text}}}};
    case EventType::call_failure: return {"call.fail", {{{"callee", ValueKind::text}, status}}};
    case EventType::fence_begin: return {"process.pmix.fence", {}};
    case EventType::pmix_finalize: return {"process.pmix.finalize", {}};
    case EventType::fault_inject: return {"fault.inject", {{{"rule", ValueKind::text}, site}}};
    case EventType::device_open: return {"process.device.open", {context, device}};
    case EventType::device_close: return {"process.device.close", {context}};
    case EventType::port_query:
      return {"process.port", {context, {"port", ValueKind::count}, {"state", ValueKind::text}}};
    case EventType::domain_create: return {"process.domain.create", {domain, context}};
    case EventType::domain_destroy: return {"process.domain.destroy", {domain}};
    case EventType::queue_create:
      return {"process.queue.create", {queue, what, {"entries", ValueKind::count}}};
    case EventType::queue_destroy: return {"process.queue.destroy", {queue, {"receives", ValueKind::count}}};
    case EventType::pair_create: return {"endpoint.create", {through, pair, domain, transports}};
    case EventType::pair_change:
      return {"endpoint.modify",
              {through, {"state", ValueKind::queue_state}, pair, {"peer_qp", ValueKind::address}}};
    case EventType::connection_step: return {"endpoint.cm", {connection, what, status}};
    case EventType::connection_event: return {"endpoint.cm.event", {connection, what, status}};
    case EventType::async_event:
      return {"log.verbs", {{{"text", ValueKind::text}, through, {"port", ValueKind::count}}}};
    case EventType::region_register:
      return {"mkey.register", {key, address, bytes, {"rights", ValueKind::rights}}};
    case EventType::region_deregister: return {"mkey.deregister", {key, address, bytes}};
    case EventType::post_send: return {"transfer.send", {through, bytes, request}};
    case EventType::post_receive: return {"transfer.receive", {through, bytes, request}};
    case EventType::post_write: return {"transfer.put", {through, bytes, address, key}};
    case EventType::post_read: return {"transfer.get", {through, bytes, address, key}};
    case EventType::post_atomic: return {"transfer.atomic", {through, bytes, address, key}};
    case EventType::completion:
      return {"transfer.complete", {through, request, {"status", ValueKind::completion}}};
    case EventType::worker_arm: return {"process.worker.arm", {worker, status, site}};
    case EventType::worker_signal: return {"process.worker.signal", {worker, site}};
    case EventType::handler_set: return {"process.worker.handler", {worker, {"id", ValueKind::size}, site}};
    case EventType::queue_arm:
      return {"process.queue.arm", {queue, {"solicited_only", ValueKind::count}, site}};
    case EventType::queue_event: return {"process.queue.event", {queue, site}};
    case EventType::event_acknowledge:
      return {"process.acknowledge", {{{"object", ValueKind::address}, count, site}}};
    case EventType::sleep_begin: return {"process.sleep", {site}};
    case EventType::sleep_end: return {"process.wake", {{{"ready", ValueKind::size}}}};
    case EventType::fabric_domain: return {"process.domain.create", {domain, transports}};
    case EventType::fabric_send: return {"transfer.send", {through, bytes, ofi_tag}};
    case EventType::fabric_receive:
      return {"transfer.receive", {through, bytes, ofi_tag, {"ignore", ValueKind::address}}};
    case EventType::fabric_completion: return {"transfer.complete", {through, context, status}};
    case EventType::fabric_count: return {"transfer.complete", {{{"counter", ValueKind::address}, count}}};
    case EventType::fabric_log: return {"log.libfabric", {{{"text", ValueKind::text}}}};
    case EventType::none: break;
  }
  return {};
}

std::string_view name(Layer layer) {
  constexpr std::array<std::string_view, 8> names = {"mpi",   "shmem",  "ucp", "uct",
                                                     "verbs", "native", "os",  "ofi"};
  const auto index = static_cast<size_t>(layer);
  return index < names.size() ? names[index] : "os";
}

std::string name(Status status) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
       "LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
       "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
       "RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
       "REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
       "RESP_TIMEOUT_ERR", "GENERAL_ERR"});
  const auto index = static_cast<size_t>(status);
  return index < kNames.size() ? std::string(kNames[index]) : "status " + std::to_string(index);
}

std::string_view name(QueueState state) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"});
  const auto index = static_cast<size_t>(state);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";
}

std::string fabric_error_name(int32_t error) {
  // libfabric's own errors follow those of errno.
  constexpr int32_t kFirstOwn = 256;
  constexpr auto kOwn = std::to_array<std::string_view>(
      {"EOTHER", "ETOOSMALL", "EOPBADSTATE", "EAVAIL", "EBADFLAGS", "ENOEQ", "EDOMAIN", "ENOCQ", "ECRC",
       "ETRUNC", "ENOKEY", "ENOAV", "EOVERRUN", "ENORX", "ENOMR"});
  if (const auto own = static_cast<size_t>(int64_t{error} - kFirstOwn); own < kOwn.size())
    return "FI_" + std::string(kOwn[own]);
  const std::string_view name = errno_name(error);
  return !name.empty() ? "FI_" + std::string(name) : "error " + std::to_string(error);
}

std::string rights_text(uint64_t rights) {
  std::string text;
  for (const auto& [bit, word] : {std::pair(kLocalWrite, "LOCAL_WRITE"),
                                  {kRemoteWrite, "REMOTE_WRITE"},
                                  {kRemoteRead, "REMOTE_READ"},
                                  {kRemoteAtomic, "REMOTE_ATOMIC"}})
    if ((rights & bit) != 0) text += std::string(text.empty() ? "" : "|") + word;
  return text.empty() ? "none" : text;
}

}  // namespace ranktape::tape
