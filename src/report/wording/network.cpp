// The words for unreachable.
#include <cstring>

#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using Trouble = diagnose::Unreachable::Trouble;

// "rank 1 at 172.17.0.1:1024 (docker0 of node1)"
std::string destination_text(const diagnose::Route& route) {
  const bool is_version_6 = route.address.find(':') != std::string_view::npos;
  return fmt::format(
      "{}{}{}{}:{}{}", route.peer != nullptr ? fmt::format("rank {} at ", route.peer->rank) : "",
      is_version_6 ? "[" : "", route.address, is_version_6 ? "]" : "", route.port,
      route.holder ? fmt::format(" ({} of {})", route.holder->interface->name, route.holder->host) : "");
}

std::string trouble_text(const diagnose::Unreachable& facts) {
  switch (facts.trouble) {
    case Trouble::no_answer: return "gets no answer";
    case Trouble::refused: return "was refused";
    case Trouble::no_route: return "finds no route";
    case Trouble::wrong_host:
      return fmt::format("reaches the wrong host: {} has that address itself, on {}", facts.rank->host->name,
                         facts.route.own->name);
    default:
      return fmt::format("does not drain: {} are not acknowledged",
                         counted(facts.socket->unacknowledged_bytes, "byte"));
  }
}

void add_interfaces(Writer& out, std::string_view host) {
  const auto facts = out.job.hosts.find(std::string(host));
  if (facts == out.job.hosts.end()) return;
  std::vector<std::string> all;
  for (const tape::Interface& one : facts->second.interfaces)
    if (!one.is_loopback && !one.addresses.empty() && !one.addresses[0].starts_with("fe80:"))
      all.push_back(fmt::format("{} {} (MTU {}{})", one.name, one.addresses[0], one.mtu,
                                one.is_running ? "" : ", down"));
  if (!all.empty()) out.add_evidence("{} has {}", host, fmt::join(first_few(all), ", "));
}

void advise_on(Writer& out, const diagnose::Unreachable& facts) {
  const char* variable = "OMPI_MCA_btl_tcp_if_include";
  for (const job::Endpoint& endpoint : out.job.details(*facts.rank).endpoints) {
    if (endpoint.life.layer == tape::Layer::ucp || endpoint.life.layer == tape::Layer::uct)
      variable = "UCX_NET_DEVICES";
    if (endpoint.life.layer == tape::Layer::ofi && endpoint.peer != 0)
      variable = endpoint.transports.starts_with("sockets") ? "FI_SOCKETS_IFACE" : "FI_TCP_IFACE";
  }
  const std::string choice = fmt::format(
      "confine {} to an interface that joins all hosts, with {}=NAME. `ranktape check` tests each, and "
      "`ranktape bisect` finds one",
      facts.rank->library != tape::Library::none ? "MPI" : "the job", variable);
  if (facts.trouble == Trouble::not_draining)
    return out.advise(
        "Check that the hosts and switches agree on the MTU, and that no firewall drops these packets. Or "
        "{}.",
        choice);
  if (facts.trouble == Trouble::wrong_host) return out.advise("{}.", capitalized(choice));
  out.advise(
      "If that address should be reachable, check the routes and firewalls between the hosts. If not, {}.",
      choice);
}

}  // namespace

void word(Writer& out, const diagnose::Unreachable& facts) {
  const job::Rank& rank = *facts.rank;
  if (facts.trouble == Trouble::port_down) {
    out.say("The RDMA port {} of rank {}'s host, {}, has gone from {} to {} during the job.",
            facts.port->port, rank.rank, rank.host->name, facts.port->before, facts.port->after);
    return out.advise(
        "Look at that port's cable and switch, and in dmesg on {}. Run without that host meanwhile.",
        rank.host->name);
  }
  const diagnose::Route& route = facts.route;
  out.say("The TCP connection of rank {} on {} to {} {}.", rank.rank, rank.host->name,
          destination_text(route), trouble_text(facts));
  if (const job::Incident* incident = facts.failure) {
    const diagnose::SystemFailure failure(out.job, rank, *incident);
    out.add_evidence("at {}, {}{} gave: {}", out.moment(incident->first), failure.function,
                     out.during(rank, *incident), std::strerror(failure.call->error));
    out.add_site(rank, incident->site);
  } else {
    const tape::Socket& socket = *facts.socket;
    out.add_evidence("it leaves from {}{}, is {}, and has been retried {}", socket.address,
                     route.local != nullptr ? fmt::format(" ({})", route.local->name) : "",
                     socket.state == tape::Socket::connecting ? "still connecting" : "established",
                     counted(socket.retries, "time"));
    out.add_place_of_rank(rank.rank);
  }
  add_interfaces(out, rank.host->name);
  if (route.holder) add_interfaces(out, route.holder->host);
  advise_on(out, facts);
}

}  // namespace ranktape::report
