#include "job/load/input.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "job/load/archive.h"
#include "job/load/bundle.h"
#include "job/load/cores.h"
#include "job/load/recording.h"
#include "job/load/unrecorded.h"

namespace ranktape::job {
namespace {

struct Opened {
  Unpacked contents;
  uint64_t time;
};

Opened open_file(const std::string& path) {
  tape::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0)
    throw UserError(fmt::format("{}. Check who owns it", std::strerror(errno)));
  std::array<char, SELFMAG + 1> magic{};
  const bool has_bytes = S_ISREG(status.st_mode) && pread(file.get(), magic.data(), SELFMAG, 0) == SELFMAG;
  Opened opened{{}, tape::to_ns(status.st_mtim)};
  if (std::string_view(magic.data()) == ELFMAG) {
    opened.contents.core = std::move(file);
  } else if (has_bytes) {
    opened.contents = unpack(file);
  }
  const std::vector<tape::FilePart>& members = opened.contents.members;
  if (opened.contents.core || std::any_of(members.begin(), members.end(), [](const tape::FilePart& one) {
        return one.path == kManifestName;
      }))
    return opened;
  throw UserError(fmt::format("{} is not a recording, a bundle or a core{}", path,
                              status.st_size == 0 && S_ISREG(status.st_mode)
                                  ? ": it is empty. If it was to be a core, raise `ulimit -c`"
                                  : ". Give the directory that `ranktape run` named"));
}

template <typename Step>
void reading(const std::string& path, Step step) {
  try {
    step();
  } catch (const UserError& error) {
    if (std::string_view(error.what()).starts_with(path)) throw;
    throw UserError(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

}  // namespace

Job read_input(std::span<const std::string> paths, stacks::Symbols& symbols, Depth depth,
               const Progress& progress) {
  Assembly assembly(symbols);
  std::vector<std::string> files;
  std::string recording;
  const auto claim = [&](const std::string& path) {
    if (!std::exchange(recording, path).empty())
      throw UserError(fmt::format(
          "{} is a second recording, and they are read one at a time. Give one, and any cores of it", path));
  };
  for (const std::string& path : paths) {
    if (std::error_code error;
        std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    claim(path);
    add_recording(assembly, path, depth, progress);
  }
  const tape::FileClock clock = clock_for(recording);
  bool has_cores = false;
  for (size_t i = 0; i < files.size(); i++) {
    Opened opened;
    reading(files[i], [&] { opened = open_file(files[i]); });
    if (opened.contents.core) {
      has_cores = true;
      reading(files[i], [&] {
        add_core(assembly, files[i], std::move(opened.contents.core), opened.time, symbols.search());
      });
      if (progress) progress(i + 1, files.size());
    } else {
      claim(files[i]);
      add_bundle(assembly, opened.contents.members, symbols, progress);
    }
  }
  // Cores alone do not say that the job is over.
  if (has_cores && recording.empty()) assembly.job.manifest.is_snapshot = true;
  Job job = assembly.finish(clock);
  if (has_cores) name_calls(job);
  return job;
}

}  // namespace ranktape::job
