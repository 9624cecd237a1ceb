// How a rank has used MPI over the whole run, as far as the search for defects needs that.
#pragma once

#include <optional>

#include "job/model/operations.h"
#include "tape/terms/misuses.h"

namespace ranktape::job {

// A channel has carried messages of this datatype, sent or received at this site. One for any peer and tag
// stands for channels that are not listed.
struct TypedChannel {
  Site site = 0;
  CommId comm = 0;
  uint64_t first_number = 0;
  uint64_t first_bytes = 0;
  int32_t peer = tape::kAnyPeer;
  int32_t tag = tape::kAnyTag;
  tape::Call call = tape::Call::none;
  tape::DatatypeId datatype = 0;
  bool is_send = false;
};

// The objects of one site that have not been freed. Of requests, those that look forgotten.
struct LiveObjects {
  Site site = 0;
  std::string_view maker;  // the function
  tape::ObjectKind kind = tape::ObjectKind::datatype;
  uint64_t count = 0;
};

struct MpiUse {
  bool is_tracked = false;  // as it is not in older recordings
  bool is_strict = false;
  bool has_all_typed_channels = false;
  std::optional<uint64_t> open_requests;
  std::vector<tape::Signature> signatures;
  std::vector<TypedChannel> typed_channels;
  std::vector<CollectiveCount> collectives;  // by communicator
  std::vector<LiveObjects> objects;

  // One that is not known matches any.
  const tape::Signature& signature(tape::DatatypeId id) const {
    static constexpr tape::Signature kUnknown{};
    return id < signatures.size() ? signatures[id] : kUnknown;
  }
};

}  // namespace ranktape::job
