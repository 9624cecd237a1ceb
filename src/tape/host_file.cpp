#include "tape/host_file.h"

#include <fmt/core.h>
#include <zstd.h>

#include <fcntl.h>
#include <cstring>
#include <map>
#include <memory>

#include "tape/error.h"
#include "tape/files.h"
#include "tape/json.h"
#include "tape/settings.h"

namespace ranktape::tape {

RANKTAPE_JSON(Anchor, ticks, monotonic_ns, realtime_ns)
RANKTAPE_JSON(Binary, path, build_id, file_bytes, file_modified_ns, bias, low, high)
RANKTAPE_JSON(RawStack, tid, stack_pointer, addresses, truncated)
RANKTAPE_JSON(ThreadView, tid, name, state, quiet_ns, poll_idle_ns, asleep_ns, processor_share, system_call,
              arguments, mutex_owner, descriptor)
RANKTAPE_JSON(WorkerView, handle, idle_ns)
RANKTAPE_JSON(Fate, dead, replaced, after_stop, died_alone, wait_status, time_ns, oom_kills,
              stuck_in_handler_ns, left_handler)
RANKTAPE_JSON(FileSystem, mount, type, bytes, free_bytes)
RANKTAPE_JSON(FaultFile, system, exists, bytes, modified_ns)
RANKTAPE_JSON(ProcessView, pid, parent_pid, seen_ns, first_resident_bytes, resident_bytes, stopped_ns,
              threads, all_threads, workers, stacks, stacks_ns, stacks_current, stack_trouble, ending_stack,
              binaries, mapped, fault_file, shared_memory, fate)
RANKTAPE_JSON(HostView, name, watcher_pid, now, processes, request, finished, memory_bytes)

namespace {

constexpr std::string_view kRecordMagic = "RANKHOST";
constexpr uint64_t kMostRecordBytes = kMostBytes;

enum class RecordKind : uint16_t { host, view, tables, ending, events };

struct RecordHeader {
  std::array<char, 8> magic;
  uint16_t version;
  RecordKind kind;
  uint32_t process;
  uint64_t bytes;  // of the zstd frame that follows
  uint64_t check;

  uint64_t expected_check() const {
    return mix(mix(mix(version, static_cast<uint64_t>(kind)), process), bytes);
  }
};
static_assert(sizeof(RecordHeader) == 32);

class RecordWriter {
 public:
  RecordWriter() {
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void add(RecordKind kind, size_t process, std::string_view plain) {
    const size_t start = bytes.size();
    const size_t room = ZSTD_compressBound(plain.size());
    bytes.resize(start + sizeof(RecordHeader) + room);
    const size_t packed = ZSTD_compress2(context_.get(), &bytes[start + sizeof(RecordHeader)], room,
                                         plain.data(), plain.size());
    if (ZSTD_isError(packed) != 0) throw std::runtime_error(ZSTD_getErrorName(packed));
    RecordHeader header{{}, kVersion, kind, static_cast<uint32_t>(process), packed, 0};
    kRecordMagic.copy(header.magic.data(), header.magic.size());
    header.check = header.expected_check();
    std::memcpy(&bytes[start], &header, sizeof header);
    bytes.resize(start + sizeof header + packed);
  }

  // MessagePack, because paths and thread names need not be UTF-8.
  void add_view(RecordKind kind, size_t process, const nlohmann::json& view) {
    std::string plain;
    nlohmann::json::to_msgpack(view, plain);
    add(kind, process, plain);
  }

  std::string bytes;

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

std::string unpack(std::string_view frame) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMostRecordBytes) throw UserError("it claims an impossible size");
  std::string plain(size, '\0');
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (ZSTD_decompressDCtx(context.get(), plain.data(), size, frame.data(), frame.size()) != size)
    throw UserError("its checksum is wrong");
  return plain;
}

struct PartialProcess {
  RecordedProcess process;
  unsigned records = 0;  // a bit per RecordKind
};

constexpr unsigned bit(RecordKind kind) { return 1U << static_cast<unsigned>(kind); }

void read_record(const RecordHeader& header, std::string_view frame, HostFile& file,
                 std::map<uint32_t, PartialProcess>& partials) {
  const std::string plain = unpack(frame);
  if (header.kind == RecordKind::host) {
    file.host = nlohmann::json::from_msgpack(plain).get<HostView>();
    return;
  }
  PartialProcess& partial = partials[header.process];
  if (header.kind == RecordKind::view) {
    partial.process.view = nlohmann::json::from_msgpack(plain).get<ProcessView>();
  } else {
    read_image(plain, partial.process.tape);
  }
  partial.records |= bit(header.kind);
  partial.process.index = header.process;
}

template <typename Test>
std::optional<std::string> read_records(const std::filesystem::path& path, Test is_wanted) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  const off_t size = lseek(file.get(), 0, SEEK_END);
  std::string bytes;
  for (off_t at = 0; at < size;) {
    RecordHeader header{};
    if (pread(file.get(), &header, sizeof header, at) != sizeof header ||
        header.check != header.expected_check() ||
        header.bytes > static_cast<uint64_t>(size - at) - sizeof header)
      return read_file(path);
    const size_t length = sizeof header + header.bytes;
    if (header.kind == RecordKind::host || is_wanted(header)) {
      bytes.resize(bytes.size() + length);
      if (pread(file.get(), &bytes[bytes.size() - length], length, at) != static_cast<ssize_t>(length))
        return read_file(path);
    }
    at += static_cast<off_t>(length);
  }
  return bytes;
}

}  // namespace

std::string encode_host_file(const HostView& host, std::span<const ProcessImages* const> processes) {
  RecordWriter writer;
  writer.add_view(RecordKind::host, 0, host);
  for (size_t i = 0; i < processes.size(); i++) {
    writer.add_view(RecordKind::view, i, processes[i]->view);
    writer.add(RecordKind::tables, i, processes[i]->tables);
    writer.add(RecordKind::ending, i, processes[i]->ending);
  }
  for (size_t i = 0; i < processes.size(); i++)
    if (!processes[i]->events.empty()) writer.add(RecordKind::events, i, processes[i]->events);
  // The host's record closes the file too: either copy will do, and a cut between two records shows.
  writer.add_view(RecordKind::host, 1, host);
  return std::move(writer.bytes);
}

std::optional<std::string> read_without_events(const std::filesystem::path& path) {
  return read_records(path, [](const RecordHeader& header) { return header.kind != RecordKind::events; });
}

std::optional<std::string> read_one_process(const std::filesystem::path& path, uint32_t index) {
  return read_records(path, [&](const RecordHeader& header) { return header.process == index; });
}

std::optional<HostView> decode_host(std::string_view bytes) {
  RecordHeader header{};
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return decode_host_file(bytes.substr(0, sizeof header + header.bytes), false).host;
}

HostFile decode_host_file(std::string_view bytes, bool with_events) {
  HostFile file;
  std::map<uint32_t, PartialProcess> partials;
  bool closed = false;
  for (size_t at = 0; bytes.size() - at >= sizeof(RecordHeader);) {
    RecordHeader header{};
    std::memcpy(&header, bytes.data() + at, sizeof header);
    if (!bytes.substr(at).starts_with(kRecordMagic) || header.check != header.expected_check()) {
      const size_t next = std::min(bytes.find(kRecordMagic, at + 1), bytes.size());
      file.damage.push_back(fmt::format("bytes {} to {} are corrupt", at, next - 1));
      at = next;
      continue;
    }
    if (header.version > kVersion)
      throw UserError(fmt::format("it has format {}, and this ranktape reads up to {}; use a newer ranktape",
                                  header.version, kVersion));
    if (header.bytes > bytes.size() - at - sizeof header) break;
    try {
      const std::string_view frame = bytes.substr(at + sizeof header, header.bytes);
      if (header.kind < RecordKind::events || (header.kind == RecordKind::events && with_events)) {
        read_record(header, frame, file, partials);
      } else {
        unpack(frame);  // damage is told, whoever asks
      }
    } catch (const std::exception& error) {
      file.damage.push_back(fmt::format("the record at byte {} is corrupt: {}", at, error.what()));
    }
    closed = header.kind == RecordKind::host && header.process == 1;
    at += sizeof header + header.bytes;
  }
  if (!closed) file.damage.push_back(fmt::format("the file is cut short at byte {}", bytes.size()));

  constexpr unsigned whole = bit(RecordKind::view) | bit(RecordKind::tables) | bit(RecordKind::ending);
  file.processes.reserve(partials.size());
  for (auto& [index, partial] : partials)
    if ((partial.records & whole) == whole) file.processes.push_back(std::move(partial.process));
  file.lost_processes = !file.host || file.processes.size() != file.host->processes;
  return file;
}

}  // namespace ranktape::tape
