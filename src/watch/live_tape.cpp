#include "watch/live_tape.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "base/error.h"
#include "tape/io/files.h"
#include "tape/io/image.h"

namespace ranktape::watch {

void LiveTape::Unmap::operator()(char* address) const { munmap(address, bytes); }

LiveTape::LiveTape(const std::filesystem::path& path)
    : file_(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC)), mapping_(nullptr, Unmap{0}) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) throw UserError(std::strerror(errno));
  const auto size = static_cast<size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (address == MAP_FAILED) throw UserError(std::strerror(errno));
  mapping_ = {static_cast<char*>(address), Unmap{size}};
  directory_ = tape::read_directory(bytes());
  if (entries<tape::Control>(tape::SectionKind::control).empty() ||
      entries<tape::Process>(tape::SectionKind::process).empty() ||
      entries<tape::Ending>(tape::SectionKind::ending).empty())
    throw UserError("the library and the program are of different versions");
}

// Pages that the process has never touched count as holes in the file, and are skipped.
std::string LiveTape::copy(tape::Part part) const {
  tape::Extents written;
  for (off_t low = 0, high = 0;
       (low = lseek(file_.get(), high, SEEK_DATA)) >= 0 && (high = lseek(file_.get(), low, SEEK_HOLE)) > low;)
    written.emplace_back(low, high);
  if (written.empty()) written.emplace_back(0, bytes().size());
  return tape::copy_part(bytes(), directory_, part, written);
}

}  // namespace ranktape::watch
