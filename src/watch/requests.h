// What `run`, `top` and the monitor ask of the watchers: numbered, empty files in a directory of the
// recording, which the watchers poll. Each watcher notes the highest number that it has served in its state.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "tape/io/kept_files.h"

namespace ranktape::watch {

enum class Ask : uint8_t {
  save,    // take stacks, and save the tapes
  hold,    // the same, and keep that picture while the job is being stopped
  end,     // the same, and kill the ranks that the launcher does not
  finish,  // the command is over: save and leave
  events,  // save the tapes, and leave the ranks alone
};

struct Request {
  uint32_t number;
  Ask ask;
};

// Gives the request's number, or zero if it cannot be written. Any number of processes may post at once.
uint32_t post_request(const std::filesystem::path& recording, Ask ask);

// Whether the watchers that are still heard from have all served it.
bool is_served(const std::filesystem::path& recording, uint32_t number);

// Posts a request, and waits a few seconds at most for all hosts to serve it.
uint32_t ask_hosts(const std::filesystem::path& recording, Ask ask,
                   const std::function<bool()>& gives_up = {});

// Only for a request that a later one has followed, or its number would be used again.
void remove_request(const std::filesystem::path& recording, uint32_t number, Ask ask);

void remove_requests(const std::filesystem::path& recording);

// A watcher's side.
class RequestReader {
 public:
  // Requests that are already there were meant for earlier processes, except that the command is over.
  RequestReader(std::filesystem::path recording, const std::filesystem::path& tapes);

  // Those that have been posted since the last call, oldest first.
  std::vector<Request> take_new();

  uint32_t last_taken() const { return last_taken_; }

 private:
  std::filesystem::path recording_;
  tape::KeptFiles kept_;
  uint32_t last_taken_ = 0;
};

}  // namespace ranktape::watch
