// Notices, while a job runs, the hosts whose watchers have stopped writing without having finished.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace ranktape::watch {

class SilentHosts {
 public:
  explicit SilentHosts(std::filesystem::path recording) : recording_(std::move(recording)) {}

  // The names of those that have fallen silent since the last call. It reads the recording only now and then.
  std::vector<std::string> take_new();

 private:
  std::filesystem::path recording_;
  std::set<std::string> suspected_;
  std::set<std::string> told_;
  uint64_t due_ = 0;
};

}  // namespace ranktape::watch
