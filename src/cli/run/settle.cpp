#include "cli/run/settle.h"

#include "cli/process.h"
#include "job/load/removal.h"
#include "report/listing.h"
#include "tape/format/variables.h"
#include "tape/io/kept_files.h"
#include "tape/io/readers.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

uint64_t saved_start(const job::StoredRecording& stored) {
  return stored.manifest ? stored.manifest->start_ns : 0;
}

// Nothing if it is gone, if hosts go on writing, or if the next job has begun to use it.
std::optional<job::StoredRecording> await_quiet(const fs::path& recording, uint64_t patience_ns) {
  const uint64_t deadline = tape::clock_ns() + patience_ns;
  const std::optional<job::StoredRecording> first = job::stored_recording(recording);
  for (useconds_t pause = 10'000; first; usleep(pause = std::min(2 * pause, 1'000'000U))) {
    const bool is_quiet = job::live_hosts(recording).empty();
    std::optional<job::StoredRecording> stored = job::stored_recording(recording);
    if (!stored || (first->manifest && saved_start(*stored) != saved_start(*first))) break;
    if (is_quiet) return stored;
    if (tape::clock_ns() >= deadline) break;
  }
  return std::nullopt;
}

// One that the user has made, such as the working directory, stays.
bool was_made_by_rank(const fs::path& recording) {
  std::error_code error;
  return (fs::status(recording, error).permissions() & fs::perms::others_all) == fs::perms::none;
}

job::Manifest manifest_or_new(const job::StoredRecording& stored, const RunOptions& options) {
  if (stored.manifest) return *stored.manifest;
  // A job that ends at once has had no monitor.
  job::Manifest manifest{.ignored = options.ignored, .own = options.own};
  watch::name_job(manifest);
  return manifest;
}

bool is_unchanged(const job::StoredRecording& stored) {
  const std::optional<job::StoredRecording> now = job::stored_recording(stored.path);
  return now && now->contents == stored.contents && saved_start(*now) == saved_start(stored);
}

std::optional<job::Synopsis> keep_or_remove(const job::StoredRecording& stored, const job::Job& job,
                                            const job::Synopsis& synopsis, const RunOptions& options) {
  const bool is_empty = synopsis.kind.empty() && synopsis.is_complete && !job.has_calls();
  if (!options.keeps_all.value_or(true) && (synopsis.has_nothing_to_show() || is_empty)) {
    job::remove_recording(stored, was_made_by_rank(stored.path));
    return std::nullopt;
  }
  if (!stored.manifest) open_to_group(stored.path, options.group);
  // A host that has fallen silent may only be suspended.
  if (!stored.has_states) job::write_manifest_file(stored.path, {job.manifest, synopsis, stored.contents});
  return synopsis;
}

}  // namespace

std::optional<job::Synopsis> settle_recording(const fs::path& recording, const RunOptions& options,
                                              uint64_t patience_ns) {
  // A watcher saves its tapes once more after their ranks have gone, which may be during the diagnosis.
  constexpr int kMostAttempts = 5;
  stacks::Symbols symbols;
  for (int attempt = 0; attempt < kMostAttempts; attempt++) {
    const std::optional<job::StoredRecording> stored = await_quiet(recording, patience_ns);
    if (!stored || !stored->damage.empty()) break;
    // A rank writes its note of trouble private, and a watcher in a user namespace cannot name the group.
    if (const std::optional<gid_t> group = tape::readers_of(recording))
      tape::share_recording(recording, *group);
    if (stored->synopsis) return stored->synopsis;
    job::Job job = job::read_recording(recording, symbols, job::Depth::glance);
    job.manifest = manifest_or_new(*stored, options);
    job.is_awaited = !options.policy.is_strict;
    const job::Synopsis synopsis = report::synopsis_of(job, report::diagnosis_of(job));
    if (!job.live && is_unchanged(*stored)) return keep_or_remove(*stored, job, synopsis, options);
  }
  return std::nullopt;
}

std::optional<job::Synopsis> settle_after_job(const fs::path& recording, const RunOptions& options,
                                              uint64_t patience_ns) {
  // A monitor that has asked for stacks may have a finding to withdraw. It removes its requests last.
  await(patience_ns / kMillisecond,
        [&] { return access((recording / tape::kRequestsName).c_str(), F_OK) != 0; });
  std::optional<job::Synopsis> synopsis = settle_recording(recording, options, patience_ns);
  if (!synopsis || !synopsis->is_uneventful || options.keeps_all.value_or(true)) return synopsis;
  if (const std::optional<job::StoredRecording> stored = job::stored_recording(recording))
    job::remove_recording(*stored, was_made_by_rank(recording));
  return std::nullopt;
}

void settle_kept_files(const fs::path& recording, const fs::path& tapes, const RunOptions& options) {
  const tape::KeptFiles kept(tapes);
  const std::vector<fs::path> files = kept.list();
  if (std::error_code error;
      files.empty() || options.keeps_all.value_or(true) || fs::exists(recording, error))
    return;
  stacks::Symbols symbols;
  const job::Job job = job::read_recording(kept.directory(), symbols, job::Depth::glance);
  const job::Synopsis synopsis = report::synopsis_of(job, report::diagnosis_of(job));
  if (!synopsis.has_nothing_to_show() && !synopsis.is_uneventful) return;
  for (const fs::path& file : files) kept.remove(file.filename());
}

}  // namespace ranktape::cli
