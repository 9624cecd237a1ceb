#include "job/load/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>

#include "base/error.h"
#include "base/quantities.h"
#include "base/shared_library.h"

namespace ranktape::job {
namespace {

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

void load_libarchive() { load_library("libarchive.so.13", "read or write a bundle or a compressed core"); }

std::string_view error_of(archive* handle) {
  const char* text = RANKTAPE_LOADED(archive_error_string)(handle);
  return text != nullptr ? text : "no reason is given";
}

class Scratch {
 public:
  Scratch() {
    const char* given = getenv("TMPDIR");
    directory_ = given != nullptr && given[0] != '\0' ? given : "/tmp";
    std::string name = directory_ + "/ranktape-XXXXXX";
    file = tape::Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!file || unlink(name.c_str()) != 0) fail();
  }

  // Zeros, of which cores are mostly made, take no room.
  void append(std::string_view block) {
    const bool is_hole = block.find_first_not_of('\0') == std::string_view::npos;
    bytes += block.size();
    if (is_hole ? lseek(file.get(), static_cast<off_t>(bytes), SEEK_SET) < 0
                : !tape::write_all(file.get(), block))
      fail();
  }

  tape::Descriptor finish() {
    if (ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) fail();
    return std::move(file);
  }

  tape::Descriptor file;
  uint64_t bytes = 0;

 private:
  [[noreturn]] void fail() const {
    throw UserError(fmt::format("it cannot be unpacked in {}: {}. Set TMPDIR to a directory with room",
                                directory_, std::strerror(errno)));
  }

  std::string directory_;
};

// Empty at the end, and at damage, after which `is_whole` is false.
std::string_view next_block(archive* reader, std::string& buffer, bool& is_whole) {
  buffer.resize(1 << 16);
  const ssize_t got = RANKTAPE_LOADED(archive_read_data)(reader, buffer.data(), buffer.size());
  is_whole = got >= 0;
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))};
}

// What comes before any damage is still a core that is cut short.
tape::Descriptor unpack_core(archive* reader) {
  std::string buffer;
  bool is_whole = true;
  std::string_view block = next_block(reader, buffer, is_whole);
  if (!block.starts_with(ELFMAG)) return tape::Descriptor();
  Scratch scratch;
  for (; !block.empty(); block = next_block(reader, buffer, is_whole)) scratch.append(block);
  return scratch.finish();
}

std::vector<tape::FilePart> unpack_members(archive* reader, archive_entry* entry) {
  Scratch scratch;
  std::vector<tape::FilePart> members;
  std::string buffer;
  uint64_t claimed = 0;
  bool is_whole = true;
  int status = ARCHIVE_OK;
  for (; is_whole && status >= ARCHIVE_WARN && status != ARCHIVE_EOF;
       status = RANKTAPE_LOADED(archive_read_next_header)(reader, &entry)) {
    claimed +=
        std::min(static_cast<uint64_t>(RANKTAPE_LOADED(archive_entry_size)(entry)), 2 * kMostBundleBytes);
    if (claimed > kMostBundleBytes || members.size() == kMostBundleFiles)
      throw UserError(fmt::format("it unpacks to more than a bundle may, which is {} in {} files",
                                  size_text(kMostBundleBytes), kMostBundleFiles));
    const char* name = RANKTAPE_LOADED(archive_entry_filetype)(entry) == AE_IFREG
                           ? RANKTAPE_LOADED(archive_entry_pathname)(entry)
                           : nullptr;
    const uint64_t start = scratch.bytes;
    for (std::string_view block; !(block = next_block(reader, buffer, is_whole)).empty();)
      scratch.append(block);
    members.push_back({name != nullptr ? file_name(name) : "", nullptr, start, scratch.bytes - start});
    if (!is_whole) break;
  }
  if (!is_whole || status != ARCHIVE_EOF)
    throw UserError(fmt::format("it is cut short or damaged: {}. Copy it again", error_of(reader)));
  const auto holder = std::make_shared<const tape::Descriptor>(scratch.finish());
  for (tape::FilePart& member : members) member.holder = holder;
  return members;
}

}  // namespace

Unpacked unpack(const tape::Descriptor& file) {
  load_libarchive();
  const Reader reader(RANKTAPE_LOADED(archive_read_new)(), RANKTAPE_LOADED(archive_read_free));
  for (const auto support :
       {RANKTAPE_LOADED(archive_read_support_filter_zstd), RANKTAPE_LOADED(archive_read_support_filter_lz4),
        RANKTAPE_LOADED(archive_read_support_filter_xz), RANKTAPE_LOADED(archive_read_support_filter_gzip),
        RANKTAPE_LOADED(archive_read_support_format_tar), RANKTAPE_LOADED(archive_read_support_format_raw)})
    support(reader.get());
  archive_entry* entry = nullptr;
  if (RANKTAPE_LOADED(archive_read_open_fd)(reader.get(), file.get(), 1 << 16) != ARCHIVE_OK ||
      RANKTAPE_LOADED(archive_read_next_header)(reader.get(), &entry) < ARCHIVE_WARN || entry == nullptr)
    throw UserError(fmt::format("it is cut short or damaged: {}. Copy it again", error_of(reader.get())));
  if (RANKTAPE_LOADED(archive_format)(reader.get()) == ARCHIVE_FORMAT_RAW)
    return {{}, unpack_core(reader.get())};
  return {unpack_members(reader.get(), entry), tape::Descriptor()};
}

struct ArchiveWriter::State {
  std::filesystem::path path;
  std::string draft = path.string() + ".XXXXXX";
  tape::Descriptor file{mkostemp(draft.data(), O_CLOEXEC)};
  std::unique_ptr<archive, decltype(&archive_write_free)> writer{nullptr, nullptr};

  void check(bool has_worked) const {
    if (has_worked) return;
    const int reason = writer && RANKTAPE_LOADED(archive_errno)(writer.get()) > 0
                           ? RANKTAPE_LOADED(archive_errno)(writer.get())
                           : errno;
    throw UserError(fmt::format("cannot write {}: {}. Choose another file with -o", path.string(),
                                std::strerror(reason)));
  }
};

ArchiveWriter::ArchiveWriter(std::filesystem::path path) {
  load_libarchive();
  state_.reset(new State{std::move(path)});
  state_->check(static_cast<bool>(state_->file));
  state_->writer = {RANKTAPE_LOADED(archive_write_new)(), RANKTAPE_LOADED(archive_write_free)};
  archive* writer = state_->writer.get();
  RANKTAPE_LOADED(archive_write_add_filter_zstd)(writer);
  RANKTAPE_LOADED(archive_write_set_format_gnutar)(writer);
  RANKTAPE_LOADED(archive_write_set_bytes_in_last_block)(writer, 1);
  state_->check(RANKTAPE_LOADED(archive_write_open_fd)(writer, state_->file.get()) == ARCHIVE_OK);
}

ArchiveWriter::~ArchiveWriter() { unlink(state_->draft.c_str()); }

void ArchiveWriter::add(const std::string& name, std::string_view bytes) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(
      RANKTAPE_LOADED(archive_entry_new)(), RANKTAPE_LOADED(archive_entry_free));
  RANKTAPE_LOADED(archive_entry_set_pathname)(entry.get(), name.c_str());
  RANKTAPE_LOADED(archive_entry_set_mode)(entry.get(), AE_IFREG | 0644);
  RANKTAPE_LOADED(archive_entry_set_size)(entry.get(), static_cast<int64_t>(bytes.size()));
  RANKTAPE_LOADED(archive_entry_set_mtime)(entry.get(), std::time(nullptr), 0);
  state_->check(RANKTAPE_LOADED(archive_write_header)(state_->writer.get(), entry.get()) >= ARCHIVE_WARN &&
                RANKTAPE_LOADED(archive_write_data)(state_->writer.get(), bytes.data(), bytes.size()) ==
                    static_cast<ssize_t>(bytes.size()));
}

void ArchiveWriter::finish() {
  state_->check(RANKTAPE_LOADED(archive_write_close)(state_->writer.get()) == ARCHIVE_OK &&
                fsync(state_->file.get()) == 0 && rename(state_->draft.c_str(), state_->path.c_str()) == 0);
}

}  // namespace ranktape::job
