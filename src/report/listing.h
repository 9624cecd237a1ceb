// Many jobs at a glance: a line for each, and how often each kind and each host comes up.
#pragma once

#include <span>

#include "job/model/synopsis.h"
#include "report/diagnosis.h"

namespace ranktape::report {

job::Synopsis synopsis_of(const job::Job& job, const WordedDiagnosis& diagnosis);

struct ListedJob {
  std::string path;
  job::Manifest manifest;
  job::Synopsis synopsis;
  std::string damage;  // empty if there is none
};

std::string listing_text(std::span<const ListedJob> jobs, bool has_heading);
std::string counts_text(std::span<const ListedJob> jobs);
std::string listing_json(std::span<const ListedJob> jobs);

}  // namespace ranktape::report
