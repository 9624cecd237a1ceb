// What paths say about Python. Nothing here allocates, because ranks use it too.
#pragma once

#include <string_view>

namespace ranktape::tape {

// Whether a program or library is, by its name, an interpreter and nothing else.
constexpr bool is_named_like_python(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("python") || name.starts_with("libpython") || name.starts_with("platform-python");
}

// Whether a script or an extension module is of the standard library, or of an installed package.
constexpr bool is_installed_python(std::string_view path) {
  for (const std::string_view part : {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"})
    if (path.find(part) != std::string_view::npos) return true;
  return path.starts_with("<frozen ");
}

}  // namespace ranktape::tape
