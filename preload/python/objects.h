// Python's objects, through the functions of its C interface that all versions have. The caller holds the
// GIL.
#pragma once

#include <string_view>
#include <utility>

#include "probe/core/next_function.h"

// Calls a function of the interpreter, whose headers are not at hand.
#define RANKTAPE_PYTHON(Result, name, ...) \
  ::ranktape::preload::call_python<Result>(RANKTAPE_PYTHON_SYMBOL(name) __VA_OPT__(, ) __VA_ARGS__)
#define RANKTAPE_PYTHON_SYMBOL(name)                                              \
  ([] {                                                                           \
    static constinit void* address = nullptr;                                     \
    if (address == nullptr) address = ::ranktape::probe::first_definition(#name); \
    return address;                                                               \
  }())

namespace ranktape::preload {

template <typename Result, typename... Arguments>
Result call_python(void* function, Arguments... arguments) {
  return function != nullptr ? reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...) : Result();
}

// Owns a reference. Whatever fails or is None gives an empty object, and leaves no error set.
class PythonObject {
 public:
  PythonObject() = default;
  explicit PythonObject(void* owned) : object_(owned) {
    if (object_ == nullptr) RANKTAPE_PYTHON(void, PyErr_Clear);
    if (object_ == RANKTAPE_PYTHON_SYMBOL(_Py_NoneStruct))
      RANKTAPE_PYTHON(void, Py_DecRef, std::exchange(object_, nullptr));
  }
  PythonObject(PythonObject&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  PythonObject& operator=(PythonObject&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~PythonObject() { RANKTAPE_PYTHON(void, Py_DecRef, object_); }

  static PythonObject borrowed(void* object) {
    RANKTAPE_PYTHON(void, Py_IncRef, object);
    return PythonObject(object);
  }
  static PythonObject of_sys(const char* name) {
    return borrowed(RANKTAPE_PYTHON(void*, PySys_GetObject, name));
  }

  explicit operator bool() const { return object_ != nullptr; }
  void* get() const { return object_; }

  PythonObject attribute(const char* name) const {
    return through(RANKTAPE_PYTHON_SYMBOL(PyObject_GetAttrString), name);
  }
  PythonObject item(long index) const { return through(RANKTAPE_PYTHON_SYMBOL(PySequence_GetItem), index); }
  PythonObject type() const { return through(RANKTAPE_PYTHON_SYMBOL(PyObject_Type)); }

  // Zero unless it is an integer.
  long number() const {
    const long value = object_ != nullptr ? RANKTAPE_PYTHON(long, PyLong_AsLong, object_) : 0;
    if (value == -1) RANKTAPE_PYTHON(void, PyErr_Clear);
    return value != -1 ? value : 0;
  }

  // str() of it, as a bytes object in UTF-8.
  PythonObject encoded() const {
    return through(RANKTAPE_PYTHON_SYMBOL(PyObject_Str))
        .through(RANKTAPE_PYTHON_SYMBOL(PyUnicode_AsEncodedString), "utf-8", "backslashreplace");
  }
  // Of a bytes object, and valid as long as it is.
  std::string_view bytes() const {
    return object_ != nullptr ? RANKTAPE_PYTHON(const char*, PyBytes_AsString, object_) : "";
  }

 private:
  template <typename... Arguments>
  PythonObject through(void* function, Arguments... arguments) const {
    return object_ != nullptr ? PythonObject(call_python<void*>(function, object_, arguments...))
                              : PythonObject();
  }

  void* object_ = nullptr;
};

}  // namespace ranktape::preload
