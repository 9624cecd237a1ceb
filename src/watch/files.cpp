#include "watch/files.h"

#include <mntent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <csignal>
#include <memory>

#include "stacks/binaries.h"
#include "tape/clock.h"

namespace ranktape::watch {
namespace {

// By its name, because the file itself may have been removed.
tape::FileSystem file_system_of(const std::string& path) {
  tape::FileSystem system;
  const std::unique_ptr<FILE, decltype(&endmntent)> mounts(setmntent("/proc/self/mounts", "re"), endmntent);
  for (const mntent* entry = nullptr; mounts && (entry = getmntent(mounts.get())) != nullptr;) {
    const std::string mount = entry->mnt_dir;
    if (mount.size() >= system.mount.size() && (mount == "/" || path.starts_with(mount + "/")))
      system = {mount, entry->mnt_type};
  }
  // A network file system may not answer, and never fills up under a mapping unnoticed.
  const bool is_remote = system.type.starts_with("nfs") || system.type == "lustre" || system.type == "gpfs";
  if (struct statvfs space{}; !is_remote && statvfs(system.mount.c_str(), &space) == 0) {
    system.bytes = space.f_blocks * space.f_frsize;
    system.free_bytes = space.f_bavail * space.f_frsize;
  }
  return system;
}

}  // namespace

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

}  // namespace ranktape::watch
