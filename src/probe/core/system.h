// Small system services that need neither streams nor the heap.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string_view>
#include "tape/format/variables.h"

namespace ranktape::probe {

// Why the recorder cannot work, and what to do about it.
using Trouble = std::array<char, 512>;

// Cuts what does not fit.
template <size_t N, typename... Values>
void format_into(std::array<char, N>& to, const char* format, Values... values) {
  // The last argument is never used. Without it, the compiler warns about a format that has no values.
  if (snprintf(to.data(), N, format, values..., 0) < 0) to[0] = '\0';
}

template <typename... Values>
bool fail(Trouble& trouble, const char* format, Values... values) {
  format_into(trouble, format, values...);
  return false;
}

// Mappings are made by system call, so that the memory hooks of UCX and Open MPI see only the program's.
inline void* map_raw(void* at, size_t bytes, int flags, int file) {
  const long address = syscall(SYS_mmap, at, bytes, PROT_READ | PROT_WRITE, flags, file, off_t{0});
  return address == -1 ? nullptr : reinterpret_cast<void*>(address);
}

inline void* map_anonymous(size_t bytes, void* replacing = nullptr) {
  return map_raw(replacing, bytes,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (replacing != nullptr ? MAP_FIXED : 0), -1);
}

inline void unmap_raw(void* at, size_t bytes) { syscall(SYS_munmap, at, bytes); }

// The following are signal-safe, and unlike libc's they are no cancellation points.

inline int32_t kernel_thread_id() { return static_cast<int32_t>(syscall(SYS_gettid)); }

inline int open_raw(const char* path, int flags) {
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600));
}

inline void close_raw(int file) { syscall(SYS_close, file); }

inline void write_text(int file, std::string_view text) {
  syscall(SYS_write, file, text.data(), text.size());
}

// As much of a file as fits, with room left for a NUL.
inline std::string_view read_into(const char* path, std::span<char> to) {
  size_t used = 0;
  if (const int file = open_raw(path, O_RDONLY); file >= 0) {
    for (long got = 0; (got = syscall(SYS_read, file, to.data() + used, to.size() - 1 - used)) > 0;)
      used += static_cast<size_t>(got);
    close_raw(file);
  }
  to[used] = '\0';
  return {to.data(), used};
}

inline constexpr const char* kMappingLimitFile = "/proc/sys/vm/max_map_count";

inline uint64_t number_in_file(const char* path) {
  std::array<char, 32> buffer;
  std::string_view text = read_into(path, buffer);
  return static_cast<uint64_t>(take_number(text).value_or(0));
}

inline uint32_t count_lines(const char* path) {
  uint32_t count = 0;
  if (const int file = open_raw(path, O_RDONLY); file >= 0) {
    std::array<char, 512> block;
    for (long got = 0; (got = syscall(SYS_read, file, block.data(), block.size())) > 0;)
      count += static_cast<uint32_t>(std::count(block.begin(), block.begin() + got, '\n'));
    close_raw(file);
  }
  return count;
}

inline uint64_t soft_limit(__rlimit_resource_t resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// Writing past this raises SIGXFSZ.
inline uint64_t file_size_limit() { return soft_limit(RLIMIT_FSIZE); }

// Calls `visit` with each name in a directory, apart from those that start with a dot.
template <typename Visit>
void for_each_name(int directory, Visit visit) {
  struct Entry {
    uint64_t inode;
    int64_t offset;
    uint16_t bytes;
    uint8_t type;
    char name;
  };
  alignas(Entry) std::array<char, 1024> block;
  for (long got = 0; (got = syscall(SYS_getdents64, directory, block.data(), block.size())) > 0;) {
    for (size_t at = 0; at < static_cast<size_t>(got); at += reinterpret_cast<Entry*>(&block[at])->bytes)
      if (const char* name = &block[at + offsetof(Entry, name)]; name[0] != '.') visit(name);
  }
}

inline uint32_t count_names(const char* path) {
  uint32_t count = 0;
  if (const int directory = open_raw(path, O_RDONLY | O_DIRECTORY); directory >= 0) {
    for_each_name(directory, [&](const char*) { count++; });
    close_raw(directory);
  }
  return count;
}

}  // namespace ranktape::probe
