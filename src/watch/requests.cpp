#include "watch/requests.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <sys/stat.h>
#include <algorithm>

#include "job/recording.h"
#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

constexpr auto kAsks = std::to_array<std::string_view>({".save", ".hold", ".end", ".finish", ".events"});
constexpr uint64_t kServeLimit = 5 * kSecond;

fs::path path_of(const fs::path& recording, uint32_t number, Ask ask) {
  return recording / tape::kRequestsName / fmt::format("{:08}{}", number, kAsks[static_cast<size_t>(ask)]);
}

}  // namespace

std::vector<Request> read_requests(const fs::path& recording) {
  std::vector<Request> requests;
  for (const fs::path& path : tape::list_directory(recording / tape::kRequestsName)) {
    const auto* ask = std::find(kAsks.begin(), kAsks.end(), path.extension().native());
    if (ask != kAsks.end())
      requests.push_back({static_cast<uint32_t>(std::strtoul(path.filename().c_str(), nullptr, 10)),
                          static_cast<Ask>(ask - kAsks.begin())});
  }
  return requests;
}

uint32_t post_request(const fs::path& recording, Ask ask) {
  const std::vector<Request> earlier = read_requests(recording);
  const uint32_t number = earlier.empty() ? 1 : earlier.back().number + 1;
  const fs::path path = path_of(recording, number, ask);
  mkdir(path.parent_path().c_str(), 0700);
  return tape::Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) ? number : 0;
}

bool is_served(const fs::path& recording, uint32_t number) {
  const std::vector<tape::HostView> hosts = job::live_hosts(recording);
  return std::all_of(hosts.begin(), hosts.end(),
                     [&](const tape::HostView& host) { return host.request >= number; });
}

void remove_request(const fs::path& recording, uint32_t number, Ask ask) {
  unlink(path_of(recording, number, ask).c_str());
}

uint32_t ask_hosts(const fs::path& recording, Ask ask, const std::function<bool()>& gives_up) {
  const uint32_t number = post_request(recording, ask);
  for (const uint64_t deadline = tape::clock_ns() + kServeLimit;
       !is_served(recording, number) && tape::clock_ns() < deadline && !(gives_up && gives_up());)
    usleep(20'000);
  return number;
}

void remove_requests(const fs::path& recording) {
  for (const Request& request : read_requests(recording))
    remove_request(recording, request.number, request.ask);
  rmdir((recording / tape::kRequestsName).c_str());
}

}  // namespace ranktape::watch
