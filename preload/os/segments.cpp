// The shared-memory segments of UCX, libfabric, Open MPI and MPICH.
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "inject/faults.h"
#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "probe/core/events.h"
#include "probe/core/system.h"
#include "probe/tables/incidents.h"
#include "probe/tables/modules.h"
#include "probe/tables/transport.h"
#include "tape/format/variables.h"

namespace ranktape::preload {
namespace {

using probe::this_thread;

// A program that truncates many files must not fill the table of incidents.
constexpr uint64_t kOwnSegmentsAtAPlace = 16;

void emit_segment(tape::EventType type, const tape::Segment& segment) {
  probe::emit_rare({.type = type,
                    .layer = segment.life.layer,
                    .values = {segment.identity, segment.address, segment.bytes, segment.of_peer}});
}

void note_mapped(tape::Segment segment, uint64_t site) {
  segment.life = probe::begin_life(site);
  const std::string_view caller = probe::module_path_at(site);
  const bool by_ucx = caller.find("/libuc") != std::string_view::npos;
  segment.life.layer = by_ucx                          ? tape::Layer::ucp
                       : tape::is_of_libfabric(caller) ? tape::Layer::ofi
                                                       : tape::Layer::mpi;
  // PMIx maps what its server has made.
  segment.of_peer = segment.of_peer != 0 || this_thread.attaching ||
                    caller.find("pmix") != std::string_view::npos ||
                    caller.find("mca_gds") != std::string_view::npos;
  probe::add_object(probe::transport.segments, segment.address, segment);
  emit_segment(tape::EventType::segment_map, segment);
}

void note_unmapped(const void* address, uint64_t site) {
  tape::Segment* entry = probe::is_on() ? probe::transport.segments.find(word(address)) : nullptr;
  if (entry == nullptr) return;
  entry->end_site = probe::begin_life(site).site;
  entry->went_with_key = this_thread.releasing_key;
  emit_segment(tape::EventType::segment_unmap, probe::end_object(probe::transport.segments, word(address)));
}

uint64_t identity_of(const struct stat& file) { return mix(file.st_dev, file.st_ino); }

uint64_t identity_of(int id, const shmid_ds& status) {
  return mix(static_cast<uint64_t>(status.shm_cpid), static_cast<uint64_t>(id));
}

const tape::Segment* mapped_segment(uint64_t identity) {
  for (const tape::Segment& segment : probe::recorder.tape.segments)
    if (segment.identity == identity && segment.life.ended == 0) return &segment;
  return nullptr;
}

void note_removed(uint64_t identity) {
  probe::emit_rare({.type = tape::EventType::segment_remove, .layer = tape::Layer::os, .values = {identity}});
}

// Call this before the real function, because a peer may fault before that returns.
void note_resize(int file, off_t bytes, uint64_t caller) {
  const probe::KeepErrno keep_errno;
  struct stat status {};
  if (!probe::is_recorded_process() || fstat(file, &status) != 0 || bytes < 0 || bytes >= status.st_size)
    return;
  const uint64_t identity = identity_of(status);
  const bool is_known = mapped_segment(identity) != nullptr;
  // The program's own mmap calls are not recorded, so any file on tmpfs may be a segment that it has mapped.
  if (struct statfs system{}; !is_known && (fstatfs(file, &system) != 0 || system.f_type != TMPFS_MAGIC))
    return;
  const auto size = static_cast<uint64_t>(bytes);
  probe::note_incident({.caller = caller,
                        .values = {identity, size, static_cast<uint64_t>(status.st_size)},
                        .kind = tape::IncidentKind::truncated,
                        .layer = tape::Layer::os},
                       "", is_known ? identity : (identity >> 32) % kOwnSegmentsAtAPlace);
  if (!is_known) return;
  probe::emit_rare({.type = tape::EventType::segment_truncate,
                    .layer = tape::Layer::os,
                    .values = {identity, size, caller}});
}

constinit probe::RealSymbol real_resize("ftruncate");

// A signal handler may be its first caller.
[[gnu::constructor]] void find_resize() { real_resize.get(); }

int resize(int file, off_t bytes, uint64_t caller) {
  note_resize(file, bytes, caller);
  return reinterpret_cast<decltype(&ftruncate)>(real_resize.get())(file, bytes);
}

bool is_refused(uint64_t site) {
  if (inject::before_segment(site) != inject::Verdict::fail) return false;
  errno = EIO;
  return true;
}

void* map_hook(void* wanted, size_t bytes, int protection, int flags, int file, off_t offset) {
  if ((flags & MAP_SHARED) != 0 && file >= 0 && is_refused(RANKTAPE_CALLER)) return MAP_FAILED;
  void* address = RANKTAPE_REAL(mmap)(wanted, bytes, protection, flags, file, offset);
  // UCX tries huge pages first.
  if (address == MAP_FAILED && (flags & MAP_HUGETLB) == 0)
    note_system_failure("mmap", bytes, RANKTAPE_CALLER);
  const probe::KeepErrno keep_errno;
  struct stat status {};
  if (address == MAP_FAILED || (flags & MAP_SHARED) == 0 || !probe::is_on() || fstat(file, &status) != 0 ||
      !S_ISREG(status.st_mode))
    return address;
  // UCX removes its files before it maps them, so only the inode is the same for everyone.
  tape::Segment segment{.identity = identity_of(status), .address = word(address), .bytes = bytes};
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
  note_unmapped(address, RANKTAPE_CALLER);
  return RANKTAPE_REAL(munmap)(address, bytes);
}

void* attach_hook(int id, const void* wanted, int flags) {
  if (is_refused(RANKTAPE_CALLER)) return MAP_FAILED;
  void* address = RANKTAPE_REAL(shmat)(id, wanted, flags);
  if (address == MAP_FAILED) note_system_failure("shmat", 0, RANKTAPE_CALLER);
  const probe::KeepErrno keep_errno;
  shmid_ds status{};
  if (address == MAP_FAILED || !probe::is_on() || shmctl(id, IPC_STAT, &status) != 0) return address;
  tape::Segment segment{.identity = identity_of(id, status),
                        .address = word(address),
                        .bytes = status.shm_segsz,
                        .kind = tape::SegmentKind::sysv};
  probe::format_into(segment.name, "shmid %d", id);
  note_mapped(segment, RANKTAPE_CALLER);
  return address;
}

int detach_hook(const void* address) {
  note_unmapped(address, RANKTAPE_CALLER);
  return RANKTAPE_REAL(shmdt)(address);
}

int control_hook(int id, int command, shmid_ds* buffer) {
  if (shmid_ds status{}; command == IPC_RMID && probe::is_on()) {
    const probe::KeepErrno keep_errno;
    if (shmctl(id, IPC_STAT, &status) == 0) note_removed(identity_of(id, status));
  }
  return RANKTAPE_REAL(shmctl)(id, command, buffer);
}

int unlink_hook(const char* path) {
  if (struct stat status{}; probe::is_on()) {
    const probe::KeepErrno keep_errno;
    if (stat(path, &status) == 0 && mapped_segment(identity_of(status)) != nullptr)
      note_removed(identity_of(status));
  }
  return RANKTAPE_REAL(unlink)(path);
}

int unlink_shared_hook(const char* name) {
  if (struct stat status{}; probe::is_on()) {
    const probe::KeepErrno keep_errno;
    std::array<char, 512> path;
    probe::format_into(path, "/dev/shm/%s", name);
    if (stat(path.data(), &status) == 0) note_removed(identity_of(status));
  }
  return RANKTAPE_REAL(shm_unlink)(name);
}

// XPMEM shares a part of a process's own memory. An access permit, from xpmem_get, stands for its segment.
constinit std::array<std::pair<int64_t, int64_t>, 1024> permits{};

std::pair<int64_t, int64_t>& permit_entry(int64_t permit) {
  return permits[(mix(0, static_cast<uint64_t>(permit)) >> 32) % permits.size()];
}

tape::Segment xpmem_segment(int64_t id, uint64_t address, uint64_t bytes) {
  tape::Segment segment{.identity = mix(0, static_cast<uint64_t>(id)),
                        .address = address,
                        .bytes = bytes,
                        .kind = tape::SegmentKind::xpmem};
  probe::format_into(segment.name, "xpmem %lx", id);
  return segment;
}

int64_t xpmem_make_hook(Word address, Word bytes, Word kind, Word permit) {
  const int64_t id = reinterpret_cast<decltype(&xpmem_make_hook)>(RANKTAPE_SYMBOL("xpmem_make"))(
      address, bytes, kind, permit);
  // The segment is usually the whole address space, and only its owner matters. So it is listed as empty, at
  // an unaligned address, which no real mapping has.
  if (id > 0 && probe::is_on()) note_mapped(xpmem_segment(id, address | 1, 0), RANKTAPE_CALLER);
  return id;
}

int64_t xpmem_get_hook(int64_t id, Word flags, Word kind, Word value) {
  const int64_t permit =
      reinterpret_cast<decltype(&xpmem_get_hook)>(RANKTAPE_SYMBOL("xpmem_get"))(id, flags, kind, value);
  if (permit > 0) permit_entry(permit) = {permit, id};
  return permit;
}

void* xpmem_attach_hook(int64_t permit, Word offset, Word bytes, Word wanted) {
  void* address = reinterpret_cast<decltype(&xpmem_attach_hook)>(RANKTAPE_SYMBOL("xpmem_attach"))(
      permit, offset, bytes, wanted);
  if (address == MAP_FAILED || !probe::is_on() || permit_entry(permit).first != permit) return address;
  tape::Segment segment = xpmem_segment(permit_entry(permit).second, word(address), bytes);
  segment.of_peer = 1;
  note_mapped(segment, RANKTAPE_CALLER);
  return address;
}

int xpmem_detach_hook(void* address) {
  note_unmapped(address, RANKTAPE_CALLER);
  return reinterpret_cast<decltype(&xpmem_detach_hook)>(RANKTAPE_SYMBOL("xpmem_detach"))(address);
}

constinit std::array segment_hook_table = {
    RANKTAPE_IMPORT_HOOK("shmctl", control_hook),
    RANKTAPE_IMPORT_HOOK("unlink", unlink_hook),
    RANKTAPE_IMPORT_HOOK("shm_unlink", unlink_shared_hook),
    RANKTAPE_IMPORT_HOOK("xpmem_make", xpmem_make_hook),
    RANKTAPE_IMPORT_HOOK("xpmem_get", xpmem_get_hook),
    RANKTAPE_IMPORT_HOOK("xpmem_attach", xpmem_attach_hook),
    RANKTAPE_IMPORT_HOOK("xpmem_detach", xpmem_detach_hook),
    RANKTAPE_IMPORT_HOOK("mmap", map_hook),
    RANKTAPE_IMPORT_HOOK("munmap", unmap_hook),
    RANKTAPE_IMPORT_HOOK("shmat", attach_hook),
    RANKTAPE_IMPORT_HOOK("shmdt", detach_hook),
};

}  // namespace

std::span<ImportHook> segment_hooks() { return segment_hook_table; }

// Any code of the process may cut a segment short.
RANKTAPE_EXPORT int ftruncate(int file, off_t bytes) noexcept { return resize(file, bytes, RANKTAPE_CALLER); }
RANKTAPE_EXPORT int ftruncate64(int file, off64_t bytes) noexcept {
  return resize(file, bytes, RANKTAPE_CALLER);
}

// Open MPI loads the code that maps its segments in the middle of MPI_Init.
RANKTAPE_EXPORT int opal_shmem_segment_create(void* description, const char* name, size_t bytes) {
  const auto real = RANKTAPE_REAL(opal_shmem_segment_create);
  hook_imports();
  const int result = real != nullptr ? real(description, name, bytes) : -1;
  // Open MPI checks the free space before it makes the file, so there is no failed system call to record.
  if (struct statvfs space{}; result != 0 && probe::is_on()) {
    const probe::KeepErrno keep_errno;
    probe::Path directory{};
    probe::copy_text(directory, std::string_view(name).substr(0, std::string_view(name).rfind('/')));
    const bool is_full =
        statvfs(directory.data(), &space) == 0 && space.f_bavail * space.f_frsize < bytes + bytes / 16;
    errno = ENOSPC;
    if (is_full) note_exhaustion(directory.data(), bytes, RANKTAPE_CALLER);
  }
  return result;
}

RANKTAPE_EXPORT void* opal_shmem_segment_attach(void* description) {
  const auto real = RANKTAPE_REAL(opal_shmem_segment_attach);
  hook_imports();
  return real != nullptr ? real(description) : nullptr;
}

}  // namespace ranktape::preload
