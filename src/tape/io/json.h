// The JSON form of the structures in a recording. A field that an older writer left out keeps its default.
#pragma once

#include <nlohmann/json.hpp>
#include "tape/format/observation.h"
#include "tape/terms/surroundings.h"

#define RANKTAPE_JSON_READ(field) \
  if (const auto found = json.find(#field); found != json.end()) found->get_to(value.field);
#define RANKTAPE_JSON_WRITE(field) json[#field] = value.field;

#define RANKTAPE_JSON(Type, ...)                                                                            \
  inline void to_json(nlohmann::json& json, const Type& value) {                                            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKTAPE_JSON_WRITE, __VA_ARGS__))                             \
  }                                                                                                         \
  inline void from_json(const nlohmann::json& json, Type& value) { /* NOLINT(bugprone-macro-parentheses) */ \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKTAPE_JSON_READ, __VA_ARGS__))                              \
  }

namespace ranktape::tape {

RANKTAPE_JSON(FileClock, ahead_ns, doubt_ns)
RANKTAPE_JSON(Socket, state, address, port, peer_address, peer_port, unacknowledged_bytes, unread_bytes,
              retries)

// MessagePack, because paths and thread names need not be UTF-8.
std::string packed(const nlohmann::json& json);
// Throws if the input is damaged, or unreasonably large or deeply nested.
nlohmann::json unpacked(std::string_view bytes);

}  // namespace ranktape::tape
