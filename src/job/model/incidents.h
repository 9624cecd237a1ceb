// Things that went wrong in a rank, whether or not they ended the job.
#pragma once

#include <variant>

#include "job/model/transport.h"
#include "tape/terms/misuses.h"
#include "tape/terms/python.h"

namespace ranktape::job {

// The values of ucs_status_t that a diagnosis tells apart. Others occur too.
enum class UcxStatus : int64_t { unreachable = -6, no_device = -14, shmem_segment = -17 };

struct UcxFailure {
  TextId function;
  UcxStatus status;
  PeerId peer;
};

struct EndpointError {
  UcxStatus status;
  PeerId peer;
};

struct FabricFailure {
  TextId text;  // the function of libfabric, and after a space the provider's words, if it has any
  int32_t error;
  PeerId peer;
};

// Of the log of UCX or libfabric, or an asynchronous event of an adapter.
struct LogLine {
  TextId text;
};

struct Exhaustion {
  TextId subject;  // the function that failed, or the file that found no room
  int32_t error;
  uint64_t bytes;  // that were asked for
  tape::Limit limit;
  uint64_t amount;  // that the limit allows
};

struct Truncation {
  uint64_t segment;  // its identity
  uint64_t new_bytes;
  uint64_t old_bytes;
};

// An argument of OpenSHMEM that does not lie within a symmetric segment.
struct AsymmetricAddress {
  TextId argument;
  uint64_t address;
  uint64_t bytes;
  uint64_t heap_end;
  bool is_on_stack;
  int32_t peer;
};

struct ReleasedKeyUse {
  uint64_t key;  // its handle
};

// The buffer of a pending request is in a stack frame that has returned.
struct DeadBuffer {
  uint64_t address;
  Site posted;
  tape::Call call;
};

// The caller steps through a list of the library's by another size than its elements have.
struct WrongStride {
  TextId name;  // that it read between two elements
  uint64_t caller_bytes;
  uint64_t library_bytes;
  uint64_t elements;
};

// One that MPI or UCX made.
struct FailedSystemCall {
  TextId text;  // the function, a space, and the path or address that it was about, if there is one
  int32_t error;
  uint64_t bytes;
  int32_t port;
  int32_t process;  // whose memory it was to reach
};

// The rank has waited for a child, and learned that a signal had ended it.
struct KilledChild {
  int32_t signal;
  int32_t pid;  // zero where the rank was not told
};

// As the rank entered a collective, another of its threads was inside one on the same communicator.
struct ConcurrentCollective {
  CommId comm;
  int32_t other_tid;
  Site other_site;
  tape::Call other_call;
};

// One that has ended a script, or that Python prints with that one.
struct PythonException {
  TextId classes;
  TextId message;
  TextId traceback;
  uint64_t depth;  // in the chain
  tape::ExceptionLink link;
  uint64_t origin;  // equal for exceptions of one class that were raised at one line
};

// A defect that the rank has seen by itself. The other call was made at the incident's `caller`.
struct Misuse {
  tape::Misuse sort;
  tape::Call other_call;
  CommId comm;
  uint64_t first;  // tape::Misuse says what these two are
  uint64_t second;
};

// The first at each place is kept.
struct Incident {
  Time first = 0;
  Time latest = 0;
  uint64_t count = 1;
  Site site = 0;    // of the outermost recorded call
  Site caller = 0;  // of the function itself
  tape::Call call = tape::Call::none;
  tape::Layer layer = tape::Layer::mpi;
  std::variant<UcxFailure, EndpointError, LogLine, Exhaustion, Truncation, AsymmetricAddress, ReleasedKeyUse,
               DeadBuffer, WrongStride, FailedSystemCall, KilledChild, ConcurrentCollective, FabricFailure,
               PythonException, Misuse>
      what;

  // Null if it is of another sort.
  template <typename What>
  const What* as() const {
    return std::get_if<What>(&what);
  }
};

// A fault rule that has fired. Reports name these, and no diagnosis reads them.
struct Injection {
  Time first = 0;
  uint64_t count = 0;
  Site site = 0;
  TextId rule{};
  tape::Call call = tape::Call::none;
};

}  // namespace ranktape::job
