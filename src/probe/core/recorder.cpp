#include "probe/core/recorder.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "probe/core/events.h"
#include "probe/core/old_libc.h"
#include "probe/core/system.h"
#include "probe/crash/ending.h"
#include "probe/crash/signals.h"
#include "probe/paths/call_paths.h"
#include "probe/startup/identity.h"
#include "probe/startup/tape_file.h"
#include "probe/startup/watcher_start.h"
#include "probe/tables/channels.h"
#include "probe/tables/collective_counts.h"
#include "probe/tables/comms.h"
#include "probe/tables/descriptors.h"
#include "probe/tables/incidents.h"
#include "probe/tables/modules.h"
#include "probe/tables/object_counts.h"
#include "probe/tables/requests.h"
#include "probe/tables/transport.h"
#include "probe/tables/typed_channels.h"
#include "tape/format/path_pattern.h"

namespace ranktape::probe {

constinit Recorder recorder{};

namespace {

constinit uint64_t text_used = 0;
constinit std::array<tape::Text, 1024> interned{};
constinit pthread_mutex_t start_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
constinit bool starting = false;
constinit bool hooks_registered = false;
constinit bool had_called_at_fork = false;

// The first process of a host to fail leaves the reason in the recording, where `run` and `report` find it.
// Without `run` it also says so itself.
void tell_trouble(const Path& recording, const Trouble& trouble) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  Path path;
  format_into(path, "%s/%s%s", recording.data(), host.data(), tape::kTroubleSuffix);
  const bool has_recording = recording[0] != '\0';
  const int file = has_recording ? open(path.data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
  if (has_recording && file < 0 && errno == EEXIST) return;
  if (file >= 0) {
    if (file_size_limit() >= trouble.size()) write_text(file, trouble.data());
    close(file);
  }
  if (getenv(tape::kJobVariable) != nullptr) return;
  Path line;
  format_into(line, "ranktape: not recording on %s: %s\n", host.data(), trouble.data());
  write_text(STDERR_FILENO, line.data());
}

bool find_recording(Path& recording, Trouble& trouble) {
  const char* given = tape::given_variable(tape::kDirVariable);
  const bool has_pattern = given == nullptr;
  Path expanded;
  if (has_pattern) {
    if (!tape::expand_pattern(trimmed(getenv(tape::kPatternVariable)), tape::own_step(), expanded))
      return fail(trouble, "%s is not a path with the symbols %s. Correct it", tape::kPatternVariable,
                  tape::kPatternSymbols);
    given = expanded.data();
  }
  Path here{};
  if (given[0] != '/' && getcwd(here.data(), here.size()) == nullptr) here[0] = '\0';
  format_into(recording, "%s%s%s", here.data(), given[0] == '/' ? "" : "/", given);
  // Under `run` a rank never touches the shared file system, which may stall.
  if (getenv(tape::kJobVariable) != nullptr) return true;
  for (char* slash = recording.data(); (slash = strchr(slash + 1, '/')) != nullptr; *slash = '/') {
    *slash = '\0';
    mkdir(recording.data(), 0777);
  }
  if ((mkdir(recording.data(), 0700) != 0 && errno != EEXIST) || access(recording.data(), W_OK | X_OK) != 0)
    return fail(trouble, "cannot write to %s: %m. Set %s to a directory of your own", recording.data(),
                tape::kDirVariable);
  // A pattern's paths can be foreseen, and often lie where all users may write.
  if (struct stat status{};
      has_pattern && (lstat(recording.data(), &status) != 0 || status.st_uid != geteuid())) {
    fail(trouble, "%s belongs to another user. Set %s to a directory of your own", recording.data(),
         tape::kDirVariable);
    recording[0] = '\0';
    return false;
  }
  return true;
}

// The child cannot read this from the tape, where its parent may have made a first call since the fork.
void before_fork() { had_called_at_fork = is_on() && recorder.tape.process->has_called != 0; }

// A forked child must not write to the tape, but may hold pointers into it, so it gets private memory there.
// A child of a process that has not used MPI yet may become the rank itself.
void leave_tape_in_child() {
  if (!is_on()) return;
  const KeepErrno keep_errno;
  recorder.state = had_called_at_fork ? State::off : State::idle;
  release_signals();
  unprotect_thread();
  close_tape_descriptor();
  map_anonymous(recorder.mapping.size(), recorder.mapping.data());
  this_thread.entry = nullptr;
  this_thread.cell = this_thread.cells_end = nullptr;
  this_thread.tid = 0;
}

bool start_once(tape::Standing standing) {
  if (!tape::is_recording_wanted() || !has_glibc()) return false;
  Path recording{};
  Path tapes;
  Trouble trouble{};
  recorder.pid = getpid();
  text_used = 1;
  interned = {};
  const auto fill_tape = [&] {
    if (!(start_descriptors() && start_blocks(disarm_descriptors) && start_channels() && start_requests() &&
          start_comms() && start_transport() && start_incidents() && start_modules() &&
          start_collective_counts() && start_call_paths() && start_typed_channels() && start_object_counts()))
      return fail(trouble, "no memory for the recorder's tables: %m");
    write_identity();
    recorder.tape.process->standing = standing;
    scan_modules();
    emit_rare({.type = tape::EventType::process_start,
               .layer = tape::Layer::os,
               .values = {recorder.tape.process->command}});
    return true;
  };
  if (!(find_recording(recording, trouble) && create_tape(recording, tapes, trouble) && fill_tape() &&
        publish_tape(trouble) && start_watcher(recording, tapes, trouble))) {
    discard_tape(tapes);
    tell_trouble(recording, trouble);
    return false;
  }
  if (!hooks_registered) {
    hooks_registered = true;
    pthread_atfork(before_fork, nullptr, leave_tape_in_child);
    watch_exit();
  }
  protect_thread();
  claim_signals();
  return true;
}

}  // namespace

bool start(tape::Standing standing) {
  if (tape::load(recorder.state) != State::idle) return is_on();
  const KeepErrno keep_errno;
  const Locked locked(start_mutex);
  if (recorder.state == State::idle && !starting) {
    starting = true;
    tape::store(recorder.state, start_once(standing) ? State::on : State::off);
    starting = false;
  }
  return is_on();
}

bool is_strict() {
  static constinit int8_t answer = -1;
  if (tape::load(answer) < 0)
    tape::store(answer, tape::is_recording_wanted() && is_switched_on(getenv(tape::kStrictVariable)));
  return answer != 0;
}

tape::Text add_text(std::string_view text) {
  const uint64_t offset = __atomic_fetch_add(&text_used, text.size() + 1, __ATOMIC_RELAXED);
  if (offset + text.size() >= recorder.tape.text.size()) return 0;
  text.copy(&recorder.tape.text[offset], text.size());
  return static_cast<tape::Text>(offset);
}

tape::Text intern_text(std::string_view text) {
  constexpr size_t kTries = 8;
  const uint64_t hash = hash_text(text);
  for (size_t i = 0; i < kTries && !text.empty(); i++) {
    tape::Text& slot = interned[(hash + i) % interned.size()];
    if (tape::load(slot) == 0) tape::store(slot, add_text(text));
    if (const tape::Text known = tape::load(slot); known == 0 || &recorder.tape.text[known] == text)
      return known;
  }
  return add_text(text);
}

void* reserve_bytes(size_t bytes) {
  const KeepErrno keep_errno;
  return map_anonymous(bytes);
}

}  // namespace ranktape::probe
