#include "tape/io/summary.h"

#include "tape/format/variables.h"
#include "tape/io/image.h"
#include "tape/terms/foreign_code.h"

namespace ranktape::tape {
namespace {

// These are part of the format, and may only grow at their end.
struct Brief {
  Fingerprints fingerprints;
  uint64_t seen_ns;
  uint64_t first_resident_bytes;
  uint64_t resident_bytes;
  uint64_t stopped_ns;
  uint64_t stacks_ns;
  uint64_t death_ns;
  uint64_t oom_kills;
  uint64_t stuck_in_handler_ns;
  int32_t pid;
  int32_t parent_pid;
  int32_t wait_status;
  uint32_t flags;  // a bit for each of flags_of()
  Timing timing;
  uint32_t unused;
};

struct BriefThread {
  uint64_t quiet_ns;
  uint64_t poll_idle_ns;
  uint64_t asleep_ns;
  double processor_share;
  int64_t system_call;
  std::array<uint64_t, 4> arguments;
  int32_t tid;
  int32_t mutex_owner;
  char state;
  std::array<uint8_t, 7> unused;
};

static_assert(sizeof(Brief) == 168 && sizeof(BriefThread) == 88 && sizeof(WorkerView) == 16);

template <typename View>
auto flags_of(View& view) {
  auto& fate = view.fate;
  return std::array{&view.all_threads, &view.stacks_current, &fate.dead,        &fate.replaced,
                    &fate.after_stop,  &fate.died_alone,     &fate.left_handler};
}

class Hasher {
 public:
  explicit Hasher(const Tape& tape) : tape_(tape) {}

  void add(uint64_t value) {
    fingerprints.place = mix(fingerprints.place, value);
    fingerprints.stacks = mix(fingerprints.stacks, value);
  }

  void add_stack(const RawStack& stack) {
    bool is_in_library = false;
    for (auto address = stack.addresses.rbegin(); address != stack.addresses.rend(); ++address) {
      const auto [hash, path] = code_at(*address);
      fingerprints.stacks = mix(fingerprints.stacks, hash);
      // A rank in a callback is not at the same place as one that waits in that call.
      if (!is_in_library || (!path.empty() && may_be_programs_code(path)))
        fingerprints.place = mix(fingerprints.place, hash);
      is_in_library = is_in_library || is_runtime_library(path);
    }
    for (const PythonFrame& frame : stack.python)
      add(hash_text(frame.file, static_cast<uint64_t>(frame.line)));
    add(stack.truncated ? 1 : 2);
  }

  // A hash of the address that is the same wherever its library is mapped, and that library's path.
  std::pair<uint64_t, std::string_view> code_at(uint64_t address) const {
    for (const Module& module : tape_.modules) {
      if (module.unloaded != 0 || address < module.low || address >= module.high) continue;
      const std::string_view path = tape_.text_at(module.path);
      return {mix(hash_text(path), address - module.bias), path};
    }
    return {address, ""};
  }

  Fingerprints fingerprints;

 private:
  const Tape& tape_;
};

Fingerprints fingerprints_of(const ProcessView& view, const Tape& tape) {
  Hasher hasher(tape);
  for (const Thread& thread : tape.threads)
    if (thread.of_runtime == 0)
      hasher.add(mix(hasher.code_at(address_of(thread.call.site)).first,
                     static_cast<uint64_t>(thread.call.call) << 1 | thread.inside));
  for (const RawStack& stack : view.stacks)
    if (view.stacks_current) hasher.add_stack(stack);
  hasher.add_stack(view.ending_stack);
  uint64_t& setup = hasher.fingerprints.setup;
  for (const Module& module : tape.modules)
    setup += hash_text({reinterpret_cast<const char*>(module.build_id.data()), module.build_id.size()},
                       hash_text(tape.text_at(module.path)));
  for (std::string_view rest = tape.text_at(tape.process.environment); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (must_agree(line.substr(0, line.find('=')))) setup += hash_text(line);
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return {hasher.fingerprints.place | 1, hasher.fingerprints.stacks | 1, setup | 1};
}

}  // namespace

std::string summary_image(const ProcessView& view, Tape tape) {
  const Fate& fate = view.fate;
  Brief brief{fingerprints_of(view, tape),
              view.seen_ns,
              view.first_resident_bytes,
              view.resident_bytes,
              view.stopped_ns,
              view.stacks_ns,
              fate.time_ns,
              fate.oom_kills,
              fate.stuck_in_handler_ns,
              view.pid,
              view.parent_pid,
              fate.wait_status,
              0,
              view.timing};
  const auto flags = flags_of(view);
  for (size_t i = 0; i < flags.size(); i++) brief.flags |= *flags[i] ? 1U << i : 0;

  // The threads that MPI and UCX started do not matter to a diagnosis, unless one of them failed.
  const auto is_idle = [&](const Thread& thread) {
    return thread.of_runtime != 0 && thread.tid != static_cast<uint64_t>(tape.ending.tid);
  };
  std::vector<BriefThread> threads;
  for (const ThreadView& one : view.threads) {
    if (std::any_of(tape.threads.begin(), tape.threads.end(), [&](const Thread& thread) {
          return thread.tid == static_cast<uint64_t>(one.tid) && is_idle(thread);
        }))
      continue;
    threads.push_back({one.quiet_ns,
                       one.poll_idle_ns,
                       one.asleep_ns,
                       one.processor_share,
                       one.system_call,
                       {},
                       one.tid,
                       one.mutex_owner,
                       one.state[0],
                       {}});
    std::copy_n(one.arguments.begin(), std::min(one.arguments.size(), threads.back().arguments.size()),
                threads.back().arguments.begin());
  }
  std::erase_if(tape.threads, is_idle);
  std::erase_if(tape.comms, [](const Comm& comm) { return comm.id == kSelfComm && comm.entered == 0; });
  std::vector<uint64_t> uuids;
  for (const Endpoint& endpoint : tape.endpoints)
    if (endpoint.uuid != 0) uuids.push_back(endpoint.uuid);

  Image image = tables_image(tape, true);
  if (tape.ending.time != 0) image.add(SectionKind::ending, std::array{tape.ending});
  image.add(SectionKind::brief, std::array{brief}).add(SectionKind::brief_threads, threads);
  return image.add(SectionKind::brief_workers, view.workers).add(SectionKind::endpoint_uuids, uuids).finish();
}

RecordedProcess read_summary(std::string_view image) {
  RecordedProcess process;
  ProcessView& view = process.view;
  Brief brief{};
  std::vector<BriefThread> threads;
  read_image(image, process.tape);
  for (const Section& section : read_directory(image)) {
    if (section.kind == SectionKind::brief) read_single(image, section, brief);
    if (section.kind == SectionKind::brief_threads) read_entries(image, section, threads);
    if (section.kind == SectionKind::brief_workers) read_entries(image, section, view.workers);
    if (section.kind == SectionKind::endpoint_uuids) read_entries(image, section, process.endpoint_uuids);
  }
  process.fingerprints = brief.fingerprints;
  view.pid = brief.pid;
  view.timing = brief.timing;
  view.parent_pid = brief.parent_pid;
  view.seen_ns = brief.seen_ns;
  view.first_resident_bytes = brief.first_resident_bytes;
  view.resident_bytes = brief.resident_bytes;
  view.stopped_ns = brief.stopped_ns;
  view.stacks_ns = brief.stacks_ns;
  view.fate = {.wait_status = brief.wait_status,
               .time_ns = brief.death_ns,
               .oom_kills = brief.oom_kills,
               .stuck_in_handler_ns = brief.stuck_in_handler_ns};
  const auto flags = flags_of(view);
  for (size_t i = 0; i < flags.size(); i++) *flags[i] = (brief.flags >> i & 1) != 0;
  for (const BriefThread& one : threads) {
    view.threads.push_back({one.tid,
                            "",
                            std::string(one.state != '\0' ? 1 : 0, one.state),
                            one.quiet_ns,
                            one.poll_idle_ns,
                            one.asleep_ns,
                            one.processor_share,
                            one.system_call,
                            {},
                            one.mutex_owner});
    if (one.system_call >= 0)
      view.threads.back().arguments.assign(one.arguments.begin(), one.arguments.end());
  }
  return process;
}

}  // namespace ranktape::tape
