#include "host/tcp_traffic.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include <cstring>

#include "tape/io/files.h"
#include "tape/terms/surroundings.h"

namespace ranktape::host {
namespace {

// The kernel's tcp_info, which old headers have only a part of.
struct TcpInfo {
  std::array<uint64_t, 15> before;
  uint64_t bytes_acknowledged;
  std::array<uint32_t, 5> between;
  uint32_t least_round_trip_us;
  uint32_t data_segments_in;
  uint32_t data_segments_out;
};
static_assert(offsetof(TcpInfo, bytes_acknowledged) == offsetof(tcp_info, tcpi_bytes_acked));

void add_connection(const nlmsghdr& message, Connections& all) {
  const auto& socket = *static_cast<const inet_diag_msg*>(NLMSG_DATA(&message));
  // An older kernel gives fewer fields.
  TcpInfo counters{};
  size_t rest = message.nlmsg_len - NLMSG_LENGTH(sizeof socket);
  for (const auto* part = reinterpret_cast<const rtattr*>(&socket + 1); RTA_OK(part, rest);
       part = RTA_NEXT(part, rest))
    if (part->rta_type == INET_DIAG_INFO)
      std::memcpy(&counters, RTA_DATA(part), std::min<size_t>(RTA_PAYLOAD(part), sizeof counters));
  std::array<char, INET6_ADDRSTRLEN> peer{};
  inet_ntop(socket.idiag_family, socket.id.idiag_dst, peer.data(), peer.size());
  all[socket.idiag_inode] = {peer.data(), std::ranges::equal(socket.id.idiag_src, socket.id.idiag_dst),
                             counters.bytes_acknowledged, counters.data_segments_out,
                             static_cast<float>(counters.least_round_trip_us) / 1e6F};
}

void add_connections(uint8_t family, Connections& all) {
  const tape::Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 wanted;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, 1 << tape::Socket::established}};
  if (send(kernel.get(), &request, sizeof request, 0) < 0) return;
  alignas(nlmsghdr) std::array<char, 32 << 10> block;
  for (ssize_t bytes = 0; (bytes = recv(kernel.get(), block.data(), block.size(), MSG_DONTWAIT)) > 0;) {
    for (const auto* message = reinterpret_cast<const nlmsghdr*>(block.data()); NLMSG_OK(message, bytes);
         message = NLMSG_NEXT(message, bytes)) {
      if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      add_connection(*message, all);
    }
  }
}

}  // namespace

Connections tcp_connections() {
  Connections all;
  add_connections(AF_INET, all);
  add_connections(AF_INET6, all);
  return all;
}

Connections connections_of(int32_t pid, const Connections& all) {
  Connections own;
  // Only the link is read, because a file behind it may be on a file system that hangs.
  for (const std::filesystem::path& descriptor : tape::list_directory(fmt::format("/proc/{}/fd", pid))) {
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(descriptor, error);
    constexpr std::string_view kSocket = "socket:[";
    if (!target.starts_with(kSocket)) continue;
    if (const auto found = all.find(std::strtoull(&target[kSocket.size()], nullptr, 10)); found != all.end())
      own.insert(*found);
  }
  return own;
}

}  // namespace ranktape::host
