#include "cli/stored_jobs.h"

#include "base/parse.h"
#include "cli/output.h"
#include "job/load/recording.h"

namespace ranktape::cli {

std::optional<uint64_t> parse_age(std::string_view text) {
  const std::optional<uint64_t> age = parse_time(text);
  const char last = age ? trimmed(text).back() : '0';
  return std::isalpha(static_cast<unsigned char>(last)) != 0 && last != 'M' ? age : std::nullopt;
}

std::vector<job::StoredRecording> recordings_below(const std::vector<std::string>& directories) {
  job::Inventory inventory = job::take_inventory(directories);
  if (const size_t count = inventory.unreadable.size(); count != 0)
    say(fmt::format("cannot read {}.{}", std::ranges::min(inventory.unreadable),
                    count > 1 ? fmt::format(" It is one of {} directories that are left out.", count) : ""));
  return std::move(inventory.recordings);
}

report::ListedJob listed_job(const job::StoredRecording& recording, stacks::Symbols& symbols) {
  report::ListedJob listed{
      recording.path, recording.manifest.value_or(job::Manifest{}), {}, recording.damage};
  if (recording.synopsis) {
    listed.synopsis = *recording.synopsis;
    return listed;
  }
  try {
    const job::Job job = job::read_recording(recording.path, symbols, job::Depth::glance);
    listed.synopsis = report::synopsis_of(job, report::diagnosis_of(job));
    if (job.damaged && listed.damage.empty()) listed.damage = "some ranks cannot be read";
  } catch (const std::exception& error) {
    listed.damage = error.what();
    listed.synopsis = {.start_ns = listed.manifest.start_ns, .end_ns = listed.manifest.end_ns};
  }
  if (!listed.damage.empty()) listed.synopsis.is_complete = listed.synopsis.is_uneventful = false;
  return listed;
}

}  // namespace ranktape::cli
