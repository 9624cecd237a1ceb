// What a few samples of their stacks say about ranks that were not recorded.
#pragma once

#include "report/text.h"

namespace ranktape::report {

struct Survey {
  std::vector<int32_t> moving;
  std::vector<int32_t> odd;
};

// Whether two stacks are at one place in the program. A library that spins is not the program moving.
bool is_same_place(const job::Job& job, const job::Rank& rank, const tape::RawStack& a,
                   const tape::RawStack& b);

// Of the first world.
Survey survey_of(const job::Job& job);
std::string survey_text(const job::Job& job, const Survey& survey, const TextStyle& style);

}  // namespace ranktape::report
