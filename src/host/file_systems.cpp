#include "host/file_systems.h"

#include <mntent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <csignal>
#include <memory>

#include "stacks/binaries.h"
#include "tape/format/clock.h"

namespace ranktape::host {
std::vector<tape::FileSystem> mounts() {
  std::vector<tape::FileSystem> all;
  const std::unique_ptr<FILE, decltype(&endmntent)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  for (const mntent* entry = nullptr; table && (entry = getmntent(table.get())) != nullptr;)
    all.push_back({entry->mnt_dir, entry->mnt_type});
  return all;
}

tape::FileSystem mount_of(std::span<const tape::FileSystem> mounts, const std::string& path) {
  tape::FileSystem system;
  for (const tape::FileSystem& one : mounts)
    if (one.mount.size() >= system.mount.size() && (one.mount == "/" || path.starts_with(one.mount + "/")))
      system = one;
  return system;
}

tape::FileSystem file_system_of(const std::string& path) {
  tape::FileSystem system = mount_of(mounts(), path);
  // A network file system may not answer, and never fills up under a mapping unnoticed.
  const bool is_remote = system.type.starts_with("nfs") || system.type == "lustre" || system.type == "gpfs";
  if (struct statvfs space{}; !is_remote && statvfs(system.mount.c_str(), &space) == 0) {
    system.bytes = space.f_blocks * space.f_frsize;
    system.free_bytes = space.f_bavail * space.f_frsize;
  }
  return system;
}

void describe_files(const tape::Tape& ending, tape::ProcessView& view) {
  view.shared_memory = file_system_of("/dev/shm/");
  if (ending.ending.signal != SIGBUS) return;
  const std::vector<stacks::Mapping> maps = stacks::parse_maps(ending.ending_maps);
  const stacks::Mapping* mapping = stacks::mapping_at(maps, ending.ending.address);
  if (mapping == nullptr || !mapping->path.starts_with('/')) return;
  const std::string path(mapping->file());
  view.fault_file = {file_system_of(path)};
  if (struct stat status{}; stat(path.c_str(), &status) == 0)
    view.fault_file = {view.fault_file.system, true, static_cast<uint64_t>(status.st_size),
                       tape::to_ns(status.st_mtim)};
}

}  // namespace ranktape::host
