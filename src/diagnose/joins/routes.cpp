#include "diagnose/joins/routes.h"

namespace ranktape::diagnose {
namespace {

std::string_view without_prefix(std::string_view address) { return address.substr(0, address.find('/')); }

const tape::Interface* interface_with(const tape::HostFacts& host, std::string_view address) {
  for (const tape::Interface& interface : host.interfaces)
    if ((interface.is_loopback && address.starts_with("127.")) ||
        std::ranges::find(interface.addresses, address, without_prefix) != interface.addresses.end())
      return &interface;
  return nullptr;
}

void find_peer(const JoinedWorld& world, std::string_view host, const tape::Socket* socket, Route& route) {
  size_t allowance = world.detail_allowance();
  for (const job::Rank& rank : world.ranks) {
    if (rank.host->name != host) continue;
    for (const tape::Socket& theirs : world.details(rank).surroundings.sockets) {
      if (theirs.port != route.port) continue;
      route.peer = &rank;
      if (socket != nullptr && theirs.peer_port == socket->port) route.peer_socket = &theirs;
    }
    if (route.peer != nullptr || --allowance == 0) return;
  }
}

}  // namespace

Route route_to(const JoinedWorld& world, const job::Rank& from, std::string_view address, int32_t port,
               const tape::Socket* socket) {
  Route route{address, port};
  for (const auto& [name, host] : world.job.hosts) {
    const tape::Interface* interface = interface_with(host, address);
    if (name == from.host->name) {
      route.own = interface;
      if (socket != nullptr) route.local = interface_with(host, socket->address);
    } else if (interface != nullptr && !interface->is_loopback && !route.holder) {
      route.holder = {name, interface};
    }
  }
  if (route.holder || route.own != nullptr)
    find_peer(world, route.holder ? route.holder->host : from.host->name, socket, route);
  return route;
}

std::optional<SharedAddress> find_shared_address(const job::Job& job) {
  std::map<std::string_view, Route::Holder> holders;
  for (const auto& [name, host] : job.hosts) {
    for (const tape::Interface& interface : host.interfaces) {
      for (const std::string& address : interface.addresses) {
        if (interface.is_loopback || address.starts_with("fe80:")) continue;
        const auto [known, is_new] =
            holders.try_emplace(without_prefix(address), Route::Holder{name, &interface});
        if (!is_new && known->second.host != name)
          return SharedAddress{known->first, {known->second, {name, &interface}}};
      }
    }
  }
  return std::nullopt;
}

}  // namespace ranktape::diagnose
