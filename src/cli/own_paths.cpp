#include "cli/own_paths.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/parse.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> paths_in(std::string_view list) {
  std::vector<fs::path> paths;
  std::istringstream stream{std::string(list)};
  for (std::string one; std::getline(stream, one, ':');)
    if (!trimmed(one).empty()) paths.emplace_back(trimmed(one));
  return paths;
}

}  // namespace

std::vector<std::string> own_paths(std::string_view list, bool may_be_elsewhere) {
  std::error_code error;
  for (const fs::path& path : paths_in(list))
    if (!(may_be_elsewhere && path.is_absolute()) && !fs::exists(path, error))
      throw UserError(fmt::format(
          "--own {} does not exist. Give a directory or a file of the program's sources or libraries",
          path.string()));
  const char* variable = getenv(kOwnVariable);
  std::set<std::string> all;
  for (const fs::path& path : paths_in(fmt::format("{}:{}", list, variable != nullptr ? variable : ""))) {
    // A compiler and the loader record a path as they were given it, which may or may not be through a link.
    const fs::path absolute = fs::absolute(path, error).lexically_normal();
    for (const std::string form : {absolute, fs::weakly_canonical(absolute, error)})
      if (!form.empty()) all.insert(form.substr(0, form.find_last_not_of('/') + 1));
  }
  return {all.begin(), all.end()};
}

}  // namespace ranktape::cli
