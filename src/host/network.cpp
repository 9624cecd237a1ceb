#include "host/network.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <bit>
#include <sstream>

#include "base/parse.h"
#include "tape/io/files.h"

namespace ranktape::host {
namespace {

std::string address_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, address, text.data(), text.size());
  return text.data();
}

std::span<const uint8_t> bytes_of(const sockaddr& address, int family) {
  if (family == AF_INET6) return reinterpret_cast<const sockaddr_in6&>(address).sin6_addr.s6_addr;
  return {reinterpret_cast<const uint8_t*>(&reinterpret_cast<const sockaddr_in&>(address).sin_addr),
          sizeof(in_addr)};
}

// /sys/class/net may be that of another network namespace.
uint32_t mtu_of(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, sizeof request.ifr_name - 1);
  const int asker = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ioctl(asker, SIOCGIFMTU, &request);
  close(asker);
  return static_cast<uint32_t>(request.ifr_mtu);
}

// procfs gives an address as words of 32 bits in hex, in the processor's byte order.
std::string address_in_table(std::string_view digits) {
  constexpr size_t kWord = 8;
  in6_addr address{};
  for (size_t i = 0; i < std::min<size_t>(digits.size() / kWord, 4); i++)
    address.s6_addr32[i] = static_cast<uint32_t>(
        std::strtoul(std::string(digits.substr(i * kWord, kWord)).c_str(), nullptr, 16));
  if (digits.size() == kWord) return address_text(AF_INET, &address);
  return IN6_IS_ADDR_V4MAPPED(&address) ? address_text(AF_INET, &address.s6_addr32[3])
                                        : address_text(AF_INET6, &address);
}

void read_table(const std::string& path, std::map<uint64_t, tape::Socket>& sockets) {
  std::istringstream lines(tape::read_file(path).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace(line, ':', ' ');
    std::istringstream fields(line);
    tape::Socket one;
    std::string unused;
    uint32_t unanswered_probes = 0;
    uint64_t inode = 0;
    fields >> unused >> std::hex >> one.address >> one.port >> one.peer_address >> one.peer_port >>
        one.state >> one.unacknowledged_bytes >> one.unread_bytes >> unused >> unused >> one.retries >>
        std::dec >> unused >> unanswered_probes >> inode;
    if (!fields) continue;
    one.address = address_in_table(one.address);
    one.peer_address = address_in_table(one.peer_address);
    // A peer that is merely slow to read still answers the probes of its window.
    one.retries = std::max(one.retries, unanswered_probes);
    sockets[inode] = std::move(one);
  }
}

bool counts_trouble(const std::string& counter) {
  return std::ranges::any_of(std::array{"err", "down", "discard", "drop", "timeout", "exceeded", "out_of"},
                             [&](const char* word) { return counter.find(word) != std::string::npos; });
}

}  // namespace

std::vector<tape::Interface> interfaces() {
  std::vector<tape::Interface> all;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return all;
  for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
    const int family = one->ifa_addr != nullptr ? one->ifa_addr->sa_family : AF_UNSPEC;
    if ((family != AF_INET && family != AF_INET6) || one->ifa_netmask == nullptr) continue;
    auto known = std::ranges::find(all, one->ifa_name, &tape::Interface::name);
    if (known == all.end())
      known = all.insert(known, {one->ifa_name,
                                 {},
                                 mtu_of(one->ifa_name),
                                 (one->ifa_flags & IFF_RUNNING) != 0,
                                 (one->ifa_flags & IFF_LOOPBACK) != 0});
    int prefix = 0;
    for (const uint8_t byte : bytes_of(*one->ifa_netmask, family)) prefix += std::popcount(byte);
    known->addresses.push_back(
        fmt::format("{}/{}", address_text(family, bytes_of(*one->ifa_addr, family).data()), prefix));
  }
  freeifaddrs(first);
  return all;
}

std::map<uint64_t, tape::Socket> sockets_around(int32_t pid) {
  std::map<uint64_t, tape::Socket> sockets;
  for (const char* table : {"tcp", "tcp6"}) read_table(fmt::format("/proc/{}/net/{}", pid, table), sockets);
  return sockets;
}

std::map<std::string, std::string> port_readings() {
  namespace fs = std::filesystem;
  std::map<std::string, std::string> readings;
  for (const fs::path& device : tape::list_directory("/sys/class/infiniband")) {
    for (const fs::path& port : tape::list_directory(device / "ports")) {
      const auto read = [&](const fs::path& file) {
        const std::string text(trimmed(tape::read_file(file).value_or("")));
        // A state reads "4: ACTIVE".
        readings[fmt::format("{}:{} {}", device.filename().string(), port.filename().string(),
                             file.filename().string())] = text.substr(text.find(' ') + 1);
      };
      read(port / "state");
      for (const char* folder : {"counters", "hw_counters"})
        for (const fs::path& counter : tape::list_directory(port / folder))
          if (counts_trouble(counter.filename())) read(counter);
    }
  }
  return readings;
}

}  // namespace ranktape::host
