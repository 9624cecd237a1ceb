#include "tape/events.h"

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
  switch (type) {
    case EventType::call_begin: return {"call.begin", {comm, bytes, number, site}};
    case EventType::call_end: return {"call.end", {comm, status, number}};
    case EventType::transfer_match: return {"transfer.match", {comm, site, number}};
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
    case EventType::none: break;
  }
  return {};
}

std::string_view name(Layer layer) {
  constexpr std::array<std::string_view, 7> names = {"mpi", "shmem", "ucp", "uct", "verbs", "native", "os"};
  const auto index = static_cast<size_t>(layer);
  return index < names.size() ? names[index] : names.back();
}

}  // namespace ranktape::tape
