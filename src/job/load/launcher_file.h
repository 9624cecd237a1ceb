// The file in which the monitor keeps what it saw of a launcher that does not end.
#pragma once

#include <optional>
#include <string_view>

#include "job/model/launcher.h"

namespace ranktape::job {

inline constexpr const char* kLauncherName = "launcher.json";

std::string launcher_text(const LingeringLauncher& launcher);
// Nothing if the text is damaged.
std::optional<LingeringLauncher> parse_launcher(std::string_view text);

}  // namespace ranktape::job
