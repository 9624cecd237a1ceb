// By the time that a rank calls MPI_Finalize at its exit, Python has long freed the exception. So it is
// recorded from an audit hook, which Python calls just before sys.excepthook, whatever that has been set to.
#include "preload/python/exceptions.h"

#include <csignal>
#include <cstring>

#include "preload/python/bounded_text.h"
#include "preload/python/objects.h"
#include "probe/core/system.h"
#include "probe/paths/python_path.h"
#include "probe/startup/launcher_rank.h"
#include "probe/tables/incidents.h"
#include "tape/terms/python.h"

namespace ranktape::preload {
namespace {

using tape::ExceptionLink;

constexpr size_t kMostChained = 4;
constexpr size_t kMostRaisedFrames = 64;
constexpr size_t kMostChainedFrames = 8;
constexpr size_t kLongestMessage = 1000;

constinit bool awaits_python = false;
constinit BoundedText<12 << 10> traceback_text;

using ClassNames = BoundedText<512>;

// Its class and that one's bases, as "json.decoder.JSONDecodeError ValueError Exception ... ".
ClassNames classes_of(const PythonObject& exception) {
  ClassNames names;
  const PythonObject classes = exception.type().attribute("__mro__");
  for (long i = 0; const PythonObject one = classes.item(i); i++) {
    const PythonObject module = one.attribute("__module__").encoded();
    const bool is_bare = module.bytes() == "builtins" || module.bytes() == "__main__";
    names.add({is_bare ? "" : module.bytes(), is_bare ? "" : ".", one.attribute("__name__").encoded().bytes(),
               " "});
  }
  return names;
}

tape::Text add_message(const PythonObject& exception) {
  const PythonObject encoded = exception.encoded();
  const std::string_view whole = encoded.bytes();
  const std::string_view kept = tape::first_letters(whole, kLongestMessage);
  BoundedText<kLongestMessage + 3> message;
  message.add({kept, kept.size() < whole.size() ? "..." : ""});
  return probe::add_text(message.view());
}

bool add_raised_frame(const PythonObject& function, const PythonObject& file, long line) {
  return traceback_text.add_frame(function ? function.encoded().bytes() : "<module>", file.encoded().bytes(),
                                  static_cast<uint32_t>(line));
}

// A traceback begins with the outermost frame. A frame that repeats the one before, as in a recursion, is
// left out.
std::string_view list_frames(const PythonObject& exception, PythonObject traceback, bool is_of_syntax,
                             size_t most) {
  struct Frame {
    PythonObject code;
    long line = 0;
  };
  std::array<Frame, kMostRaisedFrames> latest;
  size_t count = 0;
  for (; traceback; traceback = traceback.attribute("tb_next")) {
    Frame frame{traceback.attribute("tb_frame").attribute("f_code"),
                traceback.attribute("tb_lineno").number()};
    const Frame& before = latest[(count - 1) % latest.size()];
    if (frame.code.get() != before.code.get() || frame.line != before.line)
      latest[count++ % latest.size()] = std::move(frame);
  }
  traceback_text.clear();
  // Code that could not be compiled has no frame.
  if (const long line = is_of_syntax ? exception.attribute("lineno").number() : 0; line > 0)
    add_raised_frame({}, exception.attribute("filename"), line);
  for (const size_t first = count - std::min(count, most); count > first; count--) {
    const Frame& frame = latest[(count - 1) % latest.size()];
    if (!add_raised_frame(frame.code.attribute("co_name"), frame.code.attribute("co_filename"), frame.line))
      break;
  }
  if (count != 0) traceback_text.add({tape::kMoreFrames});
  return traceback_text.view();
}

// The exception that Python prints with this one.
PythonObject next_in_chain(const PythonObject& exception, std::string_view classes, ExceptionLink& link) {
  link = ExceptionLink::member;
  if (tape::has_class(classes, "BaseExceptionGroup")) return exception.attribute("exceptions").item(0);
  link = ExceptionLink::cause;
  if (exception.attribute("__suppress_context__").number() != 0) return exception.attribute("__cause__");
  link = ExceptionLink::context;
  return exception.attribute("__context__");
}

void record_chain(PythonObject exception, PythonObject traceback) {
  ExceptionLink link = ExceptionLink::uncaught;
  for (size_t depth = 0; exception && depth < kMostChained; depth++) {
    const ClassNames classes = classes_of(exception);
    const std::string_view frames =
        list_frames(exception, std::move(traceback), tape::has_class(classes.view(), "SyntaxError"),
                    depth == 0 ? kMostRaisedFrames : kMostChainedFrames);
    const uint64_t origin = hash_text(frames.substr(0, frames.find('\n')), hash_text(classes.view()));
    probe::note_incident({.values = {add_message(exception), probe::add_text(frames),
                                     depth << 8 | static_cast<uint64_t>(link), origin},
                          .kind = tape::IncidentKind::python_exception,
                          .layer = tape::Layer::os},
                         classes.view(), depth);
    exception = next_in_chain(exception, classes.view(), link);
    traceback = exception.attribute("__traceback__");
  }
}

// Extensions print exceptions in the same way and then carry on, and so does Python at its prompt.
bool has_script_ended() {
  return probe::kernel_thread_id() == getpid() && RANKTAPE_PYTHON(int, Py_IsInitialized) != 0 &&
         RANKTAPE_PYTHON(void*, PyEval_GetFrame) == nullptr && !PythonObject::of_sys("ps1") &&
         PythonObject::of_sys("flags").attribute("inspect").number() == 0;
}

int audit(const char* event, void* arguments, void* /*unused*/) {
  if (event[0] != 's' || strcmp(event, "sys.excepthook") != 0) return 0;
  const probe::KeepErrno keep_errno;
  if (!has_script_ended()) return 0;
  const PythonObject all = PythonObject::borrowed(arguments);  // the hook, and its three arguments
  // A rank may fail before its first call of MPI, and then has no tape yet.
  if (!tape::has_class(classes_of(all.item(2)).view(), "KeyboardInterrupt") &&
      (probe::is_on() || (probe::own_launcher_rank().rank >= 0 && probe::start())) &&
      probe::is_recorded_process())
    record_chain(all.item(2), all.item(3));
  return 0;
}

}  // namespace

// A program that embeds Python decides for itself what an exception means, so it is left alone.
void prepare_python() {
  const probe::KeepErrno keep_errno;
  if (!tape::is_recording_wanted() || RANKTAPE_PYTHON_SYMBOL(PySys_AddAuditHook) == nullptr) return;
  awaits_python = probe::is_python_program();
}

void notice_python_start(int signal) {
  if (signal != SIGPIPE || !awaits_python) return;
  const probe::KeepErrno keep_errno;
  if (RANKTAPE_PYTHON(void*, PyGILState_GetThisThreadState) == nullptr) return;
  awaits_python = false;
  RANKTAPE_PYTHON(int, PySys_AddAuditHook, audit, static_cast<void*>(nullptr));
}

}  // namespace ranktape::preload
