#include "watch/silent_hosts.h"

#include <map>

#include "job/load/recording.h"
#include "job/load/recording_files.h"
#include "tape/format/clock.h"

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kRestPerFile = 5 * kMillisecond;

// A watcher writes its state last, and removes it when it has finished. An older state is that of a watcher
// that has been replaced.
std::vector<fs::path> latest_states(const fs::path& recording) {
  using Age = std::pair<fs::file_time_type, bool>;  // at the same time, a state is the later
  std::map<fs::path, std::pair<Age, fs::path>> latest_of_host;
  for (const fs::path& path : job::files_of(recording)) {
    if (!job::is_host_file(path)) continue;
    std::error_code error;
    const Age age{fs::last_write_time(path, error), path.extension() == tape::kStateSuffix};
    auto& latest = latest_of_host.try_emplace(path.stem().stem(), age, path).first->second;
    if (age > latest.first) latest = {age, path};
  }
  std::vector<fs::path> states;
  for (const auto& [host, latest] : latest_of_host)
    if (latest.second.extension() == tape::kStateSuffix) states.push_back(latest.second);
  return states;
}

}  // namespace

// A host has to be silent at two looks in a row, since all seem so just after the job was resumed.
std::vector<std::string> SilentHosts::take_new() {
  if (tape::clock_ns() < due_) return {};
  const std::vector<fs::path> states = latest_states(recording_);
  due_ = tape::clock_ns() + kSecond + states.size() * kRestPerFile;
  std::set<std::string> silent;
  std::vector<std::string> fresh;
  for (const fs::path& path : states) {
    tape::RecordFile file({path});
    const std::optional<tape::HostView> host = tape::read_host_view(file);
    if (!host || host->finished || job::is_heard(*host, job::clock_for(recording_))) continue;
    silent.insert(host->name);
    if (suspected_.contains(host->name) && told_.insert(host->name).second) fresh.push_back(host->name);
  }
  suspected_ = std::move(silent);
  return fresh;
}

}  // namespace ranktape::watch
