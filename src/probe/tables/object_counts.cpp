#include "probe/tables/object_counts.h"

#include "probe/tables/lock_free.h"

namespace ranktape::probe {
namespace {

constinit Registry<tape::ObjectCount> object_counts;

uint64_t object_count_key(const tape::ObjectCount& one) {
  return mix(one.site, static_cast<uint64_t>(one.maker) << 16 | static_cast<uint64_t>(one.call)) | 1;
}

}  // namespace

bool start_object_counts() { return object_counts.start(recorder.tape.object_counts); }

tape::ObjectCount* count_of_objects(const tape::ObjectCount& first) {
  if (tape::ObjectCount* known = object_counts.find(object_count_key(first))) return known;
  // A site that has freed all its objects has nothing to tell.
  if (object_counts.full())
    for (const tape::ObjectCount& one : recorder.tape.object_counts)
      if (one.made == one.freed) object_counts.release(object_count_key(one));
  tape::ObjectCount* added = object_counts.add(object_count_key(first));
  if (added != nullptr) publish(*added, first);
  return added;
}

}  // namespace ranktape::probe
