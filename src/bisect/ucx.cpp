// UCX: its transports, devices, protocols and memory hooks.
#include <fmt/format.h>

#include <algorithm>

#include "bisect/change.h"

namespace ranktape::bisect {
namespace {

struct Transport {
  std::string_view name;
  std::string_view aliases;  // by which UCX_TLS may name it
  std::string_view prefix;   // of its functions
  Cost cost;
  std::string_view loss;
};

constexpr std::string_view kOtherSegments =
    "UCX uses another kind of shared memory, or failing that the network.";
constexpr std::string_view kTwoCopies = "Large messages within a host may be copied twice.";
constexpr std::string_view kOtherQueues = "UCX uses another transport of the adapter, or failing that TCP.";

constexpr auto kTransports = std::to_array<Transport>({
    {"posix", "sm shm mm", "uct_posix_", Cost::slight, kOtherSegments},
    {"sysv", "sm shm mm", "uct_sysv_", Cost::slight, kOtherSegments},
    {"xpmem", "sm shm mm", "uct_xpmem_", Cost::slight, kTwoCopies},
    {"cma", "sm shm", "uct_cma_", Cost::slight, kTwoCopies},
    {"knem", "sm shm", "uct_knem_", Cost::slight, kTwoCopies},
    {"dc_mlx5", "ib dc dc_x", "uct_dc_mlx5_", Cost::moderate, kOtherQueues},
    {"rc_mlx5", "ib rc rc_x", "uct_rc_mlx5_", Cost::moderate, kOtherQueues},
    {"rc_verbs", "ib rc rc_v", "uct_rc_verbs_", Cost::moderate, kOtherQueues},
    {"ud_mlx5", "ib ud ud_x", "uct_ud_mlx5_", Cost::moderate, kOtherQueues},
    {"ud_verbs", "ib ud ud_v", "uct_ud_verbs_", Cost::moderate, kOtherQueues},
    {"srd", "ib", "uct_srd_", Cost::moderate, kOtherQueues},
    {"gdr_copy", "cuda", "uct_gdr_copy_", Cost::moderate, "Small messages in GPU memory take longer."},
    {"cuda_ipc", "cuda", "uct_cuda_ipc_", Cost::moderate,
     "GPUs of one host no longer copy to each other directly."},
    {"rocm_ipc", "rocm", "uct_rocm_ipc_", Cost::moderate,
     "GPUs of one host no longer copy to each other directly."},
    {"tcp", "", "uct_tcp_", Cost::slight, "Hosts without another network can no longer reach each other."},
});

// `pairs` are as "posix/memory".
bool has_transport(const Names& pairs, std::string_view transport) {
  return std::ranges::any_of(
      pairs, [&](std::string_view pair) { return pair.substr(0, pair.find('/')) == transport; });
}

bool stands_for(std::string_view word, const Transport& transport) {
  const std::vector<std::string> aliases = split(transport.aliases, ' ');
  return word == transport.name || std::ranges::find(aliases, word) != aliases.end();
}

class Ucx {
 public:
  Ucx(const Evidence& evidence, Changes& changes) : evidence_(evidence), changes_(changes) {
    const std::string given = evidence.setting("UCX_TLS");
    excludes_ = given.empty() || given == "all" || given[0] == '^';
    if (given != "all") list_ = split(std::string_view(given).substr(given.starts_with('^') ? 1 : 0), ',');
  }

  void add_transports() {
    for (const Transport& transport : kTransports) {
      const bool is_used = has_transport(evidence_.ucx_used, transport.name);
      if (!is_used && (!has_transport(evidence_.ucx_found, transport.name) || !is_allowed(transport)))
        continue;
      if (transport.name == "tcp" && evidence_.hosts > 1 && evidence_.adapters.empty()) continue;
      if (contains(transport.aliases, "shm") && !evidence_.shares_hosts) continue;
      const bool is_shown = evidence_.shows({transport.prefix}) ||
                            (is_used && contains(transport.aliases, "mm") && evidence_.shows({"uct_mm_"}));
      changes_.push_back({{{"UCX_TLS", list_without(transport)}},
                          fmt::format("leaving out UCX's transport {}", transport.name),
                          fmt::format("ucx/{}", transport.name),
                          shown_or(is_shown, is_used || evidence_.is_starting() ? tie() : Tie::loaded),
                          transport.cost,
                          std::string(transport.loss)});
    }
    // Without the variable, it may be a ucx.conf that leaves too few.
    if (evidence_.setting("UCX_TLS").empty() && evidence_.shows({"UCS_ERR_UNREACHABLE", "UCS_ERR_NO_DEVICE"}))
      add("UCX_TLS", "all", "letting UCX use all its transports", Tie::shown, Cost::none,
          "Only what a ucx.conf had left some out for.", "ucx/all");
    const bool has_gpus = has_transport(evidence_.ucx_found, "cuda_copy");
    changes_.push_back(
        {{{"UCX_TLS", has_gpus ? "tcp,self,cuda_copy" : "tcp,self"}},
         "leaving UCX nothing but TCP",
         "ucx",
         tie(),
         Cost::heavy,
         "All that UCX carries falls back to TCP, also within a host, which takes many times as long."});
    if (evidence_.hosts > 1 && evidence_.shares_hosts && !evidence_.adapters.empty() && !has_gpus)
      changes_.push_back({{{"UCX_TLS", "tcp,sm,self"}},
                          "keeping UCX off the RDMA adapters",
                          "ucx/ib",
                          tie(),
                          Cost::moderate,
                          "Messages between hosts fall back to TCP, which takes many times as long."});
  }

  void add_devices() {
    Names devices;
    Names used;
    for (const std::string& pair : evidence_.ucx_found) {
      const std::string device = pair.substr(pair.find('/') + 1);
      if ((!pair.starts_with("tcp/") && !contains(device, ":")) || (device == "lo" && evidence_.hosts > 1))
        continue;
      devices.insert(device);
      if (evidence_.ucx_used.contains(pair)) used.insert(device);
    }
    if (devices.size() < 2) return;
    for (const std::string& device : devices) {
      const bool is_tcp = !contains(device, ":");
      if ((used.size() == 1 && used.contains(device)) || (is_tcp && !is_on_all_hosts(device))) continue;
      const bool falls_back = is_tcp && !evidence_.adapters.empty();
      changes_.push_back(
          {{{"UCX_NET_DEVICES", device}},
           fmt::format("giving UCX only the device {}", device),
           "ucx/device",
           shown_or(evidence_.finding.kind == "unreachable", evidence_.hosts > 1 ? tie() : Tie::loaded),
           falls_back ? Cost::heavy : Cost::slight,
           falls_back ? "Messages between hosts fall back to TCP, which takes many times as long."
                      : "The other devices carry nothing, and every host needs one of that name."});
    }
    if (used.size() > 1)
      add("UCX_MAX_RNDV_RAILS", "1", "sending each large message over one device", Tie::loaded, Cost::slight,
          "A large message gets the bandwidth of one device.");
  }

  void add_protocols() {
    const Tie rendezvous = shown_or(evidence_.shows({"_rndv_"}), Tie::loaded);
    if (has_transport(evidence_.ucx_found, "posix") && is_allowed(kTransports[0]) && evidence_.shares_hosts)
      add("UCX_POSIX_USE_PROC_LINK", "n", "opening UCX's shared memory by name, and not through /proc",
          shown_or(evidence_.shows({"/proc/"}), Tie::loaded), Cost::none,
          "A rank that is killed leaves its files in /dev/shm.", "ucx/posix/link");
    add("UCX_RNDV_SCHEME", "put_zcopy", "having the sender write large messages", rendezvous, Cost::slight,
        "A large message needs one more step.");
    add("UCX_RNDV_SCHEME", "am", "sending large messages in pieces, without remote access", rendezvous,
        Cost::moderate, "Large messages are copied on both sides.");
    add("UCX_ZCOPY_THRESH", "inf", "turning off UCX's zero-copy sends",
        shown_or(evidence_.shows({"_zcopy"}), Tie::loaded), Cost::moderate,
        "Messages of medium size are copied.");
    // The newer protocols are the default from UCX 1.16 on.
    if (evidence_.ucx.major > 1 || evidence_.ucx.minor >= 16)
      add("UCX_PROTO_ENABLE", "n", "using UCX's older protocols",
          shown_or(evidence_.shows({"ucp_proto_"}), Tie::loaded), Cost::moderate,
          "UCX chooses among its protocols by fixed thresholds, which may be slower.");
    if (evidence_.adapters.empty()) return;
    if (evidence_.has_windows || evidence_.has_library("liboshmem"))
      add("UCX_ATOMIC_MODE", "cpu", "doing atomics on the processor, and not in the adapter", Tie::loaded,
          Cost::moderate, "Atomics are slower, and need the target to make progress.");
    if (std::ranges::any_of(evidence_.ucx_found,
                            [](std::string_view pair) { return contains(pair, "_mlx5/"); }))
      add("UCX_IB_MLX5_DEVX", "n", "using the adapter through plain verbs, without DEVX",
          shown_or(evidence_.shows({"devx", "DEVX"}), Tie::loaded), Cost::moderate,
          "Some of the adapter's offloads are not used.");
  }

  void add_memory_hooks() {
    const size_t first = changes_.size();
    const Tie hooks = shown_or(evidence_.shows({"libucm", "ucm_"}), hook_tie(evidence_));
    const std::string uncached = "Memory is registered again for each large message.";
    add("UCX_MEM_MMAP_HOOK_MODE", "none", "keeping UCX from patching mmap and its kin", hooks, Cost::moderate,
        uncached);
    add("UCX_MEM_EVENTS", "n", "turning off UCX's memory hooks", hooks, Cost::moderate, uncached);
    if (evidence_.uses_ucx && (!evidence_.adapters.empty() || evidence_.shows({"rcache"})))
      add("UCX_RCACHE_ENABLE", "n", "turning off UCX's cache of registered memory",
          shown_or(evidence_.shows({"rcache"}), Tie::loaded), Cost::moderate, uncached);
    if (evidence_.has_library("libcuda") || evidence_.has_library("libamdhip"))
      add("UCX_MEMTYPE_CACHE", "n", "turning off UCX's cache of which memory is a GPU's",
          shown_or(evidence_.shows({"memtype"}), Tie::loaded), Cost::slight,
          "UCX asks the GPU's driver about each buffer.");
    for (Change& change : std::span(changes_).subspan(first)) change.may_buffer = false;
  }

 private:
  Tie tie() const { return transport_tie(evidence_); }

  void add(const char* name, const char* value, std::string what, Tie how_tied, Cost cost, std::string loss,
           std::string part = "ucx/protocol") {
    changes_.push_back({{{name, value}}, std::move(what), std::move(part), how_tied, cost, std::move(loss)});
  }

  bool is_on_all_hosts(const std::string& device) const {
    return std::ranges::all_of(evidence_.interfaces, [&](const auto& host) {
      return device == "lo" || std::ranges::find(host.second, device, &Interface::name) != host.second.end();
    });
  }

  bool is_allowed(const Transport& transport) const {
    return std::ranges::any_of(list_, [&](const std::string& word) { return stands_for(word, transport); }) !=
           excludes_;
  }

  std::string list_without(const Transport& unwanted) const {
    if (excludes_)
      return fmt::format("^{}{}{}", fmt::join(list_, ","), list_.empty() ? "" : ",", unwanted.name);
    std::vector<std::string> kept;
    for (const std::string& word : list_) {
      if (!stands_for(word, unwanted)) {
        kept.push_back(word);
        continue;
      }
      for (const Transport& other : kTransports)
        if (&other != &unwanted && stands_for(word, other) && has_transport(evidence_.ucx_found, other.name))
          kept.emplace_back(other.name);
      if (word == "cuda" || word == "rocm") kept.push_back(word + "_copy");
    }
    // The others only copy large messages, and cannot start one.
    const bool can_send = std::ranges::any_of(kept, [](const std::string& word) {
      return word != "self" && word != "cma" && word != "knem" && !word.ends_with("_copy");
    });
    return can_send ? fmt::to_string(fmt::join(kept, ",")) : fmt::format("^{}", unwanted.name);
  }

  const Evidence& evidence_;
  Changes& changes_;
  std::vector<std::string> list_;  // of UCX_TLS
  bool excludes_ = true;
};

}  // namespace

void add_ucx(const Evidence& evidence, Changes& changes) {
  Ucx ucx(evidence, changes);
  // Its hooks are installed even where it then goes unused.
  if (evidence.uses_ucx || evidence.shows({"libucm"})) ucx.add_memory_hooks();
  if (!evidence.uses_ucx) return;
  ucx.add_transports();
  ucx.add_devices();
  ucx.add_protocols();
}

}  // namespace ranktape::bisect
