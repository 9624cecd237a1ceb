#include "cli/commands/collect_payload.h"

#include <fmt/core.h>

#include "job/load/recording.h"
#include "tape/io/host_file.h"
#include "tape/io/json.h"
#include "tape/io/kept_files.h"

namespace ranktape::cli {

RANKTAPE_JSON(SentFile, name, bytes, written_ns, was_kept)
RANKTAPE_JSON(HostPayload, host, files)

bool is_collected(const std::filesystem::path& path, bool was_kept) {
  return tape::is_written_for_host(path) || (was_kept && path.filename() == job::kManifestName);
}

std::string encode_payload(const HostPayload& payload) { return tape::packed(payload); }

HostPayload decode_payload(std::string_view bytes) { return tape::unpacked(bytes).get<HostPayload>(); }

std::string receipt_for(const SentFile& file) {
  return fmt::format("{:016x}", hash_text(file.bytes, hash_text(file.name)));
}

uint64_t time_written(const std::filesystem::path& path) {
  tape::RecordFile file({path});
  return file.is_open() ? tape::read_host_view(file).value_or(tape::HostView{}).now.monotonic_ns : 0;
}

}  // namespace ranktape::cli
