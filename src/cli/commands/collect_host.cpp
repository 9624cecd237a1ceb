// The part of `ranktape collect` that the launcher starts on each host.
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "cli/commands/collect_framing.h"
#include "cli/commands/collect_payload.h"
#include "cli/commands/commands.h"
#include "cli/process.h"
#include "host/procfs.h"
#include "job/load/recording.h"
#include "tape/io/kept_files.h"
#include "watch/orphaned_tapes.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kTurnLimitMs = 10'000;

std::vector<SentFile> files_left_here(const fs::path& recording, const tape::KeptFiles& kept) {
  std::vector<SentFile> files;
  const auto add = [&](const fs::path& path, bool was_kept) {
    if (!is_collected(path, was_kept)) return;
    // The time is read first, so that a file which is replaced meanwhile never seems newer than it is.
    const uint64_t written_ns = time_written(path);
    if (std::optional<std::string> bytes = tape::read_file(path))
      files.push_back({path.filename(), std::move(*bytes), written_ns, was_kept});
  };
  std::error_code error;
  // Without `run`, ranks make the recording's directory wherever it is missing, and their watcher writes
  // there.
  if (!fs::exists(recording / job::kManifestName, error))
    for (const fs::path& path : tape::list_directory(recording)) add(path, false);
  if (!fs::equivalent(recording, kept.directory(), error))
    for (const fs::path& path : kept.list()) add(path, true);
  return files;
}

}  // namespace

int collect_host(const std::string& recording, const std::string& tapes,
                 const std::vector<std::string>& receipts) {
  // The launcher may start several of these on one host, so they take turns.
  const tape::Descriptor turn(
      open(fs::path(tapes).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  await(kTurnLimitMs, [&] { return flock(turn.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; });
  const tape::KeptFiles kept(tapes);
  if (receipts.empty()) {
    watch::rescue_if_dead(recording, tapes);
    const std::string payload = encode_payload({host::host_name(), files_left_here(recording, kept)});
    flock(turn.get(), LOCK_UN);
    return send_framed(STDERR_FILENO, hash_text(payload), payload) ? 0 : 1;
  }
  // While there are tapes, their watcher may replace a file between the check of its receipt and its removal.
  if (tape::is_own_directory(tapes)) return 0;
  for (const SentFile& file : files_left_here(recording, kept)) {
    if (std::ranges::find(receipts, receipt_for(file)) == receipts.end()) continue;
    if (file.was_kept) {
      kept.remove(file.name);
    } else {
      unlink((fs::path(recording) / file.name).c_str());
    }
  }
  return 0;
}

}  // namespace ranktape::cli
