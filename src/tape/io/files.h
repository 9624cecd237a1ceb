// Reads and replaces whole files. A shared file system does not keep partial updates coherent between hosts.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "tape/terms/host.h"

namespace ranktape::tape {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// On failure it returns nothing, and leaves the reason in errno.
std::optional<std::string> read_file(const std::filesystem::path& path);

bool write_all(int descriptor, std::string_view bytes);

// Readers see the old contents or the new, never a mixture. Leaves the reason for a failure in errno.
bool replace_file(const std::filesystem::path& path, std::string_view bytes);

// Measures the file system's clock, by touching `directory` and reading back its modification time.
FileClock read_file_clock(const std::filesystem::path& directory);

// Sorted, and empty if the directory cannot be read.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory);

}  // namespace ranktape::tape
