// Keeping TCP to one of the networks that join the hosts.
#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

#include "bisect/change.h"

namespace ranktape::bisect {
namespace {

// "10.0.0.0/24" for 10.0.0.2/24. Empty for loopback, and for what is no IPv4 address.
std::string subnet_of(const std::string& address) {
  const size_t slash = address.find('/');
  in_addr parsed{};
  if (slash == std::string::npos || address.starts_with("127.") ||
      inet_pton(AF_INET, address.substr(0, slash).c_str(), &parsed) != 1)
    return "";
  const uint64_t bits = std::min<uint64_t>(std::strtoull(&address[slash + 1], nullptr, 10), 32);
  const uint64_t net = ntohl(parsed.s_addr) >> (32 - bits) << (32 - bits);
  return fmt::format("{}.{}.{}.{}/{}", net >> 24, net >> 16 & 255, net >> 8 & 255, net & 255, bits);
}

struct Network {
  Names hosts;
  Names addresses;
  Names names;  // of its interfaces
};

// An address that several hosts have, as docker0's, leads each of them to itself.
bool joins_all(const Network& network, size_t hosts) {
  return network.hosts.size() == hosts && network.addresses.size() >= hosts;
}

// The names of interfaces, or where hosts name theirs differently, subnets. Those within one subnet are
// first, because the others depend on a router.
std::vector<std::string> networks_of(const Evidence& evidence) {
  std::map<std::string, Network> by_subnet;
  std::map<std::string, Network> by_name;
  for (const auto& [host, interfaces] : evidence.interfaces)
    for (const Interface& one : interfaces)
      if (const std::string subnet = subnet_of(one.address); !subnet.empty())
        for (Network* network : {&by_subnet[subnet], &by_name[one.name]}) {
          network->hosts.insert(host);
          network->addresses.insert(one.address);
          network->names.insert(one.name);
        }
  std::vector<std::string> networks;
  for (const auto& [subnet, network] : by_subnet) {
    if (!joins_all(network, evidence.interfaces.size())) continue;
    const std::string& name = *network.names.begin();
    networks.push_back(by_name[name].addresses == network.addresses ? name : subnet);
  }
  for (const auto& [name, network] : by_name)
    if (joins_all(network, evidence.interfaces.size()) && std::ranges::find(networks, name) == networks.end())
      networks.push_back(name);
  const bool has_choice = by_name.size() > 1 || by_subnet.size() > 1;
  return has_choice ? networks : std::vector<std::string>();
}

}  // namespace

void add_interfaces(const Evidence& evidence, Changes& changes) {
  const std::vector<std::string> networks =
      evidence.hosts > 1 ? networks_of(evidence) : std::vector<std::string>();
  const Tie tie = shown_or(evidence.finding.kind == "unreachable", transport_tie(evidence));
  const auto add = [&](const std::string& network, job::Settings settings, const char* part) {
    changes.push_back({std::move(settings), fmt::format("keeping TCP to {}", network), part, tie, Cost::none,
                       fmt::format("The other interfaces carry nothing, and every host needs {}.",
                                   contains(network, "/") ? "an address in " + network : network),
                       false});
  };
  for (const std::string& network : networks) {
    if (uses_btls(evidence)) {
      job::Settings settings{{"OMPI_MCA_btl_tcp_if_include", network}};
      // Open MPI refuses the two together.
      if (evidence.settings.contains("OMPI_MCA_btl_tcp_if_exclude"))
        settings["OMPI_MCA_btl_tcp_if_exclude"] = std::nullopt;
      add(network, std::move(settings), "btl/tcp/interface");
    }
    if (uses_libfabric(evidence) && !contains(network, "/"))
      add(network, {{"FI_TCP_IFACE", network}}, "ofi/interface");
  }
}

}  // namespace ranktape::bisect
