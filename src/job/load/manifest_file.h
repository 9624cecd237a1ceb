// job.json, which holds a job's Manifest, and once the job has ended its Synopsis.
#pragma once

#include <filesystem>
#include <optional>

#include "job/model/manifest.h"
#include "job/model/synopsis.h"

namespace ranktape::job {

inline constexpr const char* kManifestName = "job.json";

// Throws UserError if it is damaged.
Manifest parse_manifest(std::string_view text);
std::string manifest_text(Manifest manifest);
// Nothing if there is none. Throws UserError if it is damaged.
std::optional<Manifest> read_manifest(const std::filesystem::path& recording);

// Leaves the reason for a failure in errno. A synopsis that was there is dropped.
bool write_manifest(const std::filesystem::path& recording, const Manifest& manifest);

struct ManifestFile {
  Manifest manifest;
  std::optional<Synopsis> synopsis;
  uint64_t contents = 0;  // of the recording when the synopsis was made, as in StoredRecording
};

// Nothing if it is another program's JSON. Throws UserError if it is damaged.
std::optional<ManifestFile> parse_manifest_file(std::string_view text);
bool write_manifest_file(const std::filesystem::path& recording, const ManifestFile& file);

}  // namespace ranktape::job
