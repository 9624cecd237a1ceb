#include "cli/run/workspace.h"

#include <fmt/chrono.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/error.h"
#include "base/quantities.h"
#include "cli/output.h"
#include "cli/process.h"
#include "cli/run/nesting.h"
#include "tape/format/path_pattern.h"
#include "tape/io/files.h"
#include "tape/io/readers.h"
#include "watch/requests.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestProgramName = 40;

// The first word after the launcher that names a program, or else the command itself.
std::string program_name(const std::vector<std::string>& command) {
  const auto program = std::find_if(command.begin() + 1, command.end(), [](const std::string& word) {
    std::error_code error;
    return fs::is_regular_file(word, error) && (access(word.c_str(), X_OK) == 0 || word.ends_with(".py"));
  });
  std::string name(
      file_name(program != command.end() ? *program : command[0]).substr(0, kLongestProgramName));
  std::replace_if(
      name.begin(), name.end(),
      [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '.'; },
      '_');
  return name;
}

std::string default_name(const std::string& title) {
  return fmt::format("ranktape-{}-{:%Y%m%d-%H%M}", title, fmt::localtime(std::time(nullptr)));
}

void assign(std::vector<std::string>& environment, std::string_view name, const std::string& value) {
  const std::string prefix = fmt::format("{}=", name);
  const auto found = std::find_if(environment.begin(), environment.end(),
                                  [&](const std::string& entry) { return entry.starts_with(prefix); });
  if (found == environment.end()) return environment.push_back(prefix + value);
  *found = prefix + value;
}

// An outer `run` may have put in its own library, perhaps that of another installation. One recorder is
// enough.
std::string preload_list(const fs::path& library) {
  std::string list = library;
  const char* given = getenv("LD_PRELOAD");
  for (std::string_view rest = given != nullptr ? given : ""; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(": "));
    if (!entry.empty() && file_name(entry) != library.filename().native()) list.append(":").append(entry);
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
  }
  return list;
}

}  // namespace

fs::path find_library() {
  fs::path library =
      (fs::read_symlink("/proc/self/exe").parent_path() / RANKTAPE_LIBRARY_FROM_PROGRAM).lexically_normal();
  if (access(library.c_str(), R_OK) != 0)
    throw UserError(fmt::format("cannot read {}: {}. Keep the program's bin and lib directories together",
                                library.string(), std::strerror(errno)));
  if (library.native().find_first_of(":;$") != std::string::npos)
    throw UserError(
        fmt::format("the loader cannot preload from {}, because of a colon, semicolon or $ in it. Install "
                    "ranktape elsewhere",
                    library.parent_path().string()));
  return library;
}

std::map<std::string, std::string> preload_variables(const fs::path& library) {
  if (library.native().find(' ') == std::string::npos) return {{"LD_PRELOAD", preload_list(library)}};
  // The loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH, so a path with spaces goes there.
  const char* given = tape::given_variable("LD_LIBRARY_PATH");
  return {{"LD_PRELOAD", preload_list(library.filename())},
          {"LD_LIBRARY_PATH",
           library.parent_path().native() + (given != nullptr ? std::string(":") + given : "")}};
}

fs::path tapes_of(const fs::path& recording, std::string_view job_id) {
  const char* tmpdir = getenv(tape::kTmpdirVariable);
  std::array<char, PATH_MAX> tapes{};
  std::snprintf(tapes.data(), tapes.size(), tape::kTapeDirFormat,
                fs::absolute(tmpdir != nullptr && tmpdir[0] != '\0' ? tmpdir : tape::kDefaultTmpdir).c_str(),
                geteuid(), tape::job_hash(recording.native(), job_id));
  return tapes.data();
}

Workspace::Workspace(const RunOptions& options, const std::vector<std::string>& command,
                     const std::string& title)
    : library_(find_library()),
      inner_run_variables_(variables_for_inner_run(options)),
      tape_bytes_(options.tape_bytes) {
  const std::string fallback = default_name(title.empty() ? program_name(command) : title);
  const std::optional<std::string> patterned = expanded_pattern(options.pattern, tape::own_step());
  if (!options.directory.empty()) {
    make_directory(options.directory, false);
  } else if (!patterned) {
    make_directory(fallback, true);
  } else {
    // The pattern may be the site's, whose mistake must stop no job.
    try {
      make_directory((fs::path(*patterned) / "").parent_path(), true);
    } catch (const UserError& error) {
      say(fmt::format("{}. This job is recorded in the working directory.", error.what()));
      make_directory(fallback, true);
    }
  }
  recording_ = fs::canonical(name_);
  // A recording that was removed by hand may have left the name of its group.
  unlink((recording_ / tape::kReadersName).c_str());
  if (const std::optional<std::string> failure = open_to_group(recording_, options.group)) say(*failure);
  job_id_ = new_job_id(recording_);
  local_tapes_ = tapes_of(recording_, job_id_);
}

void Workspace::make_directory(const std::string& stem, bool may_add_number) {
  std::error_code error;
  fs::create_directories((fs::path(stem) / "").parent_path().parent_path(), error);
  name_ = stem;
  for (int attempt = 2; !(is_new_ = mkdir(name_.c_str(), 0700) == 0) && errno == EEXIST && may_add_number;
       attempt++)
    name_ = fmt::format("{}-{}", stem, attempt);
  if (!is_new_ && (errno != EEXIST || access((name_ + "/.").c_str(), W_OK | X_OK | R_OK) != 0))
    throw UserError(fmt::format("cannot record into {}: {}. Choose another directory with -o", name_,
                                std::strerror(errno)));
  // Of two runs that start at once with one directory, as in a job array, only one makes the requests'
  // directory.
  if (job::holds_recording(name_) ||
      (mkdir((fs::path(name_) / tape::kRequestsName).c_str(), 0700) != 0 && errno == EEXIST))
    throw UserError(
        fmt::format("{} already holds a recording. Remove it, or choose another directory with -o", name_));
}

std::vector<std::string> Workspace::job_environment(const job::Manifest& manifest, bool is_strict) const {
  std::vector<std::string> environment = current_environment();
  for (const auto& [name, value] : inner_run_variables_) assign(environment, name, value);
  const std::map<std::string, std::string> preload = preload_variables(library_);
  for (const auto& [name, value] : preload) assign(environment, name, value);
  const bool has_space = preload.contains("LD_LIBRARY_PATH");
  assign(environment, tape::kDirVariable, recording_);
  assign(environment, tape::kJobVariable, job_id_);
  assign(environment, tape::kTapeSizeVariable, std::to_string(tape_bytes_));
  assign(environment, tape::kTmpdirVariable, local_tapes_.parent_path());
  if (is_strict) assign(environment, tape::kStrictVariable, "1");
  if (!manifest.rules.empty()) {
    assign(environment, tape::kInjectVariable, fmt::to_string(fmt::join(manifest.rules, ";")));
    assign(environment, tape::kSeedVariable, std::to_string(manifest.seed));
  }
  // These lists make Open MPI 5 pass the variables on to other hosts. preload/os/launcher.cpp does so for
  // Open MPI 4.
  for (const char* list : {"PMIX_MCA_pmdl_ompi_include_envars", "PMIX_MCA_pmdl_ompi5_include_envars"}) {
    const char* given = getenv(list);
    assign(environment, list,
           fmt::format("{},{}{}", given != nullptr ? given : "OMPI_*,OPAL_*",
                       fmt::join(tape::kForwarded, ","), has_space ? ",LD_LIBRARY_PATH" : ""));
  }
  // `sbatch --export` sets this, and srun then passes on only the variables that it lists.
  if (const char* given = tape::given_variable("SLURM_EXPORT_ENV");
      given != nullptr && !same_word(given, "all"))
    assign(environment, "SLURM_EXPORT_ENV",
           fmt::format("{}{}{}", same_word(given, "none") ? "" : fmt::format("{},", given),
                       fmt::join(tape::kForwarded, ","), has_space ? ",LD_LIBRARY_PATH" : ""));
  return environment;
}

void Workspace::clear() const {
  for (const fs::path& path : tape::list_directory(recording_))
    if (tape::is_written_for_host(path.extension() == ".new" ? path.stem() : path)) unlink(path.c_str());
  const tape::KeptFiles kept(local_tapes_);
  for (const fs::path& path : kept.list()) kept.remove(path.filename());
}

void Workspace::discard() const {
  clear();
  watch::remove_requests(recording_);
  unlink((recording_ / job::kManifestName).c_str());
  unlink((recording_ / tape::kReadersName).c_str());
  if (is_new_) rmdir(recording_.c_str());
}

}  // namespace ranktape::cli
