// job.json, which holds a job's Manifest.
#pragma once

#include <filesystem>
#include <optional>

#include "job/model/manifest.h"

namespace ranktape::job {

inline constexpr const char* kManifestName = "job.json";

// Throws UserError if it is damaged.
Manifest parse_manifest(std::string_view text);
std::string manifest_text(Manifest manifest);
// Nothing if there is none. Throws UserError if it is damaged.
std::optional<Manifest> read_manifest(const std::filesystem::path& recording);

// Leaves the reason for a failure in errno.
bool write_manifest(const std::filesystem::path& recording, const Manifest& manifest);

}  // namespace ranktape::job
