// What the commands that go through many recordings share.
#pragma once

#include "job/load/inventory.h"
#include "report/listing.h"
#include "stacks/symbols.h"

namespace ranktape::cli {

// A time with its unit. A bare number could be meant as days, and 1M as a month, so both are refused.
std::optional<uint64_t> parse_age(std::string_view text);

// Tells the user of directories that cannot be read.
std::vector<job::StoredRecording> recordings_below(const std::vector<std::string>& directories);

// From its synopsis, or else by diagnosing it. It never fails: damage is part of the answer.
report::ListedJob listed_job(const job::StoredRecording& recording, stacks::Symbols& symbols);

}  // namespace ranktape::cli
