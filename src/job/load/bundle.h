// The files of a bundle: a recording without raw memory, and the names of all the code that it points to.
#pragma once

#include "job/load/assembly.h"

namespace ranktape::job {

struct BundleFile {
  std::string name;
  std::string bytes;
  std::string holds;  // in words
};

// Call this after the diagnosis, so that the symbols which it needed are known.
void make_bundle(const Job& job, stacks::Symbols& symbols, const std::function<void(const BundleFile&)>& add);

// Throws UserError for one of a newer format.
void add_bundle(Assembly& assembly, const std::vector<tape::FilePart>& members, stacks::Symbols& symbols,
                const Progress& progress);

}  // namespace ranktape::job
