// The jobs of `ranktape demo`: two ranks on the in-tree transport, each job with one real mistake.
#include <fmt/format.h>
#include <sys/resource.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/commands/local_ranks.h"
#include "transports/transport.h"

// Outside any namespace, so that the stacks read like a user's.
namespace {

using namespace ranktape;

constexpr size_t kRegionBytes = 64 << 10;

// Rank 1 has a region, and rank 0 has its key.
struct Link {
  Link(int own_rank, int own_socket) : rank(own_rank), socket(own_socket), key(exchange(region->key())) {
    endpoint->limit_ns = transports::kForever;
    endpoint->connect(exchange(endpoint->address()));
    meet();
  }

  // Past the transport, as a launcher would.
  template <typename Value>
  Value exchange(const Value& ours) const {
    Value theirs{};
    if (write(socket, &ours, sizeof ours) < 0 || read(socket, &theirs, sizeof theirs) <= 0)
      throw UserError("the other rank is gone");
    return theirs;
  }
  void meet() const { exchange(true); }

  int rank;
  int socket;
  std::unique_ptr<transports::Transport> transport = transports::open_shm();
  std::unique_ptr<transports::Region> region = transport->register_region(kRegionBytes);
  std::unique_ptr<transports::Endpoint> endpoint = transport->open_endpoint();
  transports::Key key;
};

[[gnu::noinline]] void wait_for_input() {
  for (;;) pause();
}

// Rank 1 gives its memory back while rank 0 still writes to it.
[[gnu::noinline]] void vanished_segment(Link& link) {
  if (link.rank == 0) link.endpoint->put(*link.region, link.region->memory(), link.key, 0);
  link.meet();
  if (link.rank == 1 && ftruncate(link.region->descriptor(), 0) != 0)
    throw UserError("cannot truncate the segment");
  link.meet();
  if (link.rank == 0) link.endpoint->put(*link.region, link.region->memory(), link.key, 0);
  link.meet();
}

// Rank 1 deregisters its region, and rank 0 still has the key.
[[gnu::noinline]] void stale_mkey(Link& link) {
  if (link.rank == 1) link.region->deregister();
  link.meet();
  if (link.rank == 0) link.endpoint->put(*link.region, link.region->memory(), link.key, 0);
  link.meet();
}

// Rank 0 flushes a message that rank 1 never gets round to.
[[gnu::noinline]] void stalled_flush(Link& link) {
  if (link.rank == 1) wait_for_input();
  link.endpoint->send(link.region->memory().first(64));
  link.endpoint->flush();
  link.meet();
}

}  // namespace

int ranktape::cli::demo_ranks(const std::string& name) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  return run_local_ranks([&](int rank, int socket) {
    Link link(rank, socket);
    try {
      (name == "vanished-segment" ? vanished_segment
       : name == "stale-mkey"     ? stale_mkey
                                  : stalled_flush)(link);
    } catch (const transports::Error& error) {
      fmt::print(stderr, "rank {}: {}\n", rank, error.what());
      std::exit(1);
    }
    return 0;
  });
}
