// The events of all ranks, in time order.
#pragma once

#include <cstdio>

#include "job/model.h"

namespace ranktape::report {

enum class TimelineFormat : uint8_t { text, jsonl };

using RankFilter = std::function<bool(int32_t)>;

void write_timeline(std::FILE* to, const job::Job& job, TimelineFormat format, const RankFilter& is_shown);

// Says from when on the history is whole, if older events were overwritten.
std::optional<std::string> overwritten_note(const job::Job& job, const RankFilter& is_shown);

}  // namespace ranktape::report
