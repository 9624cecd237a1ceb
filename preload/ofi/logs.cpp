// libfabric's failing results and its warnings.
#include <cstdarg>
#include <cstdio>

#include "preload/hook/imports.h"
#include "preload/ofi/exports.h"
#include "preload/ofi/ofi.h"
#include "probe/tables/incidents.h"

namespace ranktape::preload {
namespace {

constexpr int kWarnLevel = 0;

// Warnings say why a provider has dropped a connection or a request, but libfabric prints them only if
// FI_LOG_LEVEL is set. So they are asked for, and passed on only if it would have printed them.
constinit uint32_t warnings_kept = 0;

bool wants_warning(int level) {
  constexpr uint32_t kMostKept = 32;
  return level == kWarnLevel && !is_choosing_provider && tape::load(warnings_kept) < kMostKept &&
         probe::is_on();
}

int is_printed(const void* provider, int level, int subsystem) {
  return reinterpret_cast<decltype(&is_printed)>(RANKTAPE_SYMBOL("fi_log_enabled"))(provider, level,
                                                                                    subsystem);
}

int log_enabled_hook(const void* provider, int level, int subsystem) {
  return wants_warning(level) ? 1 : is_printed(provider, level, subsystem);
}

void note_warning(const char* function, std::string_view message, uint64_t origin) {
  std::array<char, 400> line;
  message = trimmed(message);
  probe::format_into(line, "%s: %.*s", function, static_cast<int>(message.size()), message.data());
  const tape::Incident* first = probe::note_incident(
      {.values = {1}, .kind = tape::IncidentKind::log, .layer = kOfi}, line.data(), origin);
  if (first == nullptr) return;
  __atomic_add_fetch(&warnings_kept, 1, __ATOMIC_RELAXED);
  emit_lasting_ofi(tape::EventType::fabric_log, {first->text});
}

void log_hook(const void* provider, int level, int subsystem, const char* function, int number,
              const char* format, ...) {
  const probe::KeepErrno keep_errno;
  std::array<char, 1024> message{};  // as long as libfabric's own
  va_list values;
  va_start(values, format);
  const bool is_formatted = vsnprintf(message.data(), message.size(), format, values) >= 0;
  va_end(values);
  if (is_formatted && wants_warning(level)) note_warning(function, message.data(), word(format));
  if (level != kWarnLevel || is_printed(provider, level, subsystem) != 0)
    reinterpret_cast<decltype(&log_hook)>(RANKTAPE_SYMBOL("fi_log"))(provider, level, subsystem, function,
                                                                     number, "%s", message.data());
}

constinit std::array fabric_log_hook_table = {RANKTAPE_IMPORT_HOOK("fi_log_enabled", log_enabled_hook),
                                              RANKTAPE_IMPORT_HOOK("fi_log", log_hook)};

}  // namespace

std::span<ImportHook> fabric_log_hooks() { return fabric_log_hook_table; }

void FabricCall::note_failure(std::string_view text, int error, uint64_t peer_uuid) const {
  if (error == FI_EAGAIN) return;
  const probe::KeepErrno keep_errno;
  const auto number = static_cast<uint64_t>(error);
  const tape::Incident* first = probe::note_incident({.caller = site(),
                                                      .values = {number, peer_uuid},
                                                      .kind = tape::IncidentKind::fabric_failure,
                                                      .layer = kOfi},
                                                     text, number);
  if (first != nullptr) emit_lasting_ofi(tape::EventType::call_failure, {first->text, -number});
  const auto words_for = is_outer() ? RANKTAPE_REAL(fi_strerror) : nullptr;
  if (words_for != nullptr)
    probe::this_thread.entry->failure = {probe::now(), site(), probe::intern_text(words_for(error)), name()};
}

}  // namespace ranktape::preload
