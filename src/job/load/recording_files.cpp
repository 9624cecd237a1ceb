#include "job/load/recording_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "tape/format/variables.h"
#include "tape/io/disk_reserve.h"

namespace ranktape::job {
namespace fs = std::filesystem;

std::optional<tape::KeptFiles> kept_files_of(const fs::path& recording) {
  try {
    const std::optional<Manifest> manifest = read_manifest(recording);
    if (!manifest || manifest->tapes.empty() || manifest->is_snapshot) return std::nullopt;
    return tape::KeptFiles(manifest->tapes);
  } catch (const UserError&) {
    return std::nullopt;
  }
}

std::vector<fs::path> files_of(const fs::path& recording) {
  const std::optional<tape::KeptFiles> kept = recording.empty() ? std::nullopt : kept_files_of(recording);
  std::vector<fs::path> files = kept ? kept->list() : std::vector<fs::path>();
  if (files.empty()) return tape::list_directory(recording);
  std::erase_if(files, [](const fs::path& path) {
    return !tape::is_written_for_host(path) && path.filename() != kManifestName;
  });
  std::ranges::move(tape::list_directory(recording), std::back_inserter(files));
  std::ranges::stable_sort(files, {}, &fs::path::filename);
  const auto have_one_name = [](const fs::path& a, const fs::path& b) {
    return a.filename() == b.filename();
  };
  files.erase(std::unique(files.begin(), files.end(), have_one_name), files.end());
  return files;
}

bool update_manifest(const fs::path& recording, const Manifest& manifest) {
  const tape::KeptFiles kept(manifest.tapes);
  const bool has_earlier = access((recording / kManifestName).c_str(), F_OK) == 0;
  if (write_manifest(recording, manifest) ||
      (has_earlier && tape::release_reserve_if_full(recording) && write_manifest(recording, manifest))) {
    kept.remove(kManifestName);
    return true;
  }
  return has_earlier && kept.put(kManifestName, manifest_text(manifest));
}

std::vector<std::string> notes_on_files(const fs::path& recording, const std::vector<fs::path>& files) {
  std::vector<std::string> notes;
  if (std::ranges::find(files, tape::kDiskFullName, &fs::path::filename) != files.end())
    notes.emplace_back(
        "The recording's disk or quota was full during the job. Each host keeps what did not fit, and "
        "`ranktape collect` fetches that once there is room.");
  const auto outside =
      std::ranges::find_if(files, [&](const fs::path& path) { return path != recording / path.filename(); });
  if (outside != files.end())
    notes.push_back(
        fmt::format("Part of the recording could not be written to it, and was read from {} on this host. "
                    "`ranktape collect` moves it.",
                    outside->parent_path().string()));
  return notes;
}

}  // namespace ranktape::job
