#include "transports/segment.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "tape/format/variables.h"
#include "transports/recording.h"

namespace ranktape::transports {

Segment::Segment(size_t bytes)
    : file_(open("/dev/shm", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)), name_{getpid(), file_.get(), 0} {
  struct flock ownership {
    .l_type = F_WRLCK
  };
  if (!file_ || (errno = posix_fallocate(file_.get(), 0, static_cast<off_t>(bytes))) != 0 ||
      fcntl(file_.get(), F_SETLK, &ownership) != 0)
    throw Error(Fault::unavailable, fmt::format("cannot make a segment of {} bytes in /dev/shm: {}", bytes,
                                                std::strerror(errno)));
  map(false);
}

Segment::Segment(const Name& name)
    : file_(open(fmt::format("/proc/{}/fd/{}", name.pid, name.descriptor).c_str(),
                 O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
      name_(name) {
  if (!file_ && errno != ENOENT)
    throw Error(Fault::unavailable,
                fmt::format("cannot open a segment of process {}: {}", name.pid, std::strerror(errno)));
  if (struct stat status{}; !file_ || fstat(file_.get(), &status) != 0 || status.st_ino != name.inode)
    throw Error(Fault::peer_gone, "the peer is gone, or is in another container",
                tape::Status::retries_exceeded);
  map(true);
}

void Segment::map(bool of_peer) {
  struct stat status {};
  fstat(file_.get(), &status);
  const auto bytes = static_cast<size_t>(status.st_size);
  errno = EIO;
  void* address =
      recorder() == nullptr || recorder()->before_segment()
          ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file_.get(), 0)
          : MAP_FAILED;
  if (address == MAP_FAILED)
    throw Error(Fault::unavailable, fmt::format("cannot map a segment: {}", std::strerror(errno)));
  memory_ = {static_cast<std::byte*>(address), bytes};
  name_.inode = status.st_ino;
  tape::Segment segment{.identity = mix(status.st_dev, status.st_ino),
                        .address = handle_of(address),
                        .bytes = bytes,
                        .of_peer = of_peer};
  fmt::format_to_n(segment.name.data(), segment.name.size() - 1, "#{}", status.st_ino);
  if (recorder() != nullptr) recorder()->segment_mapped(segment);
}

Segment::~Segment() {
  if (recorder() != nullptr) recorder()->segment_unmapped(handle_of(memory_.data()));
  munmap(memory_.data(), memory_.size());
}

// The owner's lock goes when it closes the file or dies, and no child inherits it.
bool Segment::is_owned() const {
  struct flock probe {
    .l_type = F_WRLCK
  };
  constexpr int kGetOpenFileLock = 36;  // F_OFD_GETLK, which old headers lack
  return fcntl(file_.get(), kGetOpenFileLock, &probe) != 0 || probe.l_type != F_UNLCK;
}

}  // namespace ranktape::transports
