// slow-transport: TCP carries the job's messages, where shared memory or an RDMA port could.
#include "diagnose/explanation.h"
#include "diagnose/joins/contrasts.h"

namespace ranktape::diagnose {
namespace {

const tape::Adapter* active_adapter(const AnalyzedWorld& world, const job::Rank& rank) {
  const auto host = world.job.hosts.find(rank.host->name);
  if (host == world.job.hosts.end()) return nullptr;
  for (const tape::Adapter& adapter : host->second.adapters)
    for (const std::string& port : adapter.ports)
      if (port.find(": ACTIVE") != std::string::npos) return &adapter;
  return nullptr;
}

// A launcher's and a program's own connections carry far fewer segments than MPI has messages.
bool carries_messages(const job::Rank& rank, uint64_t segments) {
  constexpr uint64_t kLeastSegments = 1000;
  uint64_t messages = 0;
  for (const job::Channel& channel : rank.channels) messages += channel.sent;
  for (const job::TagTotal& total : rank.tag_totals) messages += total.sent;
  for (const job::Comm& comm : rank.comms) messages += comm.members.size > 1 ? comm.collectives_entered : 0;
  return segments >= std::max(kLeastSegments, messages / 4);
}

std::vector<std::string> selections_of(const job::RankDetails& details) {
  std::vector<std::string> names;
  for (const char* name : {"OMPI_MCA_btl", "UCX_TLS", "UCX_NET_DEVICES", "FI_PROVIDER", "MPIR_CVAR_NOLOCAL",
                           "I_MPI_FABRICS", "OMPI_MCA_mtl", "OMPI_MCA_pml"})
    if (!details.setting(name).empty()) names.emplace_back(name);
  return names;
}

}  // namespace

std::optional<Explanation> SlowTransport::of_timing(const AnalyzedWorld& world) {
  if (!is_bound_by_communication(world)) return std::nullopt;
  std::optional<SlowTransport> first;
  Ranks culprits;
  for (const job::Rank* rank : sample_of(world, {})) {
    SlowTransport local{rank};
    SlowTransport remote{rank, active_adapter(world, *rank)};
    for (const tape::TcpTraffic& one : world.details(*rank).time.tcp) {
      (one.is_local ? local : remote).segments += one.segments;
      (one.is_local ? local : remote).bytes += one.bytes;
    }
    const bool is_local = carries_messages(*rank, local.segments);
    if (!is_local && (remote.adapter == nullptr || !carries_messages(*rank, remote.segments))) continue;
    culprits.push_back(rank->rank);
    if (!first) first = is_local ? local : remote;
  }
  if (!first) return std::nullopt;
  first->selections = selections_of(world.details(*first->rank));
  return Explanation{*first, std::move(culprits), Doubt::none, job::Blame::environment};
}

}  // namespace ranktape::diagnose
