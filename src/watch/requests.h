// What the monitor asks of the watchers: numbered files in a directory of the recording, which they poll.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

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

// Gives the request's number, or zero if the recording cannot be written to.
uint32_t post_request(const std::filesystem::path& recording, Ask ask);

// Ascending.
std::vector<Request> read_requests(const std::filesystem::path& recording);

bool is_served(const std::filesystem::path& recording, uint32_t number);

// Posts a request, and waits a few seconds at most for all hosts to serve it.
uint32_t ask_hosts(const std::filesystem::path& recording, Ask ask,
                   const std::function<bool()>& gives_up = {});
void remove_request(const std::filesystem::path& recording, uint32_t number, Ask ask);

void remove_requests(const std::filesystem::path& recording);

}  // namespace ranktape::watch
