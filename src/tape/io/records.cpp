#include "tape/io/records.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <zstd.h>

#include <sys/stat.h>
#include <cstring>

#include "base/error.h"
#include "tape/format/variables.h"

namespace ranktape::tape {
namespace {

constexpr std::string_view kRecordMagic = "RANKHOST";
// Limits on how much a file may unpack to. Real files expand by a factor of 3 to 50.
constexpr uint64_t kLeastAllowance = uint64_t{64} << 20;
constexpr uint64_t kMostExpansion = 200;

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

std::string read_at(const FilePart& part, uint64_t at, uint64_t bytes) {
  std::string block(std::min(bytes, part.bytes - std::min(part.bytes, at)), '\0');
  size_t done = 0;
  for (ssize_t got = 0; done < block.size() &&
                        (got = TEMP_FAILURE_RETRY(pread(part.holder->get(), &block[done], block.size() - done,
                                                        static_cast<off_t>(part.offset + at + done)))) > 0;)
    done += static_cast<size_t>(got);
  block.resize(done);
  return block;
}

}  // namespace

void append_record(std::string& file, RecordKind kind, size_t process, std::string_view plain) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const size_t start = file.size();
  const size_t room = ZSTD_compressBound(plain.size());
  file.resize(start + sizeof(RecordHeader) + room);
  const size_t packed =
      ZSTD_compress2(context.get(), &file[start + sizeof(RecordHeader)], room, plain.data(), plain.size());
  if (ZSTD_isError(packed) != 0) throw std::runtime_error(ZSTD_getErrorName(packed));
  RecordHeader header{{}, kVersion, kind, static_cast<uint32_t>(process), packed, 0};
  kRecordMagic.copy(header.magic.data(), header.magic.size());
  header.check = header.expected_check();
  std::memcpy(&file[start], &header, sizeof header);
  file.resize(start + sizeof header + packed);
}

std::optional<std::string> read_part(const FilePart& part) {
  return part.holder ? read_at(part, 0, part.bytes) : read_file(part.path);
}

RecordFile::RecordFile(FilePart part) : part_(std::move(part)) {
  if (!part_.holder) {
    // O_NONBLOCK: a FIFO under the expected name must not hang the reader.
    part_.holder = std::make_shared<Descriptor>(open(part_.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (struct stat status{}; is_open() && fstat(part_.holder->get(), &status) == 0)
      part_.bytes = static_cast<uint64_t>(status.st_size);
  }
  allowance_ = kLeastAllowance + kMostExpansion * part_.bytes;
}

std::string RecordFile::read(uint64_t at, uint64_t bytes) const { return read_at(part_, at, bytes); }

uint64_t RecordFile::find_header(uint64_t from) const {
  constexpr uint64_t kBlock = 1 << 12;
  for (; from < size(); from += kBlock)
    if (const size_t at = read(from, kBlock + kRecordMagic.size()).find(kRecordMagic);
        at != std::string::npos)
      return from + at;
  return size();
}

std::optional<Record> RecordFile::next(const std::optional<Record>& earlier) {
  for (uint64_t at = earlier ? earlier->at + sizeof(RecordHeader) + earlier->bytes : 0;;) {
    const std::string bytes = read(at, sizeof(RecordHeader));
    if (bytes.size() < sizeof(RecordHeader)) return std::nullopt;
    RecordHeader header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    if (!bytes.starts_with(kRecordMagic) || header.check != header.expected_check()) {
      const uint64_t found = find_header(at + 1);
      damage.push_back(fmt::format("bytes {} to {} are corrupt", at, found - 1));
      at = found;
      continue;
    }
    if (header.version > kVersion)
      throw UserError(fmt::format("it has format {}, and this ranktape reads up to {}; use a newer ranktape",
                                  header.version, kVersion));
    if (header.bytes > size() - at - sizeof header) return std::nullopt;
    return Record{header.kind, header.process, at, header.bytes};
  }
}

std::string RecordFile::unpack(const Record& record) {
  const std::string frame = read(record.at + sizeof(RecordHeader), std::min(record.bytes, kMostBytes / 4));
  const uint64_t claimed = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (claimed > std::min(allowance_, kMostBytes / 4)) throw UserError("it claims an impossible size");
  allowance_ -= claimed;
  std::string plain(claimed, '\0');
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (ZSTD_decompressDCtx(context.get(), plain.data(), claimed, frame.data(), frame.size()) != claimed)
    throw UserError("its checksum is wrong");
  return plain;
}

}  // namespace ranktape::tape
