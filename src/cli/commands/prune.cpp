#include <cstring>

#include "base/error.h"
#include "base/quantities.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/stored_jobs.h"
#include "job/load/removal.h"
#include "report/printable.h"
#include "tape/format/clock.h"
#include "tape/format/variables.h"

namespace ranktape::cli {
namespace {

// A job that is suspended writes nothing, and so looks like one that was killed outright.
constexpr uint64_t kLongestSuspension = 7 * 86400 * kSecond;
constexpr uint64_t kLongestGapBetweenWrites = 60 * kSecond;

struct PruneLimits {
  std::optional<uint64_t> age_ns;
  std::optional<uint64_t> bytes;
};

// A bare number is refused, because 30 meant as days would remove everything.
template <typename Parse>
std::optional<uint64_t> limit_with_unit(const std::optional<std::string>& text, Parse parse,
                                        std::string_view option, std::string_view wanted) {
  if (!text) return std::nullopt;
  const std::optional<uint64_t> limit = parse(*text);
  if (!limit || std::isalpha(static_cast<unsigned char>(trimmed(*text).back())) == 0)
    throw UsageError(fmt::format("{} is \"{}\". Give {}", option, *text, wanted));
  return limit;
}

PruneLimits prune_limits(const PruneOptions& options) {
  const PruneLimits limits{limit_with_unit(options.older_than, parse_age, "--older-than",
                                           "a time of up to 366d with its unit, such as 30d, 12h or 90m"),
                           limit_with_unit(options.max_size, tape::parse_size, "--max-size",
                                           "a size with its unit, such as 500M or 20G")};
  if (!limits.age_ns && !limits.bytes && !options.healthy)
    throw UsageError("prune needs to know what to remove. Give --older-than, --max-size or --healthy");
  return limits;
}

uint64_t age_of(const job::StoredRecording& recording) {
  const uint64_t now = tape::clock_ns(CLOCK_REALTIME);
  return now - std::min(now, recording.written_ns);
}

bool may_be_live(const job::StoredRecording& recording) {
  const job::Manifest manifest = recording.manifest.value_or(job::Manifest{});
  if (manifest.status >= 0 || manifest.is_snapshot || recording.synopsis) return false;
  const bool is_unfinished = recording.has_states || (!manifest.command.empty() && manifest.end_ns == 0);
  return age_of(recording) < (is_unfinished ? kLongestSuspension : kLongestGapBetweenWrites);
}

void refuse_links(const std::vector<std::string>& directories) {
  std::error_code error;
  for (const std::filesystem::path directory : directories)
    if (std::filesystem::is_symlink((directory / "").parent_path(), error))
      throw UserError(fmt::format("{} is a link, and prune follows none. Give the directory that it leads to",
                                  directory.native()));
}

// The job may have gone on since the inventory, which can take minutes. Gives why it is left, or nothing.
std::optional<std::string> remove_if_unchanged(const job::StoredRecording& recording) {
  const std::optional<job::StoredRecording> now = job::stored_recording(recording.path);
  if (now && (now->written_ns != recording.written_ns || now->contents != recording.contents))
    return "it has just been written to";
  const int reason = now ? job::remove_recording(recording, true) : 0;
  return reason != 0 ? std::optional(std::strerror(reason)) : std::nullopt;
}

}  // namespace

int prune(const PruneOptions& options) {
  const PruneLimits limits = prune_limits(options);
  refuse_links(options.directories);
  std::vector<job::StoredRecording> recordings = recordings_below(options.directories);
  std::erase_if(recordings, [](const job::StoredRecording& one) { return !one.is_certain(); });
  std::ranges::sort(recordings, {},
                    [](const job::StoredRecording& one) { return std::tie(one.written_ns, one.path); });
  uint64_t all_bytes = 0;
  for (const job::StoredRecording& one : recordings) all_bytes += one.bytes;

  std::vector<const job::StoredRecording*> candidates;
  for (const job::StoredRecording& one : recordings)
    if (!may_be_live(one)) candidates.push_back(&one);
  const size_t live = recordings.size() - candidates.size();
  // What goes in any case comes first, so that nothing else goes for want of the room that it takes.
  stacks::Symbols symbols;
  const auto rest = std::stable_partition(candidates.begin(), candidates.end(), [&](const auto* one) {
    if (limits.age_ns && age_of(*one) > *limits.age_ns) return true;
    if (!options.healthy) return false;
    const job::Synopsis synopsis = listed_job(*one, symbols).synopsis;
    return synopsis.has_nothing_to_show() || synopsis.is_uneventful;
  });

  uint64_t left_bytes = all_bytes;
  size_t removed = 0;
  bool has_failed = false;
  for (auto next = candidates.begin(); next != candidates.end(); ++next) {
    if (next >= rest && left_bytes <= limits.bytes.value_or(UINT64_MAX)) break;
    const job::StoredRecording& one = **next;
    if (const auto obstacle = options.is_dry_run ? std::nullopt : remove_if_unchanged(one)) {
      say(fmt::format("cannot remove {}: {}.", one.path.native(), *obstacle));
      has_failed = true;
      continue;
    }
    write_output(report::printable(one.path.native()) + "\n");
    removed++;
    left_bytes -= one.bytes;
  }
  say(fmt::format("{} {} ({}), which leaves {} ({}).{}", options.is_dry_run ? "would remove" : "removed",
                  counted(removed, "recording"), size_text(all_bytes - left_bytes),
                  recordings.size() - removed, size_text(left_bytes),
                  live != 0 ? fmt::format(" {} may still be running.", counted(live, "job")) : ""));
  return has_failed ? 1 : 0;
}

}  // namespace ranktape::cli
