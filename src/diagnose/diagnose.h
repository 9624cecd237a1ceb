// Model in, findings out.
#pragma once

#include "job/model.h"

namespace ranktape::diagnose {

struct Diagnosis {
  job::Outcome outcome = job::Outcome::unknown;
  std::vector<job::Finding> findings;  // the most important first
  std::vector<std::string> notes;
};

Diagnosis diagnose(const job::Job& job);

}  // namespace ranktape::diagnose
