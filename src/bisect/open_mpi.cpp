// Open MPI: leaving out a component, and the settings of single components.
#include <fmt/format.h>

#include <algorithm>

#include "bisect/change.h"

namespace ranktape::bisect {
namespace {

struct Framework {
  std::string_view name;
  std::string_view part;
  Cost cost;
  std::string_view loss;
};

// Those with a component that a job can do without. The order decides between equal costs.
constexpr auto kFrameworks = std::to_array<Framework>({
    {"topo", "topo", Cost::slight, "Ranks are no longer reordered to fit a graph or grid to the machine."},
    {"sharedfp", "io/sharedfp", Cost::slight,
     "Shared file pointers, as in MPI_File_write_shared, need another component, and may not work at all. "
     "Other MPI-IO is as before."},
    {"fcoll", "io/fcoll", Cost::slight, "Collective MPI-IO uses another algorithm, which may be slower."},
    {"fbtl", "io/fbtl", Cost::slight, "Files are read and written with plain POSIX calls."},
    {"fs", "io/fs", Cost::slight, "The file system is treated as a local one, without striping hints."},
    {"op", "op", Cost::slight, "Reductions are computed without vector instructions."},
    {"shmem", "btl/sm/shmem", Cost::slight, "Shared memory is made by another system call."},
    {"smsc", "btl/sm/smsc", Cost::slight, "Large messages within a host may be copied twice."},
    {"memory", "memory", Cost::slight,
     "Open MPI no longer sees memory being unmapped, so it caches no registrations. Large messages over RDMA "
     "may be slower."},
    {"sshmem", "sshmem", Cost::slight, "The symmetric heap is allocated in another way."},
    {"memheap", "memheap", Cost::slight, "The symmetric heap has another allocator."},
    {"osc", "osc", Cost::moderate,
     "Windows are served by another component. It may be slower, or need the target to be inside MPI."},
    {"io", "io", Cost::moderate, "MPI-IO is done by the other of OMPIO and ROMIO, which has its own hints."},
    {"coll", "coll", Cost::moderate, "Collectives use simpler algorithms, which are slower with many ranks."},
    {"scoll", "scoll", Cost::moderate, "The collectives of OpenSHMEM use other algorithms."},
    {"atomic", "atomic", Cost::moderate, "Atomics are emulated, which is slower."},
    {"accelerator", "accelerator", Cost::heavy, "MPI can no longer be given buffers in GPU memory."},
    {"mtl", "mtl", Cost::heavy, "Messages take another transport, which may be TCP."},
    {"btl", "btl", Cost::heavy, "Messages between hosts take another transport, which may be TCP."},
});

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool has(const std::vector<Component>& all, const Component& one) {
  return std::ranges::find(all, one) != all.end();
}

std::string variable(std::string_view parameter) { return fmt::format("OMPI_MCA_{}", parameter); }

class OpenMpi {
 public:
  OpenMpi(const Evidence& evidence, Changes& changes)
      : evidence_(evidence),
        changes_(changes),
        is_old_(evidence.has_library("libopen-rte")),
        shared_memory_(is_old_ ? "vader" : "sm") {}

  void add_components() {
    // One that the job has no use for is in a stack only because it is being opened or closed.
    for (const Component& one : evidence_.in_stacks)
      leave_out(one, tie_of(one.framework) ? Tie::shown : Tie::serving);
    std::vector<Component> rest = evidence_.plugins;
    rest.insert(rest.end(), evidence_.built_in.begin(), evidence_.built_in.end());
    for (const Framework& framework : kFrameworks)
      for (const Component& one : rest)
        if (const std::optional<Tie> tie = tie_of(one.framework);
            tie && one.framework == framework.name && !has(evidence_.in_stacks, one) && may_be_used(one))
          leave_out(one, *tie);
  }

  // The layer of messages is in nearly every stack, so its place there means nothing.
  void add_other_pml() {
    if (!uses_btls(evidence_)) {
      changes_.push_back({{{variable("pml"), "ob1"}},
                          "sending messages with Open MPI's own transports",
                          evidence_.uses_ucx ? "ucx" : "ofi",
                          transport_tie(evidence_),
                          Cost::heavy,
                          "Messages between hosts may fall back to TCP."});
    } else if (evidence_.hosts > 0 && !evidence_.has_library("liboshmem")) {
      changes_.push_back(
          {{{variable("pml"), "ucx"}, {variable("pml_ucx_tls"), "any"}, {variable("pml_ucx_devices"), "any"}},
           "sending messages with UCX",
           "btl",
           Tie::loaded,
           Cost::heavy,
           "All messages take UCX's transports in place of Open MPI's own."});
    }
  }

  void add_shared_memory_settings() {
    if (!evidence_.shares_hosts || !uses_btls(evidence_) || !is_selected({"btl", shared_memory_})) return;
    const auto own = [&](std::string_view name) {
      return variable(fmt::format("btl_{}_{}", shared_memory_, name));
    };
    if (is_old_)
      changes_.push_back({{{own("single_copy_mechanism"), "none"}},
                          "copying through shared memory, and not with cross-memory attach",
                          "btl/sm/smsc",
                          shown_or(evidence_.shows({"process_vm_", "_cma", "_knem", "_xpmem", "ptrace"}),
                                   transport_tie(evidence_)),
                          Cost::slight,
                          "Large messages within a host are copied twice."});
    changes_.push_back({{{own("fbox_max"), "0"}},
                        "turning off the fast boxes of Open MPI's shared memory",
                        "btl/sm/fbox",
                        Tie::loaded,
                        Cost::slight,
                        "Small messages within a host take a little longer."});
    if (evidence_.shows({"/dev/shm", "SIGBUS"}))
      changes_.push_back({{{own("backing_directory"), "/tmp"}},
                          "keeping Open MPI's shared memory in /tmp",
                          "btl/sm/directory",
                          Tie::shown,
                          Cost::moderate,
                          "If /tmp is on a disk, messages within a host cause writes to it."});
  }

  void add_rdma_settings() {
    const Component rdma{"osc", "rdma"};
    if (has(evidence_.in_stacks, rdma) && evidence_.was_in({"ccumulate", "Fetch_and_op", "Compare_and_swap"}))
      changes_.push_back({{{variable("osc_rdma_acc_use_amo"), "0"}},
                          "doing accumulates under a lock, and not with the network's atomics",
                          "osc/rdma/atomics",
                          Tie::loaded,
                          Cost::slight,
                          "Accumulates and atomics on windows are slower.",
                          false});
    if (evidence_.adapters.empty() || !uses_btls(evidence_)) return;
    changes_.push_back({{{variable("mpi_leave_pinned"), "0"}},
                        "turning off Open MPI's cache of registered memory",
                        "btl/openib/cache",
                        shown_or(evidence_.shows({"rcache"}), Tie::loaded),
                        Cost::moderate,
                        "Memory is registered again for each large message.",
                        false});
    if (evidence_.adapters.size() < 2 || !has(evidence_.plugins, {"btl", "openib"})) return;
    for (const std::string& adapter : evidence_.adapters)
      changes_.push_back({{{variable("btl_openib_if_include"), adapter}},
                          fmt::format("using only the adapter {}", adapter),
                          "btl/openib/device",
                          transport_tie(evidence_),
                          Cost::moderate,
                          "The other adapters carry nothing."});
  }

  // Algorithm 1 is the plainest of each collective, and may be the one that failed.
  void add_algorithms() {
    if (!is_selected({"coll", "tuned"})) return;
    for (const std::string& collective : failing_collectives(evidence_))
      for (const char* number : {"2", "1"})
        changes_.push_back({{{variable("coll_tuned_use_dynamic_rules"), "1"},
                             {variable(fmt::format("coll_tuned_{}_algorithm", collective)), number}},
                            fmt::format("using algorithm {} of coll/tuned for {}", number, collective),
                            "coll/tuned/algorithm",
                            Tie::loaded,
                            Cost::slight,
                            fmt::format("Every {} uses that algorithm, whatever its size.", collective)});
  }

 private:
  // Nothing if the job has no use for the framework.
  std::optional<Tie> tie_of(std::string_view framework) const {
    const auto serving_or = [](bool serves, bool is_used) {
      return serves ? Tie::serving : is_used ? std::optional(Tie::loaded) : std::nullopt;
    };
    const auto is_in = [&](auto test) { return std::ranges::any_of(evidence_.calls, test); };
    if (framework == "topo") return serving_or(evidence_.was_in({"Cart_", "raph_", "eighbor_"}), false);
    if (framework == "op") return serving_or(is_in(tape::has_reduction), true);
    if (framework == "memory")
      return shown_or(evidence_.shows({"opal_mem_hooks", "intercept_", "patcher"}), hook_tie(evidence_));
    if (framework == "osc")
      return serving_or(evidence_.was_in({"MPI_Win_"}) || is_in([](tape::Call call) {
                          return !tape::is_shmem(call) && tape::is_one_sided(tape::role(call));
                        }),
                        evidence_.has_windows);
    if (is_any(framework, {"io", "sharedfp", "fcoll", "fbtl", "fs"}))
      return serving_or(evidence_.was_in({"MPI_File_"}), evidence_.has_files);
    if (is_any(framework, {"scoll", "atomic", "sshmem", "memheap"}))
      return serving_or(is_in(tape::is_shmem), true);
    if (framework == "coll")
      return serving_or(is_in([](tape::Call call) { return tape::is_collective(tape::role(call)); }), true);
    if (framework == "accelerator" || framework == "shmem") return Tie::loaded;
    if (framework == "mtl") return uses_btls(evidence_) ? Tie::loaded : transport_tie(evidence_);
    if (uses_btls(evidence_)) return transport_tie(evidence_);
    return serving_or(false, framework == "btl");
  }

  bool is_asked_for(const Component& one) const {
    const std::string prefix = variable(fmt::format("{}_{}_", one.framework, one.name));
    const auto next = evidence_.settings.lower_bound(prefix);
    const std::string list = evidence_.setting(variable(one.framework));
    return (next != evidence_.settings.end() && next->first.starts_with(prefix)) ||
           (!list.starts_with('^') && contains(list, one.name));
  }

  // Being loaded or built in does not make a component active.
  bool may_be_used(const Component& one) const {
    const std::string path = one.framework + "/" + one.name;
    if (!is_selected(one)) return false;
    if (one.framework == "btl" && one.name == "sm" && is_old_) return false;  // a stub, beside vader
    if (is_asked_for(one)) return true;
    if (path == "coll/han") return !is_old_ && evidence_.hosts > 1;
    if (one.framework == "coll") return is_any(one.name, {"tuned", "hcoll"});
    if (one.framework == "smsc" || path == "btl/" + shared_memory_) return evidence_.shares_hosts;
    if (is_any(path, {"btl/smcuda", "accelerator/cuda"})) return evidence_.has_library("libcuda");
    if (has(evidence_.plugins, one)) return true;
    if (is_any(path, {"btl/ofi", "mtl/ofi", "btl/uct"})) return !evidence_.adapters.empty();
    return !is_any(path, {"btl/usnic", "shmem/posix", "shmem/sysv"}) && !one.name.starts_with("romio");
  }

  bool is_needed(const Component& one) const {
    if (one.framework == "btl" && one.name == "tcp") return evidence_.hosts > 1 && evidence_.adapters.empty();
    if (is_any(one.name, {"self", "inter", "libnbc", "monitoring", "null", "ufs"})) return true;
    return one.name == "basic" || (one.framework == "fbtl" && one.name == "posix");
  }

  // The list of a framework's components that is in force: names to use, or after ^ names to leave out.
  std::vector<std::string> selection(const std::string& framework, bool with_site, bool& excludes) const {
    const std::string name = variable(framework);
    std::string list = evidence_.setting(name);
    if (const auto site = evidence_.site_file.find(name);
        with_site && list.empty() && !evidence_.settings.contains(name) && site != evidence_.site_file.end())
      list = site->second;
    std::erase(list, ' ');
    excludes = list.empty() || list[0] == '^';
    std::vector<std::string> names = split(std::string_view(list).substr(list.starts_with('^') ? 1 : 0), ',');
    if (framework == "btl" && !is_old_)
      std::replace(names.begin(), names.end(), std::string("vader"), shared_memory_);
    return names;
  }

  bool is_selected(const Component& one) const {
    bool excludes = false;
    const std::vector<std::string> names = selection(one.framework, true, excludes);
    return (std::ranges::find(names, one.name) == names.end()) == excludes;
  }

  // Where a single component serves a call, one that the site leaves out may be the only stand-in. Anywhere
  // else, letting those in would be a second change.
  bool needs_stand_in(const std::string& framework) const {
    return !is_any(framework, {"btl", "mtl", "coll"}) && tie_of(framework);
  }

  // For the user, who would otherwise take it that nothing else has changed.
  std::string stand_ins_text(const std::string& framework) const {
    const std::string name = variable(framework);
    const auto site = evidence_.site_file.find(name);
    if (!needs_stand_in(framework) || site == evidence_.site_file.end() || !evidence_.setting(name).empty())
      return "";
    return fmt::format(" This also replaces the site's choice, {} = {}.", framework, site->second);
  }

  std::string selection_without(const Component& one) const {
    bool excludes = false;
    std::vector<std::string> names = selection(one.framework, !needs_stand_in(one.framework), excludes);
    if (!excludes) {
      std::erase(names, one.name);
      if (one.framework == "btl" && one.name != "tcp" && names == std::vector<std::string>{"self"})
        names.emplace_back("tcp");
      if (!names.empty()) return fmt::to_string(fmt::join(names, ","));
    }
    names.push_back(one.name);
    return fmt::format("^{}", fmt::join(names, ","));
  }

  void leave_out(const Component& one, Tie tie) {
    const auto* framework = std::ranges::find(kFrameworks, one.framework, &Framework::name);
    if (framework == kFrameworks.end() || is_needed(one)) return;
    const bool is_local = one.framework == "btl" && one.name == shared_memory_;
    const bool is_idle = one.framework == "btl" && one.name == "tcp" && evidence_.hosts == 1 &&
                         is_selected({"btl", shared_memory_});
    Change change{.settings = {{variable(one.framework), selection_without(one)}},
                  .what = fmt::format("leaving out Open MPI's {}/{}", one.framework, one.name),
                  .part = one.framework == "io"
                              ? "io"
                              : fmt::format("{}/{}", framework->part, is_local ? "sm" : one.name),
                  .tie = is_idle && tie != Tie::shown ? Tie::loaded : tie,
                  .cost = is_idle ? Cost::slight : framework->cost,
                  .loss = std::string(framework->loss) + stand_ins_text(one.framework),
                  .may_buffer = is_any(one.framework, {"btl", "mtl", "smsc", "coll", "scoll"})};
    if (is_local)
      change.loss =
          "Messages within a host fall back from shared memory to the network or to TCP, which takes many "
          "times as long.";
    if (is_idle) change.loss = "None on one host. On several, the job needs another transport.";
    changes_.push_back(std::move(change));
  }

  const Evidence& evidence_;
  Changes& changes_;
  bool is_old_;  // before Open MPI 5
  std::string shared_memory_;
};

}  // namespace

bool uses_btls(const Evidence& evidence) {
  if (!evidence.has_library("libopen-pal")) return false;
  if (has(evidence.in_stacks, {"pml", "ob1"})) return true;
  const auto is_pml = [](const Component& one) { return one.framework == "pml"; };
  if (std::ranges::any_of(evidence.in_stacks, is_pml)) return false;
  if (std::ranges::any_of(evidence.plugins, is_pml)) return has(evidence.plugins, {"pml", "ob1"});
  const std::string chosen = evidence.setting(variable("pml"));
  if (is_any(chosen, {"ob1", "ucx", "cm"})) return chosen == "ob1";
  return evidence.ucx_used.empty() || evidence.has_windows || evidence.has_library("liboshmem");
}

void add_open_mpi(const Evidence& evidence, Changes& changes) {
  if (!evidence.has_library("libopen-pal")) return;
  OpenMpi open_mpi(evidence, changes);
  open_mpi.add_components();
  open_mpi.add_shared_memory_settings();
  open_mpi.add_rdma_settings();
  open_mpi.add_algorithms();
  open_mpi.add_other_pml();
}

}  // namespace ranktape::bisect
