#include "probe/tables/modules.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "probe/core/dynamic_section.h"
#include "probe/core/events.h"
#include "probe/core/system.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

// Private companions of the tape's entries.
struct Tracked {
  const void* headers;  // tell it from all that are loaded with it
  uint64_t key;         // and from those that were there before
  uint64_t scan;        // the last one that found it
  uint64_t variables;   // where its constants end
  uint64_t mark;
  bool is_runtime;
};

// All of this is guarded by the loader's lock.
constinit Tracked* tracked = nullptr;
constinit uint64_t scans = 0;
constinit uint64_t loads_seen = 0;
constinit uint64_t unloads_seen = 0;
constinit size_t entries_used = 0;

std::string_view path_of(const tape::Module& module) { return &recorder.tape.text[module.path]; }

bool is_loaded(const tape::Module& module) { return tape::load(module.seen) != 0 && module.unloaded == 0; }

// A file's name is no evidence: libmpi_helpers.so may be the program's own. So each library is known by a
// function that it alone defines, and a component of Open MPI by the structure that is named after its file.
bool is_runtime_module(const dl_phdr_info& info) {
  const DynamicSection section(info);
  for (const char* name :
       {"PMPI_Initialized", "pshmem_init", "opal_progress", "orte_init", "PMIx_Init", "ucs_status_string",
        "ucp_init_version", "uct_md_open", "ucc_init_version", "fi_getinfo", "fi_prov_ini", "psm_init",
        "psm2_init", "ibv_open_device", "rdma_create_id"})
    if (section.find(name) != nullptr) return true;
  std::string_view file = info.dlpi_name;
  file.remove_prefix(file.rfind('/') + 1);
  if (!file.starts_with("mca_")) return false;
  std::array<char, NAME_MAX> component;
  format_into(component, "%.*s_component", static_cast<int>(std::min(file.find('.'), file.size())),
              file.data());
  return section.find(component.data()) != nullptr;
}

// The loader makes the start of the writable segment read-only once it has relocated it.
uint64_t start_of_variables(const dl_phdr_info& info) {
  uint64_t start = UINT64_MAX;
  for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type == PT_GNU_RELRO) return info.dlpi_addr + segment.p_vaddr + segment.p_memsz;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0)
      start = std::min(start, info.dlpi_addr + segment.p_vaddr);
  }
  return start;
}

const tape::Module* module_at(uint64_t address) {
  for (const tape::Module& module : recorder.tape.modules.first(tape::load(entries_used)))
    if (is_loaded(module) && address >= module.low && address < module.high) return &module;
  return nullptr;
}

void read_build_id(const dl_phdr_info& info, tape::Module& module) {
  for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
    const auto aligned = [&](uint64_t offset) { return (offset + alignment - 1) / alignment * alignment; };
    const auto* notes = reinterpret_cast<const uint8_t*>(info.dlpi_addr + segment.p_vaddr);
    for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const uint64_t contents = aligned(at + sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && note.n_descsz <= module.build_id.size() &&
          contents + note.n_descsz <= segment.p_memsz) {
        module.build_id_bytes = note.n_descsz;
        std::copy_n(notes + contents, note.n_descsz, module.build_id.begin());
        return;
      }
      at = aligned(contents + note.n_descsz);
    }
  }
}

void describe_file(const char* name, tape::Module& module) {
  const char* file = name[0] != '\0' ? name : "/proc/self/exe";
  Path path{};
  if (name[0] == '\0') {
    if (readlink(file, path.data(), path.size() - 1) < 0) path[0] = '\0';
  } else if (name[0] == '/' || realpath(name, path.data()) == nullptr) {
    copy_text(path, name);
  }
  module.path = intern_text(path.data());
  if (struct stat status{}; stat(file, &status) == 0) {
    module.file_bytes = static_cast<uint64_t>(status.st_size);
    module.file_modified_ns = tape::to_ns(status.st_mtim);
  }
}

void emit_module(tape::EventType type, const tape::Module& module) {
  emit_rare({.type = type,
             .layer = tape::Layer::os,
             .values = {module.path, module.low, module.high - module.low}});
}

// An unused entry, or else the one that was unloaded longest ago.
tape::Module* free_entry() {
  if (entries_used < recorder.tape.modules.size()) {
    tape::store(entries_used, entries_used + 1);
    return &recorder.tape.modules[entries_used - 1];
  }
  tape::Module* oldest = nullptr;
  for (tape::Module& module : recorder.tape.modules)
    if (module.unloaded != 0 && (oldest == nullptr || module.unloaded < oldest->unloaded)) oldest = &module;
  return oldest;
}

uint64_t key_of(const dl_phdr_info& info) { return hash_text(info.dlpi_name, info.dlpi_addr); }

// Modules come in the order of the last scan, so the search begins where the one before ended.
Tracked* find_tracked(const dl_phdr_info& info, bool may_be_another) {
  static constinit size_t last = 0;
  for (size_t step = 0; step < entries_used; step++) {
    if (++last >= entries_used) last = 0;
    if (tracked[last].headers == info.dlpi_phdr && is_loaded(recorder.tape.modules[last]) &&
        (!may_be_another || tracked[last].key == key_of(info)))
      return &tracked[last];
  }
  return nullptr;
}

int note_module(dl_phdr_info* info, size_t /*size*/, void* may_have_been_replaced) {
  if (Tracked* known = find_tracked(*info, *static_cast<bool*>(may_have_been_replaced))) {
    known->scan = scans;
    return 0;
  }
  tape::Module* entry = free_entry();
  if (entry == nullptr) {
    note_loss(tape::Loss::modules);
    return 0;
  }
  const AddressRange range = range_of(*info);
  tape::Module module{.seen = now(), .bias = info->dlpi_addr, .low = range.low, .high = range.high};
  read_build_id(*info, module);
  describe_file(info->dlpi_name, module);
  tracked[entry - recorder.tape.modules.data()] = {
      info->dlpi_phdr, key_of(*info), scans, start_of_variables(*info), 0, is_runtime_module(*info)};
  publish(*entry, module);
  emit_module(tape::EventType::library_load, module);
  return 0;
}

int scan_under_lock(dl_phdr_info* first, size_t /*size*/, void* /*unused*/) {
  const uint64_t loads = first->dlpi_adds - std::exchange(loads_seen, first->dlpi_adds);
  uint64_t unloads = first->dlpi_subs - std::exchange(unloads_seen, first->dlpi_subs);
  if (loads == 0 && unloads == 0) return 1;
  scans++;
  bool may_have_been_replaced = loads != 0 && unloads != 0;
  dl_iterate_phdr(note_module, &may_have_been_replaced);
  for (size_t i = 0; i < entries_used; i++) {
    tape::Module& module = recorder.tape.modules[i];
    if (!is_loaded(module) || tracked[i].scan == scans) continue;
    module.unloaded = now();
    emit_module(tape::EventType::library_unload, module);
    unloads--;
  }
  // One may have gone and come back to its place.
  for (size_t i = 0; i < entries_used && unloads != 0; i++) tracked[i].mark = 0;
  return 1;
}

}  // namespace

bool start_modules() {
  loads_seen = unloads_seen = entries_used = 0;
  tracked = reserve<Tracked>(recorder.tape.modules.size());
  return tracked != nullptr;
}

void scan_modules() {
  const KeepErrno keep_errno;
  dl_iterate_phdr(scan_under_lock, nullptr);
}

uint64_t* mark_of(const dl_phdr_info& module) {
  Tracked* known = module.dlpi_adds == loads_seen ? find_tracked(module, false) : nullptr;
  return known != nullptr ? &known->mark : nullptr;
}

AddressRange range_of(const dl_phdr_info& module) {
  AddressRange range{UINT64_MAX, 0};
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    range.low = std::min(range.low, module.dlpi_addr + segment.p_vaddr / tape::kPage * tape::kPage);
    range.high = std::max(range.high, module.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return range;
}

std::string_view module_path_at(uint64_t address) {
  const tape::Module* module = module_at(address);
  return module != nullptr ? path_of(*module) : std::string_view();
}

AddressRange module_range_at(uint64_t address) {
  const tape::Module* module = module_at(address);
  return module != nullptr ? AddressRange{module->low, module->high} : AddressRange{};
}

void scan_modules_for(uint64_t address) {
  if (module_at(address) == nullptr) scan_modules();
}

bool is_constant_of_module(uint64_t address) {
  const tape::Module* module = module_at(address);
  return module != nullptr && address < tracked[module - recorder.tape.modules.data()].variables;
}

bool is_runtime_code(uint64_t address) {
  const tape::Module* module = module_at(address);
  return module != nullptr && tracked[module - recorder.tape.modules.data()].is_runtime;
}

}  // namespace ranktape::probe
