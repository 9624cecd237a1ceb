// The messages of programs that call UCP themselves: what was sent to a worker, and what that worker awaits.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct SentMessage {
  const job::Rank* sender = nullptr;  // both are null where there is none
  const job::UcpSend* send = nullptr;

  explicit operator bool() const { return send != nullptr; }
};

// One of the program's workers, with all that concerns it.
struct Mailbox {
  const job::Rank* rank = nullptr;
  const job::EventSource* worker = nullptr;
  std::vector<const job::UcpRequest*> requests;  // oldest first
  std::vector<SentMessage> sent;                 // to it, the latest first
  Ranks partners;  // that are connected to it in either direction, but not its own
  Ranks owing;     // that have yet to complete a send which it would take
  bool has_endpoints = false;

  // A message that was sent after the worker last found anything.
  SentMessage undelivered() const;
};

// What a thread waits for at a worker, where no send matches it.
struct AwaitedMessage {
  // Why a message that was sent is not the awaited one.
  enum class Mismatch : uint8_t { none, tag, no_handler, late_handler };

  const job::EventSource* worker = nullptr;
  const job::UcpRequest* request = nullptr;  // null if the worker has no receive, probe or handler
  Mismatch mismatch = Mismatch::none;
  SentMessage stray;    // of a wrong tag, it may have been forgotten
  SentMessage earlier;  // that matches, and that an earlier receive took
  Ranks sources;
};

class UcpMessages {
 public:
  explicit UcpMessages(const JoinedWorld& world) : world_(world) {}

  // In a large job, it lacks what only the other ranks know.
  Mailbox mailbox_of(const job::Rank& rank, const job::EventSource& worker) const;

 private:
  // All that is addressed to one worker.
  struct Inbound {
    std::vector<SentMessage> sent;
    std::vector<std::pair<int32_t, const job::UcpRequest*>> open_sends;  // and their ranks
    Ranks connected;
  };
  struct Index {
    std::map<job::PeerId, Inbound> by_id;  // zero is for endpoints that were made through a listener
    size_t listened_workers = 0;           // that have such endpoints
  };
  const Index& index() const;

  const JoinedWorld& world_;
  mutable std::optional<Index> index_;
};

AwaitedMessage awaited_at(const Mailbox& mailbox, int32_t tid);

}  // namespace ranktape::diagnose
