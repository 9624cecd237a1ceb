// The shared-memory segments of UCX, Open MPI and MPICH.
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "preload/imports.h"
#include "preload/interpose.h"
#include "probe/events.h"
#include "probe/modules.h"
#include "probe/system.h"
#include "probe/transport.h"
#include "tape/settings.h"

namespace ranktape::preload {
namespace {

using probe::this_thread;

void emit_segment(tape::EventType type, const tape::Segment& segment) {
  probe::emit_rare({.type = type,
                    .layer = segment.life.layer,
                    .values = {segment.identity, segment.address, segment.bytes, segment.of_peer}});
}

void note_mapped(tape::Segment segment, uint64_t site) {
  segment.life = probe::begin_life(site);
  const bool by_ucx = probe::module_path_at(site).find("/libuc") != std::string_view::npos;
  segment.life.layer = by_ucx ? tape::Layer::ucp : tape::Layer::mpi;
  segment.of_peer = this_thread.attaching;
  probe::add_object(probe::transport.segments, segment.address, segment);
  emit_segment(tape::EventType::segment_map, segment);
}

void note_unmapped(const void* address) {
  if (!probe::is_on()) return;
  const tape::Segment segment = probe::end_object(probe::transport.segments, word(address));
  if (segment.address != 0) emit_segment(tape::EventType::segment_unmap, segment);
}

void* map_hook(void* wanted, size_t bytes, int protection, int flags, int file, off_t offset) {
  void* address = RANKTAPE_REAL(mmap)(wanted, bytes, protection, flags, file, offset);
  const probe::KeepErrno keep_errno;
  struct stat status {};
  if (address == MAP_FAILED || (flags & MAP_SHARED) == 0 || !probe::is_on() || fstat(file, &status) != 0 ||
      !S_ISREG(status.st_mode))
    return address;
  // UCX removes its files before it maps them, so only the inode is the same for everyone.
  tape::Segment segment{
      .identity = tape::mix(status.st_dev, status.st_ino), .address = word(address), .bytes = bytes};
  std::array<char, 32> link;
  std::array<char, 512> path{};
  probe::format_into(link, "/proc/self/fd/%d", file);
  if (readlink(link.data(), path.data(), path.size() - 1) > 0) {
    std::string_view name = path.data();
    name = name.substr(0, name.find(" (deleted)"));
    probe::copy_text(segment.name, name.substr(name.rfind('/') + 1));
  }
  note_mapped(segment, RANKTAPE_CALLER);
  return address;
}

int unmap_hook(void* address, size_t bytes) {
  note_unmapped(address);
  return RANKTAPE_REAL(munmap)(address, bytes);
}

void* attach_hook(int id, const void* wanted, int flags) {
  void* address = RANKTAPE_REAL(shmat)(id, wanted, flags);
  const probe::KeepErrno keep_errno;
  shmid_ds status{};
  if (address == MAP_FAILED || !probe::is_on() || shmctl(id, IPC_STAT, &status) != 0) return address;
  tape::Segment segment{
      .identity = tape::mix(static_cast<uint64_t>(status.shm_cpid), static_cast<uint64_t>(id)),
      .address = word(address),
      .bytes = status.shm_segsz,
      .kind = tape::SegmentKind::sysv};
  probe::format_into(segment.name, "shmid %d", id);
  note_mapped(segment, RANKTAPE_CALLER);
  return address;
}

int detach_hook(const void* address) {
  note_unmapped(address);
  return RANKTAPE_REAL(shmdt)(address);
}

constinit std::array hooks = {
    RANKTAPE_IMPORT_HOOK("mmap", map_hook),
    RANKTAPE_IMPORT_HOOK("munmap", unmap_hook),
    RANKTAPE_IMPORT_HOOK("shmat", attach_hook),
    RANKTAPE_IMPORT_HOOK("shmdt", detach_hook),
};

}  // namespace

std::span<ImportHook> segment_hooks() { return hooks; }

// Open MPI loads the code that maps its segments in the middle of MPI_Init.
RANKTAPE_EXPORT int opal_shmem_segment_create(void* description, const char* name, size_t bytes) {
  const auto real = RANKTAPE_REAL(opal_shmem_segment_create);
  hook_imports();
  return real != nullptr ? real(description, name, bytes) : -1;
}

RANKTAPE_EXPORT void* opal_shmem_segment_attach(void* description) {
  const auto real = RANKTAPE_REAL(opal_shmem_segment_attach);
  hook_imports();
  return real != nullptr ? real(description) : nullptr;
}

}  // namespace ranktape::preload
