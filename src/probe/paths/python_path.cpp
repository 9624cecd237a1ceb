#include "probe/paths/python_path.h"

#include <cstring>

#include "probe/core/next_function.h"
#include "probe/core/system.h"
#include "probe/core/threads.h"
#include "probe/tables/modules.h"
#include "tape/format/python.h"
#include "tape/terms/python.h"
#include "tape/terms/sites.h"

namespace ranktape::probe {

constinit PythonFrames python_frames{};

namespace {

constexpr size_t kDeepestPythonPath = 64;
constexpr size_t kMostPythonSteps = 1 << 17;
constexpr uint64_t kNoFile = 0;

struct PythonPathMemory {
  size_t steps_used;
  size_t text_used;
  tape::Text latest_text;
  std::array<uint64_t, kDeepestPythonPath> sites;
  std::array<char, 1024> name;
  std::array<PythonStep, kMostPythonSteps> steps;
};

constinit PythonPathMemory* python_memory = nullptr;
constinit AddressRange interpreter_code{};
constinit tape::PythonLayout python_layout{};
constinit uint64_t main_state = 0;
using IsInitialized = int (*)();
constinit IsInitialized is_python_initialized = nullptr;

bool read_own_memory(uint64_t address, std::span<std::byte> to) {
  if (address >= tape::kPage) std::memcpy(to.data(), reinterpret_cast<const void*>(address), to.size());
  return address >= tape::kPage;
}

auto own_python() { return tape::PythonMemory(python_layout, read_own_memory); }

// These need no GIL.
template <typename... Arguments>
uint64_t ask_python(const char* name, Arguments... arguments) {
  void* function = first_definition(name);
  return function != nullptr ? reinterpret_cast<uint64_t (*)(Arguments...)>(function)(arguments...) : 0;
}

// Python frees the main thread's state some time after it has ceased to be initialized.
bool is_followed() {
  return is_python_initialized != nullptr && thread_id() == recorder.pid && is_python_initialized() != 0;
}

// The thread may be in a subinterpreter, whose state would not last.
bool find_main_state() {
  if (main_state != 0) return true;
  const uint64_t state = ask_python("PyGILState_GetThisThreadState");
  if (state == 0 ||
      ask_python("PyThreadState_GetInterpreter", state) != ask_python("PyInterpreterState_Main"))
    return false;
  const tape::PythonLayout& layout = python_layout;
  const bool is_direct = !layout.has_frame_in_cframe();
  python_frames = {state + (is_direct ? layout.thread.frame : layout.thread.cframe),
                   is_direct ? PythonFrames::kDirect : layout.thread.frame, layout.frame.code,
                   layout.frame.instruction, layout.frame.previous};
  main_state = state;
  return true;
}

// Paths get a third of the tape's room for texts. Zero once that is used up.
tape::Text add_path_text(std::string_view text) {
  PythonPathMemory& memory = *python_memory;
  if (memory.text_used > recorder.tape.text.size() / 3) return 0;
  const tape::Text added = intern_text(text);
  if (added > memory.latest_text) memory.text_used += text.size() + 1;
  memory.latest_text = std::max(memory.latest_text, added);
  return added;
}

// Zero if there is no room.
uint64_t site_of(tape::PythonPosition position, bool& is_installed) {
  constexpr size_t kPrefix = 16;
  const std::span<char> room = python_memory->name;
  const std::string_view path = own_python().file_of(position.code, room);
  is_installed = tape::is_installed_python(path);
  const tape::Text file = add_path_text(path);
  if (file == 0 && !path.empty()) return 0;
  const auto prefix = static_cast<size_t>(snprintf(room.data(), kPrefix, "%u\t", file));
  const std::string_view name = own_python().name_of(position.code, room.subspan(prefix));
  const tape::Text function = add_path_text({room.data(), prefix + name.size()});
  return tape::python_site(function, static_cast<uint32_t>(own_python().line_of(position)));
}

}  // namespace

bool start_python_paths() {
  const auto evaluate = reinterpret_cast<uint64_t>(first_definition("PyEval_EvalCode"));
  if (evaluate == 0 || !is_python_program()) return true;
  with_module_at(evaluate, [](const dl_phdr_info& module) { interpreter_code = range_of(module); });
  const auto* version = static_cast<const uint64_t*>(first_definition("Py_Version"));
  const uint32_t minor =
      tape::python_minor(version != nullptr ? *version : 0, first_definition("PyAIter_Check") != nullptr);
  const std::optional<tape::PythonLayout> layout =
      own_python().layout_of(minor, reinterpret_cast<uint64_t>(first_definition("_PyRuntime")));
  if (!layout) return true;
  python_layout = *layout;
  main_state = 0;
  python_memory = reserve<PythonPathMemory>(1);
  is_python_initialized = reinterpret_cast<IsInitialized>(first_definition("Py_IsInitialized"));
  return python_memory != nullptr;
}

bool is_python_program() {
  Path program{};
  return readlink("/proc/self/exe", program.data(), program.size() - 1) > 0 &&
         tape::is_named_like_python(program.data());
}

uint64_t hash_of_python_path(PathDepth depth) {
  if (!is_followed() || main_state == 0) return 0;
  uint64_t hash = 0;
  size_t left = depth == PathDepth::whole ? kDeepestPythonPath : 1;
  for (uint64_t frame = python_frames.first(); frame != 0 && left-- != 0; frame = python_frames.after(frame))
    hash = hash * 31 + python_frames.instruction_of(frame);
  return hash;
}

size_t first_in_interpreter(std::span<const ReturnSlot> slots) {
  const auto found = std::ranges::find_if(
      slots, [](const ReturnSlot& slot) { return interpreter_code.contains(tape::address_of(slot.value)); });
  return static_cast<size_t>(found - slots.begin());
}

std::optional<PythonPath> learn_python_path(PathDepth depth) {
  if (!is_followed() || !find_main_state()) return PythonPath();
  PythonPathMemory& memory = *python_memory;
  if (memory.steps_used + kDeepestPythonPath >= kMostPythonSteps) return std::nullopt;
  PythonStep* steps = &memory.steps[memory.steps_used];
  size_t step_count = 0;
  size_t site_count = 0;
  // A message needs no frame beyond the program's innermost.
  bool is_installed = true;
  for (uint64_t frame = python_frames.first();
       frame != 0 && step_count < kDeepestPythonPath && (is_installed || depth == PathDepth::whole);
       frame = python_frames.after(frame)) {
    PythonStep& step = steps[step_count++];
    step = {python_frames.code_of(frame), python_frames.instruction_of(frame), &kNoFile, kNoFile};
    if (own_python().is_of_loop(frame)) continue;
    const tape::PythonPosition position = own_python().position_of(frame);
    if (!own_python().is_from_source(position.code)) continue;
    step.file_at = reinterpret_cast<const uint64_t*>(position.code + python_layout.code.file);
    step.file = *step.file_at;
    if ((memory.sites[site_count++] = site_of(position, is_installed)) == 0) return std::nullopt;
  }
  steps[step_count] = {};
  memory.steps_used += step_count + 1;
  return PythonPath{steps, std::span(memory.sites).first(site_count)};
}

}  // namespace ranktape::probe
