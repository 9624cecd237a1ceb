#include "watch/requests.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "job/load/recording.h"
#include "job/load/recording_files.h"
#include "tape/format/variables.h"
#include "tape/io/disk_reserve.h"
#include "tape/io/files.h"

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

constexpr auto kAsks = std::to_array<std::string_view>({".save", ".hold", ".end", ".finish", ".events"});
constexpr uint64_t kServeLimit = 5 * kSecond;

std::string name_of(uint32_t number, Ask ask) {
  return fmt::format("{:08}{}", number, kAsks[static_cast<size_t>(ask)]);
}

// Ascending. A request that the recording did not take is among the poster's kept files, where at least the
// watcher of that host finds it.
std::vector<Request> read_requests(const fs::path& recording, const std::optional<tape::KeptFiles>& kept) {
  std::vector<fs::path> paths = tape::list_directory(recording / tape::kRequestsName);
  if (kept) std::ranges::move(kept->list(), std::back_inserter(paths));
  std::vector<Request> requests;
  for (const fs::path& path : paths) {
    const auto* ask = std::find(kAsks.begin(), kAsks.end(), path.extension().native());
    if (ask != kAsks.end())
      requests.push_back({static_cast<uint32_t>(std::strtoul(path.filename().c_str(), nullptr, 10)),
                          static_cast<Ask>(ask - kAsks.begin())});
  }
  std::ranges::stable_sort(requests, {}, &Request::number);
  return requests;
}

// Leaves the reason for a failure in errno, which is EEXIST if another process has posted the same.
bool create_request(const fs::path& recording, const std::optional<tape::KeptFiles>& kept,
                    const std::string& name) {
  const fs::path path = recording / tape::kRequestsName / name;
  const auto create = [&] {
    mkdir(path.parent_path().c_str(), 0700);
    return static_cast<bool>(
        tape::Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
  };
  if (create() || (tape::release_reserve_if_full(recording) && create())) return true;
  // Only a watcher on this host would ever see the request there.
  return errno != EEXIST && kept && tape::is_own_directory(fs::path(kept->directory()).replace_extension()) &&
         kept->put(name, "");
}

}  // namespace

// A watcher passes over numbers that are not above the last that it served. So a request is sure to be served
// only if no other has its number or a higher one once it is in place. Otherwise it is posted again, which is
// harmless.
uint32_t post_request(const fs::path& recording, Ask ask) {
  constexpr int kMostAttempts = 1000;
  constexpr uint64_t kLongestPauseUs = 2000;
  const std::optional<tape::KeptFiles> kept = job::kept_files_of(recording);
  for (int attempt = 0; attempt < kMostAttempts; attempt++) {
    const std::vector<Request> posted = read_requests(recording, kept);
    const uint32_t number = posted.empty() ? 1 : posted.back().number + 1;
    const bool is_created = create_request(recording, kept, name_of(number, ask));
    if (!is_created && errno != EEXIST) return 0;
    const auto is_rival = [&](const Request& other) {
      return other.number > number || (other.number == number && other.ask != ask);
    };
    if (is_created && std::ranges::none_of(read_requests(recording, kept), is_rival)) return number;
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
  unlink((recording / tape::kRequestsName / name_of(number, ask)).c_str());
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
  if (const std::optional<tape::KeptFiles> kept = job::kept_files_of(recording))
    for (const Request& request : read_requests(recording, kept))
      kept->remove(name_of(request.number, request.ask));
}

RequestReader::RequestReader(fs::path recording, const fs::path& tapes)
    : recording_(std::move(recording)), kept_(tapes) {
  for (const Request& request : read_requests(recording_, kept_)) {
    if (request.ask == Ask::finish) break;
    last_taken_ = request.number;
  }
}

// A listing may miss a file that is made meanwhile, and still show a later one. So the first listing only
// finds the highest number, and the second has all requests up to it.
std::vector<Request> RequestReader::take_new() {
  std::vector<Request> requests = read_requests(recording_, kept_);
  if (requests.empty() || requests.back().number <= last_taken_) return {};
  const uint32_t highest = requests.back().number;
  requests = read_requests(recording_, kept_);
  std::erase_if(requests,
                [&](const Request& one) { return one.number <= last_taken_ || one.number > highest; });
  last_taken_ = highest;
  return requests;
}

}  // namespace ranktape::watch
