#include "host/procfs.h"

#include <fmt/core.h>

#include <climits>
#include <cstdlib>
#include <sstream>

#include "base/page_size.h"
#include "tape/format/clock.h"
#include "tape/io/files.h"

namespace ranktape::host {
namespace {

constexpr uint64_t kExitingFlag = 4;

std::optional<TaskStatus> read_status(const std::string& path) {
  const std::string text = tape::read_file(path).value_or("");
  const size_t name_begin = text.find('(');
  const size_t name_end = text.rfind(") ");
  if (name_begin == std::string::npos || name_end == std::string::npos) return std::nullopt;
  TaskStatus status{text.substr(name_begin + 1, name_end - name_begin - 1), text[name_end + 2]};
  // Numbered as in proc(5).
  std::array<uint64_t, 53> field{};
  const char* at = &text[name_end + 3];
  for (size_t i = 4; i < field.size(); i++) {
    char* next = nullptr;
    field[i] = std::strtoull(at, &next, 10);
    at = next;
  }
  static const auto tick_ns = kSecond / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
  status.parent = static_cast<int32_t>(field[4]);
  status.is_exiting = (field[9] & kExitingFlag) != 0 || status.state == 'Z' || status.state == 'X';
  status.processor_ns = (field[14] + field[15]) * tick_ns;
  status.kernel_ns = field[15] * tick_ns;
  status.major_faults = field[12];
  status.start_time = field[22];
  status.resident_bytes = field[24] * page_bytes();
  status.stack_start = field[28];
  status.wait_status = static_cast<int32_t>(field[52]);
  return status;
}

std::vector<int32_t> numbers_in(const std::string& directory) {
  std::vector<int32_t> numbers;
  for (const std::filesystem::path& path : tape::list_directory(directory))
    if (const long number = std::strtol(path.filename().c_str(), nullptr, 10); number > 0)
      numbers.push_back(static_cast<int32_t>(number));
  return numbers;
}

uint64_t number_after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  return at != std::string_view::npos ? std::strtoull(&text[at] + label.size(), nullptr, 10) : 0;
}

}  // namespace

std::optional<TaskStatus> process_status(int32_t pid) {
  return read_status(fmt::format("/proc/{}/stat", pid));
}

std::optional<TaskStatus> thread_status(int32_t pid, int32_t tid) {
  return read_status(fmt::format("/proc/{}/task/{}/stat", pid, tid));
}

std::vector<int32_t> threads_of(int32_t pid) { return numbers_in(fmt::format("/proc/{}/task", pid)); }

std::vector<int32_t> all_processes() { return numbers_in("/proc"); }

std::vector<int32_t> children_of(int32_t pid) {
  std::vector<int32_t> children = all_processes();
  std::erase_if(children,
                [&](int32_t other) { return process_status(other).value_or(TaskStatus{}).parent != pid; });
  return children;
}

std::vector<int32_t> descendants_of(int32_t pid) {
  constexpr size_t kMost = 4096;
  static const bool are_listed = tape::read_file("/proc/thread-self/children").has_value();
  std::vector<int32_t> all{pid};
  for (size_t i = 0; i < std::min(all.size(), kMost); i++) {
    const int32_t parent = all[i];
    if (!are_listed) std::ranges::copy(children_of(parent), std::back_inserter(all));
    for (const int32_t tid : are_listed ? threads_of(parent) : std::vector<int32_t>()) {
      std::istringstream listed(
          tape::read_file(fmt::format("/proc/{}/task/{}/children", parent, tid)).value_or(""));
      for (int32_t child = 0; listed >> child;) all.push_back(child);
    }
  }
  return {all.begin() + 1, all.end()};
}

uint64_t transferred_bytes(int32_t pid) {
  const std::string text = tape::read_file(fmt::format("/proc/{}/io", pid)).value_or("");
  return number_after(text, "rchar:") + number_after(text, "wchar:");
}

std::string place_of_sleep(int32_t pid) {
  const std::string text = tape::read_file(fmt::format("/proc/{}/syscall", pid)).value_or("");
  const size_t last = text.rfind(' ');
  return last != std::string::npos && last != 0 ? text.substr(text.rfind(' ', last - 1) + 1) : "";
}

uint64_t switch_count(int32_t pid, int32_t tid) {
  const std::string text = tape::read_file(fmt::format("/proc/{}/task/{}/status", pid, tid)).value_or("");
  return number_after(text, "\nvoluntary_ctxt_switches:") +
         number_after(text, "\nnonvoluntary_ctxt_switches:");
}

std::string descriptor_target(int32_t pid, uint64_t descriptor) {
  std::error_code error;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, descriptor), error);
}

uint64_t oom_kill_count() {
  return number_after(tape::read_file("/proc/vmstat").value_or(""), "\noom_kill ");
}

uint64_t host_memory_bytes() { return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_bytes(); }

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace ranktape::host
