#include "stacks/python.h"

#include <fmt/format.h>

#include <cstring>

#include "stacks/binaries.h"
#include "tape/terms/python.h"

namespace ranktape::stacks {
namespace {

// What tells an interpreter, and its version. A program that embeds one may have copies of its variables, and
// then those are the ones in use.
struct InterpreterSymbols {
  const tape::Binary* binary = nullptr;
  std::map<std::string, Export, std::less<>> found;

  uint64_t address(std::string_view name) const {
    const auto entry = found.find(name);
    return entry != found.end() ? entry->second.address : 0;
  }

  uint32_t minor() const {
    const auto version = found.find("Py_Version");
    return tape::python_minor(version != found.end() ? version->second.first_word : 0,
                              address("PyAIter_Check") != 0);
  }
};

InterpreterSymbols find_interpreter(std::span<const tape::Binary> binaries, const Surroundings& around) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"PyEval_EvalCode", "PyAIter_Check", "PyCode_Type", "Py_Version", "_PyRuntime"});
  InterpreterSymbols symbols;
  for (const tape::Binary& binary : binaries) {
    if (&binary != binaries.data() && !tape::is_named_like_python(binary.path)) continue;
    symbols.found.merge(exports_of(around.open(binary), binary, kNames));
    if (symbols.address(kNames[0]) == 0) continue;
    symbols.binary = &binary;
    break;
  }
  return symbols;
}

std::string version_trouble(uint32_t minor) {
  const std::string version = minor == 0                     ? "a Python before 3.10"
                              : minor == UINT32_MAX          ? "a Python after 3"
                              : minor <= tape::kNewestPython ? fmt::format("this build of Python 3.{}", minor)
                                                             : fmt::format("Python 3.{}", minor);
  return fmt::format(
      "the frames of {} are not understood, so stacks show the interpreter's own. ranktape reads 3.{} to "
      "3.{}, "
      "unless they are free-threaded",
      version, tape::kOldestPython, tape::kNewestPython);
}

}  // namespace

// Reads each page once. That saves system calls, and gives a thread that runs little time to change.
class PythonReader::Pages {
 public:
  explicit Pages(const Surroundings& around) : around_(around) {}

  bool operator()(uint64_t address, std::span<std::byte> to) {
    constexpr size_t kMostPages = 4096;
    const uint64_t within = address % tape::kPage;
    if (within + to.size() > tape::kPage) return around_.copy(address, to);
    if (pages_.size() == kMostPages) return false;
    const auto [entry, is_new] = pages_.try_emplace(address - within, tape::kPage);
    if (is_new && !around_.copy(entry->first, entry->second)) entry->second.clear();
    if (!entry->second.empty()) std::memcpy(to.data(), &entry->second[within], to.size());
    return !entry->second.empty();
  }

 private:
  const Surroundings& around_;
  std::map<uint64_t, std::vector<std::byte>> pages_;
};

PythonReader::PythonReader(std::span<const tape::Binary> binaries, Surroundings surroundings)
    : around_(std::move(surroundings)) {
  const InterpreterSymbols symbols = find_interpreter(binaries, around_);
  if (symbols.binary == nullptr) return;
  interpreter_ = *symbols.binary;
  runtime_ = symbols.address("_PyRuntime");
  code_type_ = symbols.address("PyCode_Type");
  if (std::array<std::byte, 1> probe{}; runtime_ != 0 && !around_.copy(runtime_, probe)) {
    if (around_.live_pid == 0 || errno == EPERM || errno == ENOSYS)
      trouble_ = fmt::format("Python's frames are missing from the stacks, because {}",
                             around_.live_pid != 0 ? "the system does not let a rank's memory be read"
                                                   : "the core lacks the interpreter's memory");
    return;
  }
  Pages pages(around_);
  layout_ = Memory(tape::PythonLayout(), pages).layout_of(symbols.minor(), runtime_);
  if (!layout_) trouble_ = version_trouble(symbols.minor());
}

// A pthread_t points to a structure of libc that holds the kernel's id. That of the main thread shows where.
std::optional<uint64_t> PythonReader::tid_offset(const Memory& memory,
                                                 std::span<const uint64_t> handles) const {
  constexpr uint64_t kSearchedBytes = 1024;
  for (auto handle = handles.rbegin(); handle != handles.rend(); ++handle)
    for (uint64_t offset = 0; offset < kSearchedBytes; offset += sizeof(int32_t))
      if (memory.at<int32_t>(*handle + offset) == around_.pid()) return offset;
  return std::nullopt;
}

// A thread has a state in each interpreter that it has entered.
std::vector<uint64_t> PythonReader::states_of(const Memory& memory, int32_t tid) const {
  std::vector<uint64_t> states;
  std::vector<uint64_t> ids;
  memory.for_each_thread(runtime_, [&](uint64_t state) {
    states.push_back(state);
    ids.push_back(memory.id_of(state));
  });
  const std::optional<uint64_t> offset = memory.are_ids_handles() ? tid_offset(memory, ids) : std::nullopt;
  std::vector<uint64_t> own;
  for (size_t i = 0; i < states.size(); i++)
    if ((offset ? memory.at<int32_t>(ids[i] + *offset) : static_cast<int32_t>(ids[i])) == tid)
      own.push_back(states[i]);
  return own;
}

// Nothing if the thread was caught while it changed its frames.
std::optional<std::vector<PythonReader::Step>> PythonReader::walk(int32_t tid) const {
  std::vector<Step> steps;
  if (!layout_) return steps;
  Pages pages(around_);
  const Memory memory(*layout_, pages);
  bool is_torn = false;
  const auto visit = [&](tape::PythonPosition position) {
    is_torn = memory.type_of(position.code) != code_type_;
    if (!is_torn && memory.is_from_source(position.code)) steps.push_back({position});
    return !is_torn && steps.size() <= kMostFrames;
  };
  const auto leave = [&](uint64_t address) {
    for (auto step = steps.rbegin(); step != steps.rend() && step->on_c_stack == 0; ++step)
      step->on_c_stack = address;
  };
  for (const uint64_t state : states_of(memory, tid))
    if (!is_torn) memory.for_each_frame(state, visit, leave);
  return is_torn ? std::nullopt : std::optional(std::move(steps));
}

// A thread that runs may call and return between two reads, which could join frames that never were on its
// stack together. So only the outer frames on which two walks agree are kept, and one more that runs the same
// code in both.
std::vector<PythonReader::Step> PythonReader::walk_running(int32_t tid) const {
  constexpr int kMostWalks = 8;
  std::vector<Step> best;
  std::optional<std::vector<Step>> earlier;
  for (int walks = 0; walks < kMostWalks; walks++) {
    std::optional<std::vector<Step>> later = walk(tid);
    if (!later) continue;
    if (earlier) {
      auto [own, other] = std::mismatch(later->rbegin(), later->rend(), earlier->rbegin(), earlier->rend());
      if (own != later->rend() && other != earlier->rend() && own->position.code == other->position.code)
        ++own;
      if (own == later->rend()) return std::move(*later);
      if (own - later->rbegin() > std::ssize(best)) best.assign(own.base(), later->end());
    }
    earlier = std::move(later);
  }
  return best;
}

void PythonReader::note_stopped(int32_t tid) {
  if (std::optional<std::vector<Step>> steps = walk(tid)) noted_[tid] = std::move(*steps);
}

void PythonReader::add_frames(tape::RawStack& stack, std::span<const uint64_t> stack_pointers) {
  constexpr size_t kLongestText = 1024;
  if (!layout_) return;
  stack.interpreter = interpreter_.low;
  auto noted = noted_.extract(stack.tid);
  std::vector<Step> steps = noted ? std::move(noted.mapped()) : walk_running(stack.tid);
  stack.truncated = stack.truncated || steps.size() > kMostFrames;
  steps.resize(std::min(steps.size(), kMostFrames));

  // A native frame lies between its own stack pointer and its caller's. Where that does not settle it, as
  // when the stack is cut short, a Python frame stays with the one that it has called.
  const auto is_of_interpreter = [&](size_t index) {
    return stack.addresses[index] >= interpreter_.low && stack.addresses[index] < interpreter_.high;
  };
  const size_t count = std::min(stack.addresses.size(), stack_pointers.size());
  size_t native = 0;
  while (native < count && !is_of_interpreter(native)) native++;
  Pages pages(around_);
  const Memory memory(*layout_, pages);
  std::map<tape::PythonPosition, tape::PythonFrame> known;
  for (const Step& step : steps) {
    for (size_t i = native; i + 1 < count; i++) {
      if (step.on_c_stack < stack_pointers[i] || step.on_c_stack >= stack_pointers[i + 1]) continue;
      if (is_of_interpreter(i)) native = i;
      break;
    }
    const auto [entry, is_new] = known.try_emplace(step.position);
    if (std::array<char, kLongestText> room{}; is_new) {
      entry->second.function = memory.name_of(step.position.code, room);
      entry->second.file = memory.file_of(step.position.code, room);
      entry->second.line = memory.line_of(step.position);
    }
    stack.python.emplace_back(entry->second).native = static_cast<uint32_t>(native);
  }
}

}  // namespace ranktape::stacks
