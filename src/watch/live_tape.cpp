#include "watch/live_tape.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "tape/error.h"
#include "tape/files.h"

namespace ranktape::watch {

void LiveTape::Unmap::operator()(char* address) const { munmap(address, bytes); }

LiveTape::LiveTape(const std::filesystem::path& path) : mapping_(nullptr, Unmap{0}) {
  const tape::Descriptor file(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw UserError(std::strerror(errno));
  const auto size = static_cast<size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) throw UserError(std::strerror(errno));
  mapping_ = {static_cast<char*>(address), Unmap{size}};
  directory_ = tape::read_directory(bytes());
  if (entries<tape::Control>(tape::SectionKind::control).empty() ||
      entries<tape::Process>(tape::SectionKind::process).empty() ||
      entries<tape::Ending>(tape::SectionKind::ending).empty())
    throw UserError("the library and the program are of different versions");
}

}  // namespace ranktape::watch
