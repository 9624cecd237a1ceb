// Carries out the runs that the search asks for, reads their recordings, and shows the progress.
#pragma once

#include "bisect/search.h"
#include "cli/bisect/job_runner.h"
#include "cli/run/workspace.h"

namespace ranktape::cli {

// `run` could not start the command, and has said why.
struct NotStarted {
  int status;
};

class Trials {
 public:
  // The first failure of the unchanged job is recorded in `workspace`, and later runs in a folder of that.
  Trials(std::vector<std::string> command, const Workspace& workspace, JobRunner& runner);

  // Throws NotStarted and UserError.
  bisect::Run run(const job::Settings& settings);

  bisect::LaunchLine line_for(const job::Settings& settings) const;
  bool has_failed() const { return first_.has_value(); }

  // What the recording shows to have changed in the last run with these settings, if it passed. May be empty.
  std::string observed_cost(const job::Settings& settings) const;

 private:
  bisect::Run judge(const job::Job& job, const job::Finding& finding, int status,
                    const job::Settings& settings);
  void show_first_failure(const job::Job& job, const job::Finding& finding) const;

  std::vector<std::string> command_;
  const Workspace& workspace_;
  JobRunner& runner_;
  bisect::Variables environment_;
  stacks::Symbols symbols_;
  std::optional<bisect::Evidence> first_;
  std::map<job::Settings, bisect::Names> ucx_used_;
  uint32_t number_ = 0;
};

}  // namespace ranktape::cli
