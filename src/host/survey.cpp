#include "host/survey.h"

#include <fmt/format.h>

#include <sstream>

#include "host/network.h"
#include "host/procfs.h"
#include "stacks/binaries.h"
#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::host {

std::vector<tape::Socket> Survey::sockets_of(int32_t pid, size_t most) {
  constexpr std::string_view kPrefix = "socket:[";
  std::error_code error;
  const auto [table, is_new] =
      sockets_.try_emplace(std::filesystem::read_symlink(fmt::format("/proc/{}/ns/net", pid), error));
  if (is_new) table->second = sockets_around(pid);
  std::vector<tape::Socket> own;
  for (const std::filesystem::path& descriptor : tape::list_directory(fmt::format("/proc/{}/fd", pid))) {
    const std::string target = std::filesystem::read_symlink(descriptor, error);
    if (!target.starts_with(kPrefix)) continue;
    if (const auto found = table->second.find(std::strtoull(&target[kPrefix.size()], nullptr, 10));
        found != table->second.end())
      own.push_back(found->second);
  }
  std::ranges::stable_sort(own, {}, [](const tape::Socket& one) {
    return std::tuple(!one.is_unanswered(), one.state != tape::Socket::listening, one.unread_bytes == 0);
  });
  own.resize(std::min(own.size(), most));
  return own;
}

std::vector<tape::Child> Survey::children_of(int32_t pid) {
  constexpr size_t kMost = 16;
  if (!children_) {
    children_.emplace();
    for (const int32_t other : all_processes())
      if (const std::optional<TaskStatus> status = process_status(other))
        children_->emplace(status->parent, tape::Child{other, status->name, std::string(1, status->state),
                                                       status->state == 'Z' ? status->wait_status : 0});
  }
  std::vector<tape::Child> own;
  for (auto [child, last] = children_->equal_range(pid); child != last && own.size() < kMost; ++child)
    own.push_back(child->second);
  return own;
}

tape::Surroundings Survey::around(int32_t pid) { return {true, sockets_of(pid), children_of(pid)}; }

uint64_t unforked_bytes(int32_t pid) {
  std::istringstream lines(tape::read_file(fmt::format("/proc/{}/smaps", pid)).value_or(""));
  uint64_t total = 0;
  uint64_t bytes = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("VmFlags:") && line.find(" dc") != std::string::npos) total += bytes;
    if (line.find('-') > line.find(' ')) continue;
    // Tapes and the pages of devices are left out of a child too, but no program misses them.
    for (const stacks::Mapping& mapping : stacks::parse_maps(line + "\n"))
      bytes = mapping.path.starts_with("/dev/") || mapping.path.find(tape::kTapeSuffix) != std::string::npos
                  ? 0
                  : mapping.high - mapping.low;
  }
  return total;
}

}  // namespace ranktape::host
