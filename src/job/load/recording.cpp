#include "job/load/recording.h"

#include <fmt/core.h>

#include <sys/stat.h>
#include <algorithm>
#include <cstring>

#include <set>

#include "base/error.h"
#include "job/load/recording_files.h"
#include "tape/format/variables.h"

namespace ranktape::job {
namespace fs = std::filesystem;

bool is_recording_file(const fs::path& path) {
  if (path.extension() == ".new") return is_recording_file(path.stem());
  return is_host_file(path) || path.filename() == kManifestName || path.extension() == tape::kTroubleSuffix ||
         path.filename() == tape::kRequestsName || path.filename() == tape::kDiskFullName;
}

bool holds_recording(const fs::path& directory) {
  const std::vector<fs::path> paths = tape::list_directory(directory);
  return std::any_of(paths.begin(), paths.end(), is_recording_file);
}

tape::FileClock clock_for(const fs::path& recording) {
  static std::mutex mutex;
  static std::map<fs::path, tape::FileClock> measured;
  const std::lock_guard lock(mutex);
  if (const auto found = measured.find(recording); found != measured.end()) return found->second;
  const std::vector<fs::path> paths = files_of(recording);
  if (std::none_of(paths.begin(), paths.end(),
                   [](const fs::path& path) { return path.extension() == tape::kStateSuffix; }))
    return {};
  return measured[recording] = tape::read_file_clock(recording);
}

std::vector<tape::HostView> live_hosts(const fs::path& recording) {
  std::vector<tape::HostView> hosts;
  for (const fs::path& path : files_of(recording)) {
    if (path.extension() != tape::kStateSuffix) continue;
    tape::RecordFile file({path});
    const std::optional<tape::HostView> host = tape::read_host_view(file);
    if (host && is_heard(*host, clock_for(recording))) hosts.push_back(*host);
  }
  return hosts;
}

uint64_t fingerprint_of(const fs::path& recording) {
  uint64_t fingerprint = 0;
  for (const fs::path& path : files_of(recording))
    if (struct stat status{};
        (is_host_file(path) || path.filename() == kManifestName) && stat(path.c_str(), &status) == 0)
      fingerprint = mix(mix(fingerprint, status.st_ino), tape::to_ns(status.st_mtim));
  return fingerprint;
}

void copy_recording(const fs::path& recording, const fs::path& to) {
  if (!holds_recording(recording))
    throw UserError("the recording has been removed, so there is nothing to save");
  Manifest manifest = read_manifest(recording).value_or(Manifest{});
  manifest.is_snapshot = manifest.is_snapshot || !live_hosts(recording).empty();
  const bool is_made = mkdir(to.c_str(), 0700) == 0;
  std::error_code error(is_made && write_manifest(to, manifest) ? 0 : errno, std::generic_category());
  for (const fs::path& path : files_of(recording))
    if (!error && (path.extension() == tape::kSavedSuffix || path.extension() == tape::kTroubleSuffix))
      fs::copy_file(path, to / path.filename(), error);
  if (!error) return;
  if (std::error_code ignored; is_made) fs::remove_all(to, ignored);
  throw UserError(
      fmt::format("cannot save {} here: {}. Start in a directory of your own", to.string(), error.message()));
}

void add_recording(Assembly& assembly, const fs::path& recording, Depth depth, const Progress& progress) {
  std::error_code error;
  const fs::directory_iterator entries(recording, error);
  if (error == std::errc::permission_denied)
    throw UserError(fmt::format("{} may not be read. Ask its owner for a bundle, or to record with --group",
                                recording.string()));
  if (error || !holds_recording(recording))
    throw UserError(fmt::format("{} is not a recording: {}. Give the directory that `ranktape run` named{}",
                                recording.string(),
                                error ? error.message() : "it holds no job.json and no tapes",
                                error ? "" : ", or one that `ranktape list` shows"));
  std::vector<tape::FilePart> files;
  std::vector<fs::path> paths = files_of(recording);
  std::ranges::move(notes_on_files(recording, paths), std::back_inserter(assembly.job.notes));
  files.reserve(paths.size());
  for (fs::path& path : paths) files.push_back({std::move(path)});
  assembly.add_files(files, {.checks_events = depth == Depth::tables || depth == Depth::events}, depth,
                     progress);
}

Job read_recording(const fs::path& recording, stacks::Symbols& symbols, Depth depth,
                   const Progress& progress) {
  Assembly assembly(symbols);
  add_recording(assembly, recording, depth, progress);
  return assembly.finish(clock_for(recording));
}

}  // namespace ranktape::job
