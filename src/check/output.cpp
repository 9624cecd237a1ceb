// A verdict as text and as JSON.
#include <fmt/format.h>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "check/verdict.h"
#include "report/decoder.h"
#include "report/text.h"

namespace ranktape::check {
namespace {

using report::Json;

constexpr size_t kMostEach = 12;

std::string_view name(State state) {
  return std::to_array<std::string_view>({"ok", "slow", "broken", "untested"})[static_cast<size_t>(state)];
}

std::string limit_text(uint64_t bytes) {
  return bytes == UINT64_MAX ? "unlimited" : bytes == 0 ? "0" : size_text(bytes);
}

std::string rank_text(const Verdict& verdict, int32_t rank) {
  const auto host = verdict.host_of.find(rank);
  return host != verdict.host_of.end() ? fmt::format("rank {} ({})", rank, host->second)
                                       : fmt::format("rank {}", rank);
}

std::string_view outcome_of(const Verdict& verdict) {
  return verdict.is_broken()                   ? "broken"
         : verdict.interfaces.has_stray        ? "partial"
         : verdict.count(State::slow) != 0     ? "slow"
         : verdict.count(State::untested) != 0 ? "untested"
                                               : "ok";
}

std::string conclusion_of(const Verdict& verdict) {
  if (!verdict.missing.empty())
    return "Some ranks gave no result. Check that all hosts share --dir, and look for their own messages.";
  if (verdict.is_broken()) return "Data does not get through without any MPI, so the fault is below it.";
  if (verdict.interfaces.has_stray)
    return "All tested links carry data, but not on every interface. Open MPI and UCX try each interface, so "
           "a job "
           "can hang or fail on one that does not work.";
  if (verdict.count(State::slow) != 0)
    return "All tested links carry data, and some are far slower than the rest.";
  if (verdict.count(State::untested) == verdict.links.size())
    return "Links between hosts need a verbs device or a network interface, so none was tested.";
  if (verdict.count(State::untested) != 0)
    return "All tested links carry data. Those between hosts need a verbs device or a network interface.";
  return "All links carry data, so a job that fails here does so above the fabric.";
}

std::string interfaces_text(const Verdict& verdict, const report::TextStyle& style) {
  const InterfaceVerdict& found = verdict.interfaces;
  if (found.by_name.empty()) return "";
  std::string text = "TCP interfaces:\n";
  size_t lines = 0;
  for (const auto& [interface, tally] : found.by_name) {
    if (lines++ == kMostEach)
      text += fmt::format("  and {} more, which --json lists\n", found.by_name.size() - kMostEach);
    if (lines > kMostEach) continue;
    const std::string all = counted(tally.paths, "connection");
    std::string line = fmt::format("{}: works, on {}", interface, all);
    if (!tally.failed.empty()) {
      const Path& path = tally.failed[0];
      line = fmt::format("{}: fails, on {} of {}. From {} to {} of {}, {}", interface, tally.failed.size(),
                         all, rank_text(verdict, path.from), path.interface.address,
                         rank_text(verdict, path.to), path.trouble);
    }
    text += report::paragraph("  ", line, style);
  }
  if (!found.has_stray) return text;
  if (found.settings.empty())
    return text +
           report::paragraph(
               "Next: ", "No one choice of interfaces works between all hosts. --json lists each connection.",
               style);
  text +=
      report::paragraph("Next: ", "Keep the job to the interfaces that work, by giving all ranks:", style);
  // Not wrapped, so that it can be pasted.
  for (const auto& [variable, value] : found.settings) text += fmt::format("  {}={}\n", variable, value);
  return text;
}

Json paths_json(const Link& link) {
  Json paths = Json::array();
  for (const Path& path : link.paths) {
    paths.push_back({{"from", path.from},
                     {"to", path.to},
                     {"interface", path.interface.name},
                     {"address", path.interface.address},
                     {"state", name(path.works() ? State::ok : State::broken)},
                     {"reason", path.trouble}});
    if (path.works() && path.latency_us != 0)
      paths.back().update({{"latency_us", path.latency_us}, {"bandwidth_mb_per_s", path.megabytes_per_s}});
  }
  return paths;
}

// Hosts that are alike share their lines.
std::string hosts_text(const Verdict& verdict, const report::TextStyle& style) {
  std::map<std::pair<std::string, std::vector<std::string>>, std::vector<const Host*>> alike;
  for (const auto& [host_name, host] : verdict.hosts) {
    const Readiness& found = host.readiness;
    alike[{fmt::format("{}; locked memory {}; core size {}; ptrace {}",
                       found.ports.empty() ? "no verbs device" : fmt::to_string(fmt::join(found.ports, "; ")),
                       limit_text(found.locked_bytes), limit_text(found.core_bytes), found.ptrace),
           host.warnings}]
        .push_back(&host);
  }
  std::string text = "Hosts:\n";
  for (const auto& [lines, hosts] : alike) {
    std::vector<std::string> names;
    uint64_t least_free = UINT64_MAX;
    for (const Host* host : hosts) {
      if (names.size() < kMostEach) names.push_back(host->readiness.host);
      least_free = std::min(least_free, host->readiness.shm_free_bytes);
    }
    text += report::paragraph(
        "  ",
        fmt::format("{}{}: {}; {} free in /dev/shm", fmt::join(names, ","),
                    hosts.size() > names.size() ? fmt::format(",... ({} in all)", hosts.size()) : "",
                    lines.first, size_text(least_free)),
        style);
    for (const std::string& warning : lines.second) text += report::paragraph("    - ", warning, style);
  }
  return text;
}

}  // namespace

std::string verdict_text(const Verdict& verdict, size_t width) {
  const report::TextStyle style{.width = width};
  std::string text = report::paragraph(
      "ranktape: ",
      fmt::format("{}  {} on {}, {} tested", report::upper(outcome_of(verdict)),
                  counted(static_cast<uint64_t>(verdict.size), "rank"), counted(verdict.hosts.size(), "host"),
                  counted(verdict.links.size() - verdict.count(State::untested), "link")),
      style);
  text += report::paragraph("  ", conclusion_of(verdict), style);
  for (const auto& [transport, typical] : verdict.typical)
    text += fmt::format("  {}: latency {:.3g} us, bandwidth {:.0f} MB/s, median of {}\n", transport,
                        typical.latency_us, typical.megabytes_per_s, counted(typical.links, "link"));
  if (!verdict.missing.empty())
    text += report::paragraph("  no result: ", ranks_text(verdict.missing), style);
  for (const auto& [host_name, host] : verdict.hosts)
    if (host.state != State::ok)
      text += report::paragraph(fmt::format("  {} host: ", name(host.state)),
                                fmt::format("{}, on all its links to other hosts", host_name), style);
  for (const State state : {State::broken, State::slow, State::untested}) {
    const size_t most = state == State::untested ? 1 : kMostEach;
    size_t count = 0;
    for (const Link& link : verdict.links)
      if (link.state == state && count++ < most)
        text += report::paragraph(
            fmt::format("  {}: ", name(state)),
            fmt::format("{} - {}{}: {}", rank_text(verdict, link.from), rank_text(verdict, link.to),
                        link.transport.empty() ? "" : ", " + link.transport, link.reason),
            style);
    if (count > most)
      text += fmt::format("  and {} more {}, which --json lists\n", count - most, name(state));
  }
  return text + interfaces_text(verdict, style) + hosts_text(verdict, style);
}

std::string verdict_json(const Verdict& verdict) {
  Json links = Json::array();
  for (const Link& link : verdict.links) {
    links.push_back({{"ranks", {link.from, link.to}},
                     {"transport", link.transport},
                     {"state", name(link.state)},
                     {"reason", link.reason}});
    if (link.state <= State::slow && link.latency_us != 0)
      links.back().update({{"latency_us", link.latency_us}, {"bandwidth_mb_per_s", link.megabytes_per_s}});
    if (!link.paths.empty()) links.back()["paths"] = paths_json(link);
  }
  const auto limit = [](uint64_t bytes) { return bytes == UINT64_MAX ? Json() : Json(bytes); };
  Json hosts = Json::array();
  for (const auto& [host_name, host] : verdict.hosts) {
    const Readiness& found = host.readiness;
    hosts.push_back({{"host", host_name},
                     {"ranks", host.ranks},
                     {"state", name(host.state)},
                     {"ports", found.ports},
                     {"verbs_port", found.verbs_port},
                     {"locked_memory_bytes", limit(found.locked_bytes)},
                     {"core_bytes", limit(found.core_bytes)},
                     {"shm_free_bytes", found.shm_free_bytes},
                     {"ptrace", found.ptrace},
                     {"warnings", host.warnings}});
  }
  return report::dump({{"schema", 1},
                       {"outcome", outcome_of(verdict)},
                       {"size", verdict.size},
                       {"missing", verdict.missing},
                       {"links", links},
                       {"hosts", hosts},
                       {"settings", verdict.interfaces.settings}},
                      1) +
         "\n";
}

}  // namespace ranktape::check
