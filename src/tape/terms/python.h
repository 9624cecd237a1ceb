// Python's paths, exceptions and lists of frames. Nothing here allocates, because ranks use it too.
#pragma once

#include <cstdint>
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
  // Cython gives tracebacks the paths that its sources had in their package.
  const bool is_of_cython = !path.starts_with('/') && (path.ends_with(".pyx") || path.ends_with(".pxi"));
  return is_of_cython || path.starts_with("<frozen ");
}

// A list of frames is a text with a line for each, the innermost first: the number of its line, its function
// and its file, with tabs between them. This ends a list that lacks outer frames.
inline constexpr std::string_view kMoreFrames = "0\t...\t\n";

// In a call path, a line of Python is a site at addresses where no code is mapped. It holds the line, and the
// offset of a text: that of the file's text as a number, a tab, and the function.
inline constexpr unsigned kPythonTextBits = 22;
inline constexpr unsigned kPythonLineBits = 18;
inline constexpr uint64_t kPythonSites = 3;

// Zero if there is no text, or it is out of reach.
constexpr uint64_t python_site(uint64_t text, uint64_t line) {
  if (text == 0 || text >> kPythonTextBits != 0) return 0;
  return (kPythonSites << kPythonLineBits | (line >> kPythonLineBits == 0 ? line : 0)) << kPythonTextBits |
         text;
}
constexpr bool is_python_site(uint64_t site) {
  return site >> (kPythonLineBits + kPythonTextBits) == kPythonSites;
}
constexpr uint32_t text_of_python_site(uint64_t site) { return site & ((1U << kPythonTextBits) - 1); }
constexpr int32_t line_of_python_site(uint64_t site) {
  return (site >> kPythonTextBits) & ((1 << kPythonLineBits) - 1);
}

// How an exception belongs to the one before it in a chain.
enum class ExceptionLink : uint8_t { uncaught, cause, context, member };

// `classes` names an exception's class and its bases, each followed by a space.
constexpr bool has_class(std::string_view classes, std::string_view name) {
  for (size_t end = 0; (end = classes.find(' ')) != std::string_view::npos; classes.remove_prefix(end + 1))
    if (classes.substr(0, end) == name) return true;
  return false;
}

// At most so many bytes of UTF-8, without half a letter.
constexpr std::string_view first_letters(std::string_view text, size_t most) {
  while (most > 0 && most < text.size() && (text[most] & 0xc0) == 0x80) most--;
  return text.substr(0, most);
}

}  // namespace ranktape::tape
