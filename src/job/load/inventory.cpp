#include "job/load/inventory.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.h"
#include "job/load/launcher_file.h"
#include "tape/format/clock.h"
#include "tape/format/variables.h"
#include "tape/io/host_file.h"
#include "tape/io/kept_files.h"
#include "tape/io/readers.h"

namespace ranktape::job {
namespace {

namespace fs = std::filesystem;

struct Scan {
  StoredRecording recording;
  std::vector<std::string> directories;
  bool has_other_files = false;
};

bool is_written_by_ranktape(const fs::path& name) {
  if (name.extension() == ".new") return is_written_by_ranktape(name.stem());
  return name == kManifestName || name == kLauncherName || name == tape::kReadersName ||
         name == tape::kJobOutputName || tape::is_written_for_host(name);
}

void add_file(StoredRecording& recording, const fs::path& name, const struct stat& status) {
  const auto bytes = static_cast<uint64_t>(status.st_size);
  const fs::path suffix = name.extension();
  recording.files.push_back(name);
  recording.bytes += bytes;
  recording.written_ns = std::max(recording.written_ns, tape::to_ns(status.st_mtim));
  // A sum, because the order of a directory's entries is not fixed.
  if (name != kManifestName && name != tape::kReadersName && suffix != ".new")
    recording.contents += hash_text(name.native(), bytes);
  recording.has_states = recording.has_states || suffix == tape::kStateSuffix;
  recording.has_host_files = recording.has_host_files || recording.has_states || suffix == tape::kSavedSuffix;
}

// Leaves the reason for a failure in errno.
std::optional<Scan> scan_directory(const fs::path& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  struct stat status {};
  if (!directory || fstatat(dirfd(directory.get()), ".", &status, 0) != 0) return std::nullopt;
  Scan scan{{.path = path, .device = status.st_dev, .inode = status.st_ino}};
  while (const dirent* entry = readdir(directory.get())) {
    const fs::path name = entry->d_name;
    if (name == "." || name == "..") continue;
    const bool is_ours = is_written_by_ranktape(name);
    status.st_mode = static_cast<mode_t>(DTTOIF(entry->d_type));
    if ((is_ours || entry->d_type == DT_UNKNOWN) &&
        fstatat(dirfd(directory.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    if (S_ISDIR(status.st_mode)) {
      scan.directories.push_back(name);
    } else if (is_ours && S_ISREG(status.st_mode)) {
      add_file(scan.recording, name, status);
    } else {
      scan.has_other_files = true;
    }
  }
  return scan;
}

std::optional<StoredRecording> identify(Scan& scan) {
  StoredRecording& recording = scan.recording;
  if (std::ranges::find(recording.files, kManifestName) == recording.files.end()) {
    // A recorder that could not start leaves only its reason.
    const auto is_trouble = [](const std::string& name) { return name.ends_with(tape::kTroubleSuffix); };
    if (!scan.has_other_files && scan.directories.empty() && std::ranges::any_of(recording.files, is_trouble))
      recording.has_host_files = true;
  } else if (const std::optional<std::string> text = tape::read_file(recording.path / kManifestName); !text) {
    recording.damage = fmt::format("{} cannot be read: {}", kManifestName, std::strerror(errno));
  } else {
    try {
      if (std::optional<ManifestFile> file = parse_manifest_file(*text)) {
        recording.manifest = std::move(file->manifest);
        if (file->contents == recording.contents) recording.synopsis = std::move(file->synopsis);
      }
    } catch (const UserError& error) {
      recording.damage = fmt::format("{} is damaged: {}", kManifestName, error.what());
    }
  }
  if (!recording.is_certain() && recording.damage.empty()) return std::nullopt;
  return std::move(recording);
}

}  // namespace

std::optional<StoredRecording> stored_recording(const fs::path& directory) {
  std::optional<Scan> scan = scan_directory(directory);
  return scan ? identify(*scan) : std::nullopt;
}

Inventory take_inventory(std::span<const std::string> tops) {
  Inventory inventory;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& top : tops)
    for (std::vector<fs::path> waiting = {top}; !waiting.empty();) {
      const fs::path path = std::move(waiting.back());
      waiting.pop_back();
      std::optional<Scan> scan = scan_directory(path);
      const int reason = errno;
      if (!scan && path == top)
        throw UserError(fmt::format("cannot read {}: {}. Give a directory that holds recordings", top,
                                    std::strerror(reason)));
      if (!scan && reason != ENOENT)
        inventory.unreadable.push_back(fmt::format("{}: {}", path.native(), std::strerror(reason)));
      if (!scan || !seen.emplace(scan->recording.device, scan->recording.inode).second) continue;
      std::optional<StoredRecording> recording = identify(*scan);
      for (const std::string& name : scan->directories)
        if (!recording || name != tape::kRequestsName) waiting.push_back(path / name);
      if (recording) inventory.recordings.push_back(std::move(*recording));
    }
  return inventory;
}

}  // namespace ranktape::job
