// Which files make up a recording. Those that did not fit into its directory count too, if this host keeps
// them, so that a job is still watched and diagnosed when its disk is full.
#pragma once

#include "job/load/manifest_file.h"
#include "tape/io/kept_files.h"

namespace ranktape::job {

// Nothing if the recording has no readable job.json to say where they would be, or is a snapshot.
std::optional<tape::KeptFiles> kept_files_of(const std::filesystem::path& recording);

// Sorted by name. A kept file takes the place of the recording's file of the same name.
std::vector<std::filesystem::path> files_of(const std::filesystem::path& recording);

// Like write_manifest(), but if the recording has one that cannot be replaced, the new one is kept on this
// host.
bool update_manifest(const std::filesystem::path& recording, const Manifest& manifest);

// For the user: that the disk was full, and where files were found outside the recording.
std::vector<std::string> notes_on_files(const std::filesystem::path& recording,
                                        const std::vector<std::filesystem::path>& files);

}  // namespace ranktape::job
