// The file in which a site sets defaults for the options of `run`.
#pragma once

#include <vector>

#include "cli/run/options.h"

namespace ranktape::cli {

inline constexpr const char* kSiteFileVariable = "RANKTAPE_CONFIG";

struct SiteDefaults {
  OptionTexts texts;                    // all of them valid
  std::vector<std::string> complaints;  // one for each line that is left out
};

// It never fails, because a mistake there would stop every job of the site.
SiteDefaults read_site_defaults();

// For a job that has no `run` to refuse a bad variable. Adds to `complaints` what the user should be told.
RunOptions options_without_run(std::vector<std::string>& complaints);

// For this process and its children.
void ignore_site_defaults();

}  // namespace ranktape::cli
