#include "job/load/manifest_file.h"

#include "base/error.h"
#include "tape/io/files.h"
#include "tape/io/json.h"

namespace ranktape::job {

NLOHMANN_JSON_SERIALIZE_ENUM(Blame, {{Blame::unknown, "unknown"},
                                     {Blame::program, "program"},
                                     {Blame::library, "library"},
                                     {Blame::environment, "environment"}})
RANKTAPE_JSON(Place, rank, function, file, line)
RANKTAPE_JSON(Finding, kind, proven, culprits_proven, blame, world, summary, culprits, victims, where,
              evidence, advice)
RANKTAPE_JSON(Manifest, version, command, id, user, start_ns, end_ns, hang_after_ns, status, command_signal,
              interrupt, ended_hang, is_snapshot, stop_time_ns, withdrawn, ended_for, clock, tapes, library,
              rules, seed, notes, is_damaged)

Manifest parse_manifest(std::string_view text) {
  try {
    auto manifest = nlohmann::json::parse(text).get<Manifest>();
    for (Finding& finding : manifest.withdrawn) {
      finding.outcome = Outcome::healthy;
      finding.withdrawn = true;
    }
    return manifest;
  } catch (const nlohmann::json::exception&) {
    throw UserError("it is cut short or corrupt");
  }
}

std::string manifest_text(Manifest manifest) {
  manifest.version = tape::kVersion;
  return nlohmann::json(manifest).dump(1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::optional<Manifest> read_manifest(const std::filesystem::path& recording) {
  const std::optional<std::string> text = tape::read_file(recording / kManifestName);
  return text ? std::optional(parse_manifest(*text)) : std::nullopt;
}

bool write_manifest(const std::filesystem::path& recording, const Manifest& manifest) {
  return tape::replace_file(recording / kManifestName, manifest_text(manifest));
}

}  // namespace ranktape::job
