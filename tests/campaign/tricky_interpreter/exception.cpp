// C++ exceptions, for the rest of the interpreter, which is C.

namespace {
struct Exception {};
}  // namespace

extern "C" void throw_exception() { throw Exception(); }

extern "C" int catches_exception(void (*function)(const void*), const void* argument) {
  try {
    function(argument);
  } catch (const Exception&) {
    return 1;
  }
  return 0;
}
