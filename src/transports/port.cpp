#include "transports/port.h"

#include <fmt/format.h>

#include <cstring>
#include <vector>

#include "base/shared_library.h"

namespace ranktape::transports {
namespace {

// On Ethernet, prefers a routable GID: RoCE v2, and IPv4 before IPv6.
int best_gid(ibv_context* context, uint8_t port, const ibv_port_attr& attributes) {
  const auto query = RANKTAPE_LOADED(_ibv_query_gid_ex);  // since release 32 of rdma-core
  std::pair best(0, 0);
  for (int index = 0; query != nullptr && attributes.link_layer == IBV_LINK_LAYER_ETHERNET &&
                      index < std::min(attributes.gid_tbl_len, 256);
       index++) {
    ibv_gid_entry entry{};
    if (query(context, port, static_cast<uint32_t>(index), &entry, 0, sizeof entry) != 0) continue;
    const bool is_ipv4 = entry.gid.global.subnet_prefix == 0 && entry.gid.raw[10] == 0xff;
    best = std::max(
        best, std::pair(1 + (entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 0) + (is_ipv4 ? 1 : 0), -index));
  }
  return -best.second;
}

}  // namespace

void fail_at(const char* step, int error) {
  throw Error(Fault::unavailable, fmt::format("{} failed: {}{}", step, std::strerror(error),
                                              error == ENOMEM ? ". Check `ulimit -l`" : ""));
}

Port::Port(const std::string& wanted, int wanted_gid) {
  try {
    load_library("libibverbs.so.1", "use an RDMA device");
  } catch (const UserError& error) {
    throw Error(Fault::unavailable, error.what());
  }
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
      RANKTAPE_LOADED(ibv_get_device_list)(&count), RANKTAPE_LOADED(ibv_free_device_list));
  std::vector<std::string> seen;
  for (ibv_device* device : std::span(devices.get(), devices ? static_cast<size_t>(count) : 0)) {
    const std::string device_name = RANKTAPE_LOADED(ibv_get_device_name)(device);
    context = Owned<ibv_context>(RANKTAPE_LOADED(ibv_open_device)(device), RANKTAPE_LOADED(ibv_close_device));
    if (!context) seen.push_back(fmt::format("{} cannot be opened ({})", device_name, std::strerror(errno)));
    ibv_device_attr limits{};
    for (number = 1; context && RANKTAPE_LOADED(ibv_query_device)(context.get(), &limits) == 0 &&
                     number <= limits.phys_port_cnt;
         number++) {
      name = fmt::format("{}:{}", device_name, number);
      if (RANKTAPE_LOADED(ibv_query_port)(context.get(), number,
                                          reinterpret_cast<_compat_ibv_port_attr*>(&attributes)) != 0)
        continue;
      seen.push_back(fmt::format("{} is {}", name, RANKTAPE_LOADED(ibv_port_state_str)(attributes.state)));
      if (attributes.state != IBV_PORT_ACTIVE || !(wanted.empty() || wanted == device_name || wanted == name))
        continue;
      gid_index =
          static_cast<uint8_t>(wanted_gid >= 0 ? wanted_gid : best_gid(context.get(), number, attributes));
      if (RANKTAPE_LOADED(ibv_query_gid)(context.get(), number, gid_index, &gid) != 0 ||
          gid.global.interface_id == 0)
        throw Error(Fault::unavailable, fmt::format("{} has no GID at index {}", name, gid_index));
      domain =
          own(RANKTAPE_LOADED(ibv_alloc_pd)(context.get()), RANKTAPE_LOADED(ibv_dealloc_pd), "ibv_alloc_pd");
      return;
    }
  }
  throw Error(Fault::unavailable,
              seen.empty() ? kNoDevice
                           : fmt::format("there is no active port{}: {}", wanted.empty() ? "" : " " + wanted,
                                         fmt::join(seen, ", ")));
}

}  // namespace ranktape::transports
