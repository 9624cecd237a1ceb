// What an MPI library prints when something goes wrong. It is often the only account of why it gives up.
#include <cassert>
#include <cstdarg>
#include <cstdio>

#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "probe/core/system.h"
#include "probe/tables/incidents.h"

namespace ranktape::preload {
namespace {

using Printed = std::array<char, 480>;

void note_formatted(FILE* stream, const char* format, va_list values, uint64_t caller) {
  if (stream != stderr || !probe::is_on()) return;
  const probe::KeepErrno keep_errno;
  Printed line;
  va_list copy;
  va_copy(copy, values);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_copy
  const int size = vsnprintf(line.data(), line.size(), format, copy);
  va_end(copy);
  if (size > 0) note_library_message(line.data(), caller);
}

int print_hook(FILE* stream, const char* format, va_list values) {
  note_formatted(stream, format, values, RANKTAPE_CALLER);
  return reinterpret_cast<decltype(&print_hook)>(RANKTAPE_SYMBOL("vfprintf"))(stream, format, values);
}

int checked_print_hook(FILE* stream, int flag, const char* format, va_list values) {
  note_formatted(stream, format, values, RANKTAPE_CALLER);
  return reinterpret_cast<decltype(&checked_print_hook)>(RANKTAPE_SYMBOL("__vfprintf_chk"))(stream, flag,
                                                                                            format, values);
}

int put_text_hook(const char* text, FILE* stream) {
  if (stream == stderr) note_library_message(text, RANKTAPE_CALLER);
  return RANKTAPE_REAL(fputs)(text, stream);
}

void assertion_hook(const char* assertion, const char* file, unsigned number, const char* function) {
  Printed line;
  probe::format_into(line, "%s:%u: assertion failed: %s", file, number, assertion);
  note_library_message(line.data(), RANKTAPE_CALLER);
  reinterpret_cast<decltype(&assertion_hook)>(RANKTAPE_SYMBOL("__assert_fail"))(assertion, file, number,
                                                                                function);
}

// Open MPI has its launcher print such a text. Those about the end of the job say nothing of its cause.
char* help_text_hook(const char* file, const char* topic, int has_header, va_list values) {
  char* text = reinterpret_cast<decltype(&help_text_hook)>(RANKTAPE_SYMBOL("opal_show_help_vstring"))(
      file, topic, has_header, values);
  const std::string_view name = file != nullptr ? file : "";
  if (text != nullptr && name != "help-mpi-errors.txt" && name != "help-mpi-api.txt")
    note_library_message(text, RANKTAPE_CALLER);
  return text;
}

constinit std::array message_hook_table = {
    RANKTAPE_IMPORT_HOOK("vfprintf", print_hook), RANKTAPE_IMPORT_HOOK("__vfprintf_chk", checked_print_hook),
    RANKTAPE_IMPORT_HOOK("fputs", put_text_hook), RANKTAPE_IMPORT_HOOK("__assert_fail", assertion_hook),
    RANKTAPE_IMPORT_HOOK("opal_show_help_vstring", help_text_hook)};

// Adds the words of `text`, without rules of dashes, and with one space between them.
size_t append_words(std::string_view text, Printed& line, size_t used) {
  while (!text.empty() && used + 2 < line.size()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\n"));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    if (word.empty() || word.starts_with("----") || word.starts_with("***")) continue;
    if (used != 0) line[used++] = ' ';
    used += word.copy(&line[used], line.size() - 1 - used);
  }
  return used;
}

// A long text begins with what has failed, and ends with why.
std::string_view squeezed(std::string_view text, Printed& line) {
  constexpr size_t kEach = 200;
  // Open MPI begins a line with its host, process and source file in brackets.
  if (text.starts_with('[')) text.remove_prefix(text.substr(0, text.find(' ')).rfind(']') + 1);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of("-\n")));
  text = text.substr(0, text.find_last_not_of("-\n") + 1);
  if (text.size() <= 2 * kEach + 20) return {line.data(), append_words(text, line, 0)};
  const size_t used = append_words(
      "...", line, append_words(text.substr(0, text.rfind(' ', kEach)).substr(0, kEach), line, 0));
  return {line.data(),
          append_words(text.substr(std::min(text.find(' ', text.size() - kEach), text.size())), line, used)};
}

}  // namespace

void note_library_message(std::string_view text, uint64_t caller) {
  // A library that has been asked to be verbose must leave room for other incidents.
  constexpr int kMostKept = 32;
  static constinit int kept = 0;
  const probe::KeepErrno keep_errno;
  // What a rank prints once it has begun to end is a backtrace.
  if (!probe::is_recorded_process() || tape::load(probe::recorder.tape.ending->time) != 0) return;
  note_mpich_abort(text);
  if (tape::load(kept) >= kMostKept) return;
  Printed line;
  const std::string_view words = squeezed(text, line);
  if (words.empty()) return;
  const tape::Incident* first =
      probe::note_incident({.caller = caller, .kind = tape::IncidentKind::log, .layer = tape::Layer::mpi},
                           words, hash_text(words));
  if (first != nullptr) __atomic_add_fetch(&kept, 1, __ATOMIC_RELAXED);
}

// UCX's messages are recorded from its log.
std::span<ImportHook> message_hooks(std::string_view path) {
  return path.find("/libuc") == std::string_view::npos ? message_hook_table : std::span<ImportHook>();
}

}  // namespace ranktape::preload
