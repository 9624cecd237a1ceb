// System calls of MPI and UCX that fail, with the file, address or process that each was about.
#include <arpa/inet.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <utility>

#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "probe/core/events.h"
#include "probe/core/system.h"
#include "probe/tables/incidents.h"
#include "probe/tables/modules.h"

namespace ranktape::preload {
namespace {

using Arguments = std::array<Word, 6>;

// What the first argument is. With `address`, the second is that of a socket.
enum class About : uint8_t { nothing, path, descriptor, address, process };

struct Watched {
  const char* name;
  About about = About::nothing;
  size_t size_at = 0;  // the argument that holds a size, unless it is zero
};

constexpr auto kWatched = std::to_array<Watched>({
    {"open", About::path},
    {"open64", About::path},
    {"shm_open", About::path},
    {"mkstemp", About::path},
    {"mkdir", About::path},
    {"read", About::descriptor, 2},
    {"write", About::descriptor, 2},
    {"readv", About::descriptor},
    {"writev", About::descriptor},
    {"pread", About::descriptor, 2},
    {"pwrite", About::descriptor, 2},
    {"pread64", About::descriptor, 2},
    {"pwrite64", About::descriptor, 2},
    {"preadv", About::descriptor},
    {"pwritev", About::descriptor},
    {"fsync", About::descriptor},
    {"fcntl", About::descriptor},
    {"fcntl64", About::descriptor},
    {"socket"},
    {"socketpair"},
    {"bind", About::address},
    {"connect", About::address},
    {"listen", About::descriptor},
    {"accept"},
    {"accept4"},
    {"send", About::descriptor, 2},
    {"recv", About::descriptor, 2},
    {"sendmsg", About::descriptor},
    {"pipe"},
    {"eventfd"},
    {"epoll_create"},
    {"epoll_create1"},
    {"shmget", About::nothing, 1},
    {"mlock", About::nothing, 1},
    {"process_vm_readv", About::process},
    {"process_vm_writev", About::process},
});

// Where each socket was last told to connect to, by its descriptor. The kernel forgets that when it fails.
struct Destination {
  int descriptor;
  sockaddr_in6 address;
};
constinit std::array<Destination, 1024> destinations{};

Destination& destination_of(Word descriptor) {
  return destinations[static_cast<uint32_t>(descriptor) % destinations.size()];
}

struct Subject {
  std::array<char, 256> text{};
  uint64_t port = 0;
  uint64_t process = 0;
};

Subject subject_at(const sockaddr* address) {
  Subject subject;
  const auto* version_4 = reinterpret_cast<const sockaddr_in*>(address);
  const auto* version_6 = reinterpret_cast<const sockaddr_in6*>(address);
  if (address->sa_family == AF_UNIX)
    probe::format_into(subject.text, "%.108s", reinterpret_cast<const sockaddr_un*>(address)->sun_path);
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return subject;
  const bool is_4 = address->sa_family == AF_INET;
  inet_ntop(address->sa_family, is_4 ? static_cast<const void*>(&version_4->sin_addr) : &version_6->sin6_addr,
            subject.text.data(), subject.text.size());
  subject.port = ntohs(is_4 ? version_4->sin_port : version_6->sin6_port);
  return subject;
}

Subject subject_of_descriptor(Word descriptor) {
  Subject subject;
  std::array<char, 32> link;
  probe::format_into(link, "/proc/self/fd/%d", static_cast<int>(descriptor));
  if (readlink(link.data(), subject.text.data(), subject.text.size() - 1) > 0 && subject.text[0] == '/')
    return subject;
  Destination known = destination_of(descriptor);
  socklen_t size = sizeof known.address;
  auto* address = reinterpret_cast<sockaddr*>(&known.address);
  const bool is_known = getpeername(static_cast<int>(descriptor), address, &size) == 0
                            ? address->sa_family != AF_UNIX
                            : errno == ENOTCONN && known.descriptor == static_cast<int>(descriptor);
  return is_known ? subject_at(address) : Subject{};
}

Subject subject_of(About about, const Arguments& arguments, int error) {
  Subject subject;
  if (about == About::descriptor) return subject_of_descriptor(arguments[0]);
  if (about == About::process) subject.process = static_cast<uint32_t>(arguments[0]);
  if (error == EFAULT) return subject;
  if (about == About::address) return subject_at(reinterpret_cast<const sockaddr*>(arguments[1]));
  if (about == About::path) probe::copy_text(subject.text, reinterpret_cast<const char*>(arguments[0]));
  return subject;
}

// These say "not now" or "already done".
constexpr bool is_no_failure(int error) {
  return error == EAGAIN || error == EINTR || error == EINPROGRESS || error == EALREADY || error == EISCONN ||
         error == EEXIST;
}

// The libraries look for devices and for files of settings that few hosts have.
bool is_probe(std::string_view path, int error) {
  const bool is_of_system = path.starts_with("/sys/") || path.starts_with("/etc/") ||
                            path.starts_with("/proc/sys/") ||
                            (path.starts_with("/dev/") && !path.starts_with("/dev/shm/"));
  return path.starts_with("/sys/") || (is_of_system && error == ENOENT);
}

[[gnu::noinline, gnu::cold]] void note_failure(const Watched& watched, const Arguments& arguments, int error,
                                               uint64_t caller) {
  // So that a library which keeps failing leaves room for other incidents, and for other texts.
  constexpr int kMostKept = 64;
  static constinit int kept = 0;
  const probe::KeepErrno keep_errno;
  const uint64_t bytes = watched.size_at != 0 ? arguments[watched.size_at] : 0;
  if (!probe::is_recorded_process()) return;
  // Only UCT sizes its segments by writing to them. Any other write that finds no room is to a file.
  const bool is_of_file = watched.about == About::descriptor &&
                          probe::module_path_at(caller).find("/libuct.") == std::string_view::npos;
  errno = error;
  if ((!is_of_file && note_exhaustion(watched.name, bytes, caller)) || is_no_failure(error) ||
      tape::load(kept) >= kMostKept)
    return;
  const Subject subject = subject_of(watched.about, arguments, error);
  if (is_probe(subject.text.data(), error)) return;
  std::array<char, sizeof subject.text + 32> text;
  probe::format_into(text, "%s %s", watched.name, subject.text.data());
  // Each host that cannot be reached is news, but not each file that is missing.
  const uint64_t variety =
      hash_text(subject.port != 0 ? subject.text.data() : "", static_cast<uint64_t>(error));
  const tape::Incident* first =
      probe::note_incident({.caller = caller,
                            .values = {static_cast<uint64_t>(error), bytes, subject.port, subject.process},
                            .kind = tape::IncidentKind::failed_system_call,
                            .layer = tape::Layer::os},
                           trimmed(text.data()), variety);
  if (first == nullptr) return;
  __atomic_add_fetch(&kept, 1, __ATOMIC_RELAXED);
  probe::emit_rare({.type = tape::EventType::call_failure,
                    .layer = tape::Layer::os,
                    .values = {first->text, static_cast<uint64_t>(error)}});
}

void remember_destination(Word descriptor, Word address, Word size) {
  Destination& entry = destination_of(descriptor);
  entry = {static_cast<int>(descriptor)};
  std::memcpy(&entry.address, reinterpret_cast<const void*>(address),
              std::min<size_t>(static_cast<socklen_t>(size), sizeof entry.address));
  if (entry.address.sin6_family == AF_UNIX) entry = {-1};
}

template <size_t Index>
Word watched_call(Word a, Word b, Word c, Word d, Word e, Word f) {
  // It was looked up when this hook was put in place. A signal handler may be the first caller.
  void* real = system_call_hooks()[Index].real.get();
  constexpr std::string_view name = kWatched[Index].name;
  // On POWER a variadic function writes to room on the stack that only its callers make.
  using Real = std::conditional_t<name.starts_with("open") || name.starts_with("fcntl"),
                                  Word (*)(Word, Word, ...), decltype(&watched_call<Index>)>;
  const Word result = reinterpret_cast<Real>(real)(a, b, c, d, e, f);
  const bool has_failed = static_cast<int>(result) == -1;
  if (name == "write" && static_cast<int>(a) == STDERR_FILENO && !has_failed)
    note_library_message({reinterpret_cast<const char*>(b), result}, RANKTAPE_CALLER);
  if (name == "connect" && (!has_failed || errno == EINPROGRESS)) remember_destination(a, b, c);
  if (name == "mkdir" && has_failed && errno == ENOENT) return result;  // the caller then makes the parents
  // UCX tries huge pages first.
  if (has_failed && errno != EAGAIN && !(name == "shmget" && (c & SHM_HUGETLB) != 0))
    note_failure(kWatched[Index], {a, b, c, d, e, f}, errno, RANKTAPE_CALLER);
  return result;
}

// This is how a library learns that a connect has failed, if it did not wait for it.
int socket_option_hook(int descriptor, int level, int option, void* value, socklen_t* size) {
  const int result = RANKTAPE_REAL(getsockopt)(descriptor, level, option, value, size);
  if (result == 0 && level == SOL_SOCKET && option == SO_ERROR && *size == sizeof(int) &&
      *static_cast<int*>(value) != 0)
    note_failure({"connect", About::descriptor}, {static_cast<Word>(descriptor)}, *static_cast<int*>(value),
                 RANKTAPE_CALLER);
  return result;
}

template <size_t... Index>
constexpr auto hooks_of(std::index_sequence<Index...> /*all*/) {
  return std::array{RANKTAPE_IMPORT_HOOK(kWatched[Index].name, watched_call<Index>)...,
                    RANKTAPE_IMPORT_HOOK("getsockopt", socket_option_hook)};
}

constinit auto system_call_hook_table = hooks_of(std::make_index_sequence<kWatched.size()>());

}  // namespace

void note_system_failure(const char* function, uint64_t bytes, uint64_t caller) {
  note_failure({function, About::nothing, 1}, {0, bytes}, errno, caller);
}

std::span<ImportHook> system_call_hooks() { return system_call_hook_table; }

}  // namespace ranktape::preload
