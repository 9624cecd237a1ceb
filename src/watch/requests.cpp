#include "watch/requests.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "job/load/recording.h"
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

// Ascending.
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

}  // namespace

// A watcher passes over numbers that are not above the last that it served. So a request is sure to be served
// only if no other has its number or a higher one once it is in place. Otherwise it is posted again, which is
// harmless.
uint32_t post_request(const fs::path& recording, Ask ask) {
  constexpr int kMostAttempts = 1000;
  constexpr uint64_t kLongestPauseUs = 2000;
  mkdir((recording / tape::kRequestsName).c_str(), 0700);
  for (int attempt = 0; attempt < kMostAttempts; attempt++) {
    const std::vector<Request> posted = read_requests(recording);
    const uint32_t number = posted.empty() ? 1 : posted.back().number + 1;
    const tape::Descriptor file(
        open(path_of(recording, number, ask).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file && errno != EEXIST) return 0;
    const auto is_rival = [&](const Request& other) {
      return other.number > number || (other.number == number && other.ask != ask);
    };
    if (file && std::ranges::none_of(read_requests(recording), is_rival)) return number;
    // Two posters that each saw the other must not collide again.
    usleep(static_cast<useconds_t>(mix(tape::clock_ns(), static_cast<uint64_t>(getpid())) % kLongestPauseUs));
  }
  return 0;
}

// The state of a watcher that was killed seems alive for some seconds, beside that of its replacement.
bool is_served(const fs::path& recording, uint32_t number) {
  std::map<std::string, uint32_t> served;
  for (const tape::HostView& host : job::live_hosts(recording))
    served[host.name] = std::max(served[host.name], host.request);
  return std::ranges::all_of(served, [&](const auto& host) { return host.second >= number; });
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
  for (const fs::path& path : tape::list_directory(recording / tape::kRequestsName)) unlink(path.c_str());
  rmdir((recording / tape::kRequestsName).c_str());
}

RequestReader::RequestReader(fs::path recording) : recording_(std::move(recording)) {
  for (const Request& request : read_requests(recording_)) {
    if (request.ask == Ask::finish) break;
    last_taken_ = request.number;
  }
}

// A listing may miss a file that is made meanwhile, and still show a later one. So the first listing only
// finds the highest number, and the second has all requests up to it.
std::vector<Request> RequestReader::take_new() {
  std::vector<Request> requests = read_requests(recording_);
  if (requests.empty() || requests.back().number <= last_taken_) return {};
  const uint32_t highest = requests.back().number;
  requests = read_requests(recording_);
  std::erase_if(requests,
                [&](const Request& one) { return one.number <= last_taken_ || one.number > highest; });
  last_taken_ = highest;
  return requests;
}

}  // namespace ranktape::watch
