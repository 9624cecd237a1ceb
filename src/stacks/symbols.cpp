#include "stacks/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/paths.h"
#include "stacks/binaries.h"
#include "stacks/callees.h"
#include "tape/format/variables.h"
#include "tape/io/json.h"

namespace ranktape::stacks {
namespace {

constexpr int kDeepestScope = 256;

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
}

bool is_openmp_library(std::string_view name) {
  return starts_with_any(name, {"libgomp", "libomp.", "libomp5", "libiomp", "libnvomp", "libcraymp"});
}

bool is_language_library(std::string_view name) {
  return is_openmp_library(name) ||
         starts_with_any(name, {"libc.", "libm.", "libpthread", "libstdc++", "libc++", "libgcc_s",
                                "libgfortran", "libifcore", "libintlc", "libimf.", "ld-linux", "linux-vdso"});
}

// Beside those that a rank knows by name: what they stand on, and their plugins.
bool is_of_runtime(std::string_view module) {
  const std::string_view name = file_name(module);
  return tape::is_runtime_library(module) ||
         starts_with_any(name, {"libevent", "libhwloc", "libprrte", "libopen_mpi", "libmlx", "libefa.",
                                "libcxi", "libhcoll", "hmca_", "libocoms", "libsharp"}) ||
         name.ends_with("-fi.so") || name.find("-rdmav") != std::string_view::npos ||
         module.find("/mpi4py/") != std::string_view::npos;
}

Origin origin_of(std::string_view module, std::string_view source) {
  const std::string_view name = file_name(module);
  if (name.starts_with("libranktape.")) return Origin::recorder;
  if (is_of_runtime(module)) return Origin::runtime;
  const bool of_system = starts_with_any(module, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) ||
                         is_language_library(name) || starts_with_any(source, {"/usr/include/", "/usr/lib/"});
  return of_system ? Origin::system : Origin::user;
}

// Whether a source file is another package's. `unit` is the file that was compiled, and `main` the one that
// has the binary's main function, if any.
bool is_borrowed(std::string_view file, std::string_view unit, std::string_view main) {
  if (!file.starts_with('/') || !unit.starts_with('/')) return false;
  const size_t headers = file.find("/include/");
  if (headers != std::string_view::npos && !is_within(unit, file.substr(0, headers))) return true;
  // The sources of one program share more than a directory as high as /home.
  const std::string_view directory = directory_of(main);
  const std::string_view tree = directory.substr(0, directory.find('/', directory.find('/', 1) + 1));
  return main.starts_with('/') && !is_within(unit, tree);
}

// The name that a programmer would write, where the compiler or MPI has another for it.
std::string readable(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@')));
  if (name.starts_with("_Z")) {
    const std::unique_ptr<char, decltype(&free)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
    return plain ? plain.get() : name;
  }
  if (name.starts_with("PMPI_") || name.starts_with("pshmem_")) name.erase(0, 1);
  return name;
}

// glibc defines its functions under internal names, of which the public ones are aliases.
std::string public_name(std::string_view name) {
  if (name == "do_system") return "system";
  if (name == "__pthread_clockjoin_ex") return "pthread_join";
  if (!name.starts_with("__") && !name.starts_with("_IO_")) return std::string(name);
  for (const std::string_view prefix : {"GI_", "libc_", "isoc99_", "isoc23_", "new_", "IO_new_", "IO_", ""}) {
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  // It also has variants of a function, such as one for each kind of processor.
  for (const std::string_view variant : {"_slow", "_internal", "_sse", "_ssse", "_avx", "_evex", "_erms"})
    name = name.substr(0, name.find(variant));
  return std::string(name);
}

std::string_view text_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute value{};
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &value));
  return text != nullptr ? text : "";
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute value{};
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&die, attribute, &value), &number) == 0 ? number : 0;
}

// The functions that contain `address`, outermost first. In Fortran, a procedure can be nested in one whose
// own code does not contain the address.
bool find_functions(Dwarf_Die scope, Dwarf_Addr address, std::vector<Dwarf_Die>& functions, int depth = 0) {
  Dwarf_Die child{};
  for (bool more = depth < kDeepestScope && dwarf_child(&scope, &child) == 0; more;
       more = dwarf_siblingof(&child, &child) == 0) {
    const int tag = dwarf_tag(&child);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    const bool holds = is_function && dwarf_haspc(&child, address) == 1;
    if (holds && tag == DW_TAG_subprogram) functions.clear();
    if (holds) functions.push_back(child);
    const bool may_nest = is_function || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
                          tag == DW_TAG_module || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
    if ((may_nest && find_functions(child, address, functions, depth + 1)) || holds) return true;
  }
  return false;
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  const std::filesystem::path directory = text_of(unit, DW_AT_comp_dir);
  return (directory.is_absolute() ? directory / file : std::filesystem::path(file)).lexically_normal();
}

}  // namespace

RANKTAPE_JSON(Frame, function, file, line, module, offset, origin, inlined, is_borrowed, callee)
RANKTAPE_JSON(Symbol, name, offset, bytes, is_function, is_exported, is_weak)

struct Symbols::File {
  struct Unit {
    Dwarf_Addr low;
    Dwarf_Addr high;
    Dwarf_Die die;
  };

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl{nullptr, dwfl_end};
  Dwfl_Module* module = nullptr;
  Dwarf_Addr dwarf_bias = 0;
  std::vector<Unit> units;
  std::map<uint64_t, std::vector<Frame>> known;
  std::vector<Symbol> symbols;
  bool is_restored = false;
  std::optional<std::string> main_source;

  bool open(const std::string& path, const tape::Binary& binary) {
    static const Dwfl_Callbacks callbacks{.find_debuginfo = dwfl_standard_find_debuginfo};
    const tape::Descriptor file = open_same_build(path, binary);
    if (!file) return false;
    dwfl.reset(dwfl_begin(&callbacks));
    module = dwfl_report_elf(dwfl.get(), path.c_str(), path.c_str(), fcntl(file.get(), F_DUPFD_CLOEXEC, 0), 0,
                             true);
    dwfl_report_end(dwfl.get(), nullptr, nullptr);
    // libdw's own search needs .debug_aranges, which Clang does not write.
    for (Dwarf_Die* unit = nullptr;
         module != nullptr && (unit = dwfl_module_nextcu(module, unit, &dwarf_bias)) != nullptr;) {
      Unit range{0, 0, *unit};
      Dwarf_Addr base = 0;
      for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &range.low, &range.high)) > 0;)
        if (range.low != 0) units.push_back(range);
    }
    return module != nullptr;
  }

  std::string symbol_at(uint64_t offset) const {
    GElf_Off within = 0;
    GElf_Sym symbol{};
    const char* name = module != nullptr
                           ? dwfl_module_addrinfo(module, offset, &within, &symbol, nullptr, nullptr, nullptr)
                           : nullptr;
    return name != nullptr && within < symbol.st_size ? name : "";
  }

  Unit* unit_at(uint64_t offset) {
    const Dwarf_Addr address = offset - dwarf_bias;
    const auto unit = std::ranges::find_if(
        units, [&](const Unit& range) { return address >= range.low && address < range.high; });
    return unit != units.end() ? &*unit : nullptr;
  }

  std::string source_of_unit_at(uint64_t offset) {
    Unit* unit = unit_at(offset);
    return unit != nullptr ? source_path(unit->die, dwarf_diename(&unit->die)) : "";
  }

  const std::string& source_of_main() {
    for (int i = 1; !main_source && i < dwfl_module_getsymtab(module); i++) {
      GElf_Sym symbol{};
      GElf_Addr offset = 0;
      const char* name = dwfl_module_getsym_info(module, i, &symbol, &offset, nullptr, nullptr, nullptr);
      if (name != nullptr && std::string_view(name) == "main") main_source = source_of_unit_at(offset);
    }
    return main_source ? *main_source : main_source.emplace();
  }

  std::vector<Frame> look_up(uint64_t offset) {
    const std::string symbol = symbol_at(offset);
    std::vector<Frame> frames{{.function = readable(symbol)}};
    const Dwarf_Addr address = offset - dwarf_bias;
    Unit* unit = unit_at(offset);
    if (unit == nullptr) return frames;
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit->die, address); line != nullptr) {
      frames[0].file = source_path(unit->die, dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &frames[0].line);
    }
    Dwarf_Files* sources = nullptr;
    dwarf_getsrcfiles(&unit->die, &sources, nullptr);
    std::vector<Dwarf_Die> functions;
    find_functions(unit->die, address, functions);
    for (size_t i = functions.size(); i-- > 0;) {
      std::string_view name = text_of(functions[i], DW_AT_linkage_name);
      if (!name.starts_with("_Z"))
        name = i == 0 && symbol.starts_with("_Z") ? symbol : text_of(functions[i], DW_AT_name);
      if (!name.empty()) frames.back().function = readable(name);
      if (i == 0) break;
      frames.back().inlined = true;
      const char* caller = dwarf_filesrc(sources, number_of(functions[i], DW_AT_call_file), nullptr, nullptr);
      frames.push_back({.function = readable(symbol),
                        .file = source_path(unit->die, caller),
                        .line = static_cast<int32_t>(number_of(functions[i], DW_AT_call_line))});
    }
    return frames;
  }
};

Symbols::Symbols(Search search) : search_(std::move(search)) {
  // libdw would ask a server for every library, and keep the report of a hang waiting.
  if (!search_.asks_servers) unsetenv("DEBUGINFOD_URLS");
}

Symbols::~Symbols() = default;

Symbols::File& Symbols::file_for(const tape::Binary& binary) {
  std::unique_ptr<File>& file = files_[fmt::format("{} {} {}", binary.path, binary.build_id,
                                                   binary.build_id.empty() ? binary.file_modified_ns : 0)];
  if (file) return *file;
  file = std::make_unique<File>();
  if (file->open(search_.find(binary, false), binary) || !binary.path.starts_with('/') ||
      origin_of(binary.path, "") == Origin::recorder)
    return *file;
  notes_.push_back(fmt::format(
      "{} {}, so its frames have no names or lines. {}Give the build that ran to --exe, or its directory to "
      "--debug-dir.",
      binary.path, access(binary.path.c_str(), R_OK) == 0 ? "has been rebuilt since the run" : "is missing",
      search_.executables.empty() ? "" : "No file of --exe is that build. "));
  return *file;
}

std::vector<std::string> Symbols::saved() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all;
  for (const auto& [key, file] : files_)
    if (file->module != nullptr || file->is_restored)
      all.push_back(tape::packed({{"binary", key}, {"frames", file->known}, {"symbols", file->symbols}}));
  return all;
}

void Symbols::restore(std::string_view one) {
  const nlohmann::json json = tape::unpacked(one);
  auto file = std::make_unique<File>();
  json.at("frames").get_to(file->known);
  json.at("symbols").get_to(file->symbols);
  file->is_restored = true;
  const std::lock_guard lock(mutex_);
  files_.try_emplace(json.at("binary").get<std::string>(), std::move(file));
}

std::vector<std::string> Symbols::notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

std::string Symbol::readable() const { return stacks::readable(name); }

std::span<const Symbol> Symbols::symbols_of(const tape::Binary& binary) {
  const std::lock_guard lock(mutex_);
  File& file = file_for(binary);
  const int count = file.symbols.empty() && file.module != nullptr ? dwfl_module_getsymtab(file.module) : 0;
  for (int i = 1; i < count; i++) {
    GElf_Sym symbol{};
    GElf_Addr offset = 0;
    const char* name = dwfl_module_getsym_info(file.module, i, &symbol, &offset, nullptr, nullptr, nullptr);
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (name == nullptr || symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT)) continue;
    const int binding = GELF_ST_BIND(symbol.st_info);
    file.symbols.push_back({name, offset, symbol.st_size, type == STT_FUNC,
                            binding != STB_LOCAL && GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT,
                            binding != STB_GLOBAL});
  }
  return file.symbols;
}

bool Frame::is_in_libc() const { return file_name(module).starts_with("libc.so"); }
bool Frame::is_in_language_library() const {
  return is_language_library(file_name(module)) || (is_python && file.starts_with("<frozen "));
}
bool Frame::is_in_openmp() const { return is_openmp_library(file_name(module)); }

const std::vector<Frame>& Symbols::frames_at(const tape::Binary& binary, uint64_t address) {
  const std::lock_guard lock(mutex_);
  File& file = file_for(binary);
  const uint64_t offset = address - binary.bias;
  std::vector<Frame>& frames = file.known[offset];
  if (!frames.empty()) return frames;
  frames = file.look_up(offset);
  for (Frame& frame : frames) {
    frame.module = binary.path;
    frame.offset = offset;
    if (frame.is_in_libc()) frame.function = public_name(frame.function);
    const bool is_own_transport =
        file_name(binary.path) == "ranktape" && frame.file.find("/src/transports/") != std::string::npos;
    frame.origin = is_own_transport ? Origin::runtime : origin_of(binary.path, frame.file);
    frame.is_borrowed = frame.origin == Origin::user && frame.line != 0 &&
                        is_borrowed(frame.file, file.source_of_unit_at(offset), file.source_of_main());
  }
  if (frames[0].origin != Origin::runtime)
    frames[0].callee = readable(imported_callee(file.module, offset + 1));
  return frames;
}

}  // namespace ranktape::stacks
