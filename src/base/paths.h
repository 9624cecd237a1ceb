// Paths as text. They may be another host's, so nothing here looks at a file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ranktape {

// Without its last slash, so that of the root is empty.
inline std::string_view directory_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash != std::string_view::npos ? slash : 0);
}

// Whether `path` is `top`, or lies below it. `top` does not end in a slash.
inline bool is_within(std::string_view path, std::string_view top) {
  return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

inline std::string normal_path(std::string_view path) {
  return std::filesystem::path(path).lexically_normal();
}

}  // namespace ranktape
