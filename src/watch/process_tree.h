// The processes of this host at one moment, and what their names say about them.
#pragma once

#include <map>

#include "host/procfs.h"
#include "job/model/job.h"
#include "tape/terms/programs.h"

namespace ranktape::watch {

class ProcessTree {
 public:
  ProcessTree();

  const host::TaskStatus& operator[](int32_t pid) const { return statuses_.at(pid); }

  // Those that live. Parents come before their children.
  std::vector<int32_t> below(int32_t root) const;
  // Those that have ended, and that `parent` has not waited for.
  std::vector<int32_t> ended_children(int32_t parent) const;
  // The launchers below this process, without those that are only daemons of another.
  std::vector<int32_t> launchers() const;

 private:
  std::map<int32_t, host::TaskStatus> statuses_;
  std::multimap<int32_t, int32_t> children_;
};

bool is_remote_shell(std::string_view name);

job::Time start_of(const host::TaskStatus& status);

}  // namespace ranktape::watch
