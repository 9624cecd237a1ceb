#include "host/facts.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <set>

#include "host/file_systems.h"
#include "host/network.h"
#include "tape/format/launcher.h"

namespace ranktape::host {
namespace {

namespace fs = std::filesystem;

std::string word_in(const fs::path& file, const char* otherwise = "unknown") {
  const std::string word(trimmed(tape::read_file(file).value_or("")));
  return word.empty() ? otherwise : word;
}

std::string line_after(const fs::path& file, std::string_view label) {
  const std::string text = tape::read_file(file).value_or("");
  const size_t at = text.find(label);
  const size_t first = at != std::string::npos ? text.find_first_not_of("\t :\"", at + label.size()) : at;
  return first != std::string::npos ? text.substr(first, text.find_first_of("\"\n", first) - first)
                                    : "unknown";
}

// Since the first call, which a watcher makes as the job starts.
std::vector<tape::PortChange> port_changes() {
  static const std::map<std::string, std::string> at_start = port_readings();
  const std::map<std::string, std::string> now = port_readings();
  std::vector<tape::PortChange> changes;
  for (const auto& [key, before] : at_start) {
    const auto found = now.find(key);
    const std::string name = key.substr(key.find(' ') + 1);
    // A port that is gone has no counters to compare.
    if (found != now.end() ? found->second != before : name == "state")
      changes.push_back(
          {key.substr(0, key.find(' ')), name, before, found != now.end() ? found->second : "gone"});
  }
  return changes;
}

}  // namespace

std::vector<tape::Adapter> adapters() {
  std::vector<tape::Adapter> all;
  for (const fs::path& device : tape::list_directory("/sys/class/infiniband")) {
    all.push_back({device.filename(), word_in(device / "hca_type", word_in(device / "node_desc").c_str()),
                   word_in(device / "fw_ver")});
    for (const fs::path& port : tape::list_directory(device / "ports")) {
      const std::string state = word_in(port / "state");
      all.back().ports.push_back(fmt::format("{}: {}, {}, {}", port.filename().string(),
                                             state.substr(state.find(' ') + 1), word_in(port / "link_layer"),
                                             word_in(port / "rate")));
    }
  }
  return all;
}

tape::HostFacts host_facts(std::span<const tape::ProcessImages* const> processes) {
  utsname names{};
  uname(&names);
  // Reading /proc/cpuinfo wakes every processor, so it is read only once.
  static const std::string processor = line_after("/proc/cpuinfo", "model name");
  tape::HostFacts facts{line_after("/etc/os-release", "PRETTY_NAME="),
                        fmt::format("{} {} {}", names.sysname, names.release, names.machine), processor,
                        adapters(), file_system_of("/dev/shm/")};
  facts.interfaces = interfaces();
  facts.port_changes = port_changes();
  facts.ptrace_scope =
      std::max(0, tape::leading_number(word_in("/proc/sys/kernel/yama/ptrace_scope").c_str()));
  std::set<std::string> paths;
  for (const tape::ProcessImages* process : processes) {
    tape::Tape tape;
    tape::read_image(process->tables, tape);
    for (const tape::Module& module : tape.modules) paths.emplace(tape.text_at(module.path));
  }
  const std::vector<tape::FileSystem> table = mounts();
  for (const std::string& path : paths) {
    const tape::FileSystem system = mount_of(table, path);
    if (std::none_of(facts.mounts.begin(), facts.mounts.end(),
                     [&](const tape::FileSystem& one) { return one.mount == system.mount; }))
      facts.mounts.push_back(system);
    std::error_code error;
    const std::string real = fs::read_symlink(path, error).filename();
    if (!real.empty()) facts.real_names[path] = real;
  }
  return facts;
}

}  // namespace ranktape::host
