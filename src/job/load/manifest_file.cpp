#include "job/load/manifest_file.h"

#include "base/error.h"
#include "tape/io/files.h"
#include "tape/io/json.h"

// A variable that is taken out of the environment is null.
template <>
struct nlohmann::adl_serializer<ranktape::job::Settings> {
  static void to_json(json& object, const ranktape::job::Settings& settings) {
    object = json::object();
    for (const auto& [name, value] : settings) object[name] = value ? json(*value) : json();
  }
  static void from_json(const json& object, ranktape::job::Settings& settings) {
    for (const auto& [name, value] : object.get_ref<const json::object_t&>())
      settings[name] = value.is_null() ? std::nullopt : std::optional(value.get<std::string>());
  }
};

namespace ranktape::job {

NLOHMANN_JSON_SERIALIZE_ENUM(Blame, {{Blame::unknown, "unknown"},
                                     {Blame::program, "program"},
                                     {Blame::library, "library"},
                                     {Blame::environment, "environment"}})
RANKTAPE_JSON(Place, rank, function, file, line, callee)
RANKTAPE_JSON(Finding, kind, proven, culprits_proven, blame, world, summary, culprits, victims, where,
              evidence, advice)
NLOHMANN_JSON_SERIALIZE_ENUM(Bisection::Verdict, {{Bisection::Verdict::unfinished, "unfinished"},
                                                  {Bisection::Verdict::cured, "cured"},
                                                  {Bisection::Verdict::no_cure, "no-cure"},
                                                  {Bisection::Verdict::no_failure, "no-failure"},
                                                  {Bisection::Verdict::nothing_to_try, "nothing-to-try"},
                                                  {Bisection::Verdict::program, "program"}})
RANKTAPE_JSON(Trial, settings, change, runs, failures, failure, obstacle)
RANKTAPE_JSON(Cure, settings, change, cost, line, runs, luck, is_confirmed)
RANKTAPE_JSON(Bisection, verdict, trials, cure, stopped_by, untried, notes)
RANKTAPE_JSON(Manifest, version, command, id, array_id, user, start_ns, end_ns, hang_after_ns, status,
              command_signal, interrupt, ended_hang, is_snapshot, stop_time_ns, withdrawn, ended_for, clock,
              tapes, library, rules, seed, ignored, own, notes, is_damaged, bisection)
RANKTAPE_JSON(Synopsis, kind, hosts, program, start_ns, end_ns, is_complete, is_uneventful)

namespace {

constexpr const char* kCorruptManifest = "it is cut short or corrupt";

Manifest manifest_in(const nlohmann::json& json) {
  auto manifest = json.get<Manifest>();
  for (Finding& finding : manifest.withdrawn) {
    finding.outcome = Outcome::healthy;
    finding.withdrawn = true;
  }
  return manifest;
}

std::string manifest_file_text(ManifestFile file) {
  file.manifest.version = tape::kVersion;
  nlohmann::json json = file.manifest;
  if (file.manifest.bisection.trials.empty()) json.erase("bisection");
  if (file.synopsis) {
    nlohmann::json& synopsis = json["synopsis"] = *file.synopsis;
    synopsis["outcome"] = name(file.synopsis->outcome);
    // As text, because a tool that rewrites JSON may round a number of 64 bits.
    synopsis["contents"] = std::to_string(file.contents);
  }
  return json.dump(1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Manifest parse_manifest(std::string_view text) {
  try {
    return manifest_in(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception&) {
    throw UserError(kCorruptManifest);
  }
}

std::optional<ManifestFile> parse_manifest_file(std::string_view text) {
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    if (!json.contains("version") || !json.contains("hang_after_ns")) return std::nullopt;
    ManifestFile file{manifest_in(json)};
    if (const auto saved = json.find("synopsis"); saved != json.end())
      if (const std::optional<Outcome> outcome = outcome_named(saved->value("outcome", ""))) {
        file.synopsis = saved->get<Synopsis>();
        file.synopsis->outcome = *outcome;
        file.contents = std::strtoull(saved->value("contents", "").c_str(), nullptr, 10);
      }
    return file;
  } catch (const nlohmann::json::exception&) {
    throw UserError(kCorruptManifest);
  }
}

std::string manifest_text(Manifest manifest) { return manifest_file_text({std::move(manifest)}); }

std::optional<Manifest> read_manifest(const std::filesystem::path& recording) {
  const std::optional<std::string> text = tape::read_file(recording / kManifestName);
  return text ? std::optional(parse_manifest(*text)) : std::nullopt;
}

bool write_manifest(const std::filesystem::path& recording, const Manifest& manifest) {
  return tape::replace_file(recording / kManifestName, manifest_text(manifest));
}

bool write_manifest_file(const std::filesystem::path& recording, const ManifestFile& file) {
  return tape::replace_file(recording / kManifestName, manifest_file_text(file));
}

}  // namespace ranktape::job
