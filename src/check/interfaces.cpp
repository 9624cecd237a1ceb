#include "check/interfaces.h"

#include <fmt/format.h>

namespace ranktape::check {
namespace {

using Choice = std::set<std::string>;
using Feature = std::string Interface::*;

// The names or subnets to which no path fails.
Choice flawless(std::span<const Path> paths, Feature feature) {
  Choice choice;
  for (const Path& path : paths) choice.insert(path.interface.*feature);
  for (const Path& path : paths)
    if (!path.works()) choice.erase(path.interface.*feature);
  return choice;
}

bool joins_all(const Choice& choice, std::span<const Path> paths, Feature feature) {
  std::map<std::pair<int32_t, int32_t>, bool> is_joined;
  for (const Path& path : paths) is_joined[{path.from, path.to}] |= choice.contains(path.interface.*feature);
  return std::ranges::all_of(is_joined, [](const auto& pair) { return pair.second; });
}

// Open MPI refuses a name that one of its hosts lacks.
Choice on_every_host(Choice names, std::span<const Path> paths) {
  std::map<int32_t, Choice> by_rank;
  for (const Path& path : paths) by_rank[path.to].insert(path.interface.name);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::any_of(by_rank, [&](const auto& rank) { return !rank.second.contains(name); });
  });
  return names;
}

}  // namespace

InterfaceVerdict judge_interfaces(std::span<const Link> links) {
  InterfaceVerdict verdict;
  // Where nothing gets through, the choice of interface is not the fault.
  std::vector<Path> paths;
  for (const Link& link : links) {
    for (const Path& path : link.paths) {
      InterfaceTally& tally = verdict.by_name[path.interface.name];
      tally.paths++;
      if (!path.works()) tally.failed.push_back(path);
      if (link.state != State::broken) paths.push_back(path);
    }
  }
  verdict.has_stray = !std::ranges::all_of(paths, &Path::works);
  if (!verdict.has_stray) return verdict;
  const auto offer = [&](const char* variable, const Choice& choice, Feature feature) {
    if (joins_all(choice, paths, feature))
      verdict.settings.try_emplace(variable, fmt::to_string(fmt::join(choice, ",")));
  };
  Choice names = flawless(paths, &Interface::name);
  // The settings are pasted into a shell, and a name may hold nearly any character.
  std::erase_if(names, [](const std::string& name) {
    return !std::ranges::all_of(name, [](unsigned char one) {
      return std::isalnum(one) != 0 ||
             std::string_view("._-:").find(static_cast<char>(one)) != std::string_view::npos;
    });
  });
  offer("OMPI_MCA_btl_tcp_if_include", on_every_host(names, paths), &Interface::name);
  offer("OMPI_MCA_btl_tcp_if_include", flawless(paths, &Interface::subnet), &Interface::subnet);
  offer("UCX_NET_DEVICES", names, &Interface::name);
  return verdict;
}

}  // namespace ranktape::check
