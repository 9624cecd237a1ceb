#include "job/load/launcher_file.h"

#include "tape/io/json.h"

namespace ranktape::job {

RANKTAPE_JSON(LingeringLauncher::Holder, pid, name, rank, descriptors)
RANKTAPE_JSON(LingeringLauncher::Starter, pid, name, destination, unanswered, wait_status)
RANKTAPE_JSON(LingeringLauncher, world, host, pid, name, lingered_ns, holders, starters, is_alone, calls,
              connections)

std::string launcher_text(const LingeringLauncher& launcher) {
  return nlohmann::json(launcher).dump(1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::optional<LingeringLauncher> parse_launcher(std::string_view text) {
  try {
    auto launcher = nlohmann::json::parse(text).get<LingeringLauncher>();
    return launcher.pid > 0 ? std::optional(std::move(launcher)) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace ranktape::job
