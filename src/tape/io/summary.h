// What a diagnosis needs of every rank of a large job. Names, stacks and transport objects are left out, and
// are read from a rank's own records when they are wanted.
#pragma once

#include "tape/format/observation.h"
#include "tape/io/reader.h"

namespace ranktape::tape {

// Hashes that are equal where ranks look alike, so that one can stand for the others. Zero if not known.
struct Fingerprints {
  uint64_t place = 0;  // their calls, and their stacks down to the entry into a library
  uint64_t stacks = 0;
  uint64_t setup = 0;  // their libraries and settings
};

struct RecordedProcess {
  ProcessView view;
  Tape tape;
  uint32_t index = 0;         // in its file
  Fingerprints fingerprints;  // set only if it was read from a summary
  std::vector<uint64_t> endpoint_uuids;
};

std::string summary_image(const ProcessView& view, Tape tape);
// Throws UserError.
RecordedProcess read_summary(std::string_view image);

}  // namespace ranktape::tape
