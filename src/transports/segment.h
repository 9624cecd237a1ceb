// A file in /dev/shm that has no name, so that nothing is left behind. Peers open it through procfs.
#pragma once

#include "tape/io/files.h"
#include "transports/transport.h"

namespace ranktape::transports {

class Segment {
 public:
  struct Name {
    int32_t pid;
    int32_t descriptor;
    uint64_t inode;
  };

  // Creates a segment, and allocates all its pages at once. Throws Error.
  explicit Segment(size_t bytes);
  // Attaches a peer's segment. Throws Error, with Fault::peer_gone if its owner no longer has it.
  explicit Segment(const Name& name);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  const Name& name() const { return name_; }
  std::span<std::byte> memory() const { return memory_; }
  // Whether its owner still has it. This tests a file lock, so it is right even after a SIGKILL.
  bool is_owned() const;

 private:
  void map(bool of_peer);

  tape::Descriptor file_;
  Name name_;
  std::span<std::byte> memory_;
};

}  // namespace ranktape::transports
