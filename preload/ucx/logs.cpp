// UCX's version, its failing statuses, and its own warnings, errors and assertions.
#include <cstdarg>
#include <cstdio>

#include "preload/hook/imports.h"
#include "preload/ucx/ucx.h"
#include "probe/tables/incidents.h"
#include "probe/tables/modules.h"
#include "tape/format/variables.h"

namespace ranktape::preload {
namespace {

using probe::recorder;
using Line = std::array<char, 1024>;

constexpr int kFatal = 0;
constexpr int kWarning = 2;
constexpr int kGoOn = 1;  // to the next handler, so that UCX still prints the line
constexpr size_t kLongestKept = 400;
constexpr uint32_t kMostDistinctLines = 48;

constinit std::array<probe::AddressRange, 2> ucx_code{};
constinit probe::RealSymbol real_fatal_error("ucs_log_fatal_error");

// Signal-safe.
void note_line(int level, std::string_view text, uint64_t origin) {
  // A line with a counter in it would fill the table, so later ones are told apart only by their origin.
  static constinit uint32_t lines = 0;
  text = trimmed(text).substr(0, kLongestKept);
  if (text.empty()) return;
  const tape::Incident* first = probe::note_incident(
      {.values = {static_cast<uint64_t>(level)}, .kind = tape::IncidentKind::log, .layer = tape::Layer::ucp},
      text, tape::load(lines) < kMostDistinctLines ? hash_text(text) : origin);
  if (first == nullptr) return;
  __atomic_add_fetch(&lines, 1, __ATOMIC_RELAXED);
  emit_rare(tape::EventType::log_line, {first->text});
}

int on_log(const char* file, unsigned number, const char* /*function*/, int level, const void* /*component*/,
           const char* format, va_list values) {
  if (level > kWarning || !probe::is_on()) return kGoOn;
  const probe::KeepErrno keep_errno;
  const int error = errno;
  Line line{};
  va_list copy;
  va_copy(copy, values);
  if (vsnprintf(line.data(), line.size(), format, copy) > 0)
    note_line(level, line.data(), mix(word(file), number));
  va_end(copy);
  // UCX calls these through a table of its own, where no hook sees them fail.
  for (const char* function : {"process_vm_readv", "process_vm_writev"}) {
    errno = error;
    if (error != 0 && std::string_view(line.data()).starts_with(function))
      note_system_failure(function, 0, word(file));
  }
  return kGoOn;
}

}  // namespace

void note_ucx_failure(std::string_view function, tape::Layer layer, uint64_t caller, ucs_status_t status,
                      uint64_t peer_uuid, uint64_t bytes) {
  if (status == UCS_ERR_NO_RESOURCE || status == UCS_ERR_BUSY) return;  // both only mean "try again"
  const tape::Incident* first = probe::note_incident({.caller = caller,
                                                      .values = {value(status), peer_uuid, bytes},
                                                      .kind = tape::IncidentKind::ucx_failure,
                                                      .layer = layer},
                                                     function, value(status));
  if (first != nullptr) emit_rare(tape::EventType::call_failure, {first->text, value(status)}, layer);
}

bool is_known_ucx() {
  return tape::is_known_ucx(recorder.tape.process->ucx_major, recorder.tape.process->ucx_minor);
}

bool is_ucx_code(uint64_t address) { return ucx_code[0].contains(address) || ucx_code[1].contains(address); }

void meet_ucx() {
  // If libucs is unloaded, our log handler goes with it. This address is then dropped too, so the handler is
  // installed again.
  static constinit probe::RealSymbol push_handler("ucs_log_push_handler");
  const probe::KeepErrno keep_errno;
  hook_imports();
  real_fatal_error.get();  // a signal handler may be its first caller
  ucx_code = {probe::module_range_at(word(RANKTAPE_SYMBOL("ucp_get_version"))),
              probe::module_range_at(word(RANKTAPE_SYMBOL("uct_md_close")))};
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  FORWARD(ucp_get_version, &major, &minor, &release);
  tape::Process& process = *recorder.tape.process;
  if (major != 0) {
    process.ucx_major = static_cast<uint16_t>(major);
    process.ucx_minor = static_cast<uint8_t>(minor);
    process.ucx_release = static_cast<uint8_t>(release);
  }
  // UCT alone does not tell its version, and libucp may yet be loaded.
  process.lost[static_cast<size_t>(tape::Loss::ucx_internals)] = is_known_ucx() ? 0 : 1;
  if (!is_known_ucx() || push_handler.is_resolved()) return;
  call_real(reinterpret_cast<void (*)(decltype(&on_log))>(push_handler.get()), on_log);
}

// Assertions bypass the log's handlers. UCX's signal handler also prints through this function, and formats
// text itself, so formatting here adds no risk.
RANKTAPE_EXPORT void ucs_log_fatal_error(const char* format, ...) {
  Line line{};
  va_list values;
  va_start(values, format);
  const bool is_formatted = vsnprintf(line.data(), line.size(), format, values) >= 0;
  va_end(values);
  if (is_formatted && probe::is_on() && tape::load(recorder.tape.ending->time) == 0)
    note_line(kFatal, line.data(), word(format));
  if (const auto real = reinterpret_cast<void (*)(const char*, ...)>(real_fatal_error.get()); real != nullptr)
    real("%s", line.data());
}

}  // namespace ranktape::preload
