#include "stacks/search.h"

#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include "stacks/binaries.h"

namespace ranktape::stacks {
namespace {

std::string by_build_id(const std::string& directory, const std::string& id) {
  return fmt::format("{}/.build-id/{}/{}.debug", directory, id.substr(0, 2), id.substr(2));
}

// libdw asks the servers, and keeps the file in the user's cache.
std::string download(const tape::Binary& binary) {
  static const Dwfl_Callbacks callbacks{.find_elf = dwfl_build_id_find_elf};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl(dwfl_begin(&callbacks), dwfl_end);
  const std::vector<uint8_t> id = build_id_bytes(binary);
  Dwfl_Module* module = dwfl_report_module(dwfl.get(), "", binary.low, binary.high);
  if (module == nullptr || dwfl_module_report_build_id(module, id.data(), id.size(), 0) != 0) return {};
  char* name = nullptr;
  Elf* elf = nullptr;
  const tape::Descriptor file(dwfl_build_id_find_elf(module, nullptr, "", 0, &name, &elf));
  std::free(name);
  elf_end(elf);
  std::error_code error;
  return file ? std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file.get()), error) : "";
}

}  // namespace

std::vector<std::string> Search::candidates(const tape::Binary& binary, bool wants_code) const {
  const bool takes_debug_file = !wants_code && binary.build_id.size() > 2;
  const std::string name = std::filesystem::path(binary.path).filename();
  std::vector<std::string> paths;
  for (const std::string& directory : directories) {
    if (takes_debug_file) paths.push_back(by_build_id(directory, binary.build_id));
    if (!wants_code) paths.push_back(fmt::format("{}/{}.debug", directory, name));
    paths.push_back(fmt::format("{}/{}", directory, name));
  }
  for (const std::string& executable : executables)
    if (!binary.build_id.empty() || std::filesystem::path(executable).filename() == name)
      paths.push_back(executable);
  if (!sysroot.empty() && takes_debug_file)
    paths.push_back(by_build_id(sysroot + "/usr/lib/debug", binary.build_id));
  if (!sysroot.empty()) paths.push_back(sysroot + binary.path);
  paths.push_back(binary.path);
  if (takes_debug_file) paths.push_back(by_build_id("/usr/lib/debug", binary.build_id));
  return paths;
}

std::string Search::find(const tape::Binary& binary, bool wants_code) const {
  for (const std::string& path : candidates(binary, wants_code))
    if (open_same_build(path, binary)) return path;
  return asks_servers && binary.path.starts_with('/') && !binary.build_id.empty() ? download(binary) : "";
}

}  // namespace ranktape::stacks
