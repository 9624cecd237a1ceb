// An open port of a verbs device, with a protection domain.
#pragma once

#include <infiniband/verbs.h>

#include "transports/transport.h"

namespace ranktape::transports {

template <typename Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

// fail_at() throws Error for the errno value `error`. own() calls it if `object` is null.
[[noreturn]] void fail_at(const char* step, int error);
template <typename Object>
Owned<Object> own(Object* object, int (*release)(Object*), const char* step) {
  if (object == nullptr) fail_at(step, errno);
  return {object, release};
}

struct Port {
  // Throws Error.
  Port(const std::string& wanted, int wanted_gid);

  Owned<ibv_context> context{nullptr, nullptr};
  Owned<ibv_pd> domain{nullptr, nullptr};
  std::string name;
  uint8_t number = 0;
  ibv_port_attr attributes{};
  uint8_t gid_index = 0;
  ibv_gid gid{};
};

}  // namespace ranktape::transports
