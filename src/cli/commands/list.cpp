#include <fnmatch.h>
#include <unistd.h>

#include <sstream>

#include "base/error.h"
#include "base/parse.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/stored_jobs.h"
#include "report/ignored.h"

namespace ranktape::cli {
namespace {

// The value of a filter: names or shell patterns, with commas between them.
class NameFilter {
 public:
  NameFilter(const std::optional<std::string>& list, std::string_view option) {
    std::istringstream stream(list.value_or(""));
    for (std::string one; std::getline(stream, one, ',');)
      if (!trimmed(one).empty()) patterns_.emplace_back(trimmed(one));
    if (list && patterns_.empty())
      throw UsageError(fmt::format("{} is empty. Give a name, or several with commas", option));
  }

  bool admits(const std::vector<std::string>& names) const {
    for (const std::string& pattern : patterns_)
      for (const std::string& name : names)
        if (!name.empty() && fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0) return true;
    return patterns_.empty();
  }

  // Null if all names are known.
  const std::string* first_unknown(const std::function<bool(const std::string&)>& is_known) const {
    const auto found = std::ranges::find_if(patterns_, [&](const std::string& one) {
      return one.find_first_of("*?[") == std::string::npos && !is_known(lower_case(one));
    });
    return found != patterns_.end() ? &*found : nullptr;
  }

 private:
  std::vector<std::string> patterns_;
};

// Since the epoch.
uint64_t earliest_start(const std::optional<std::string>& since) {
  if (!since) return 0;
  if (const std::optional<uint64_t> age = parse_age(*since)) return tape::clock_ns(CLOCK_REALTIME) - *age;
  const std::string text(trimmed(*since));
  for (const char* format : {"%F", "%F %R", "%FT%R", "%F %T", "%FT%T"}) {
    std::tm date{.tm_isdst = -1};
    if (const char* rest = strptime(text.c_str(), format, &date); rest == nullptr || *rest != '\0') continue;
    const int day = date.tm_mday;
    if (const time_t seconds = mktime(&date); seconds >= 0 && date.tm_mday == day)
      return static_cast<uint64_t>(seconds) * kSecond;
  }
  throw UsageError(fmt::format(
      "--since is \"{}\". Give an age such as 12h or 7d, or a date such as 2026-12-25 or 2026-12-25T16:30",
      *since));
}

class JobFilter {
 public:
  explicit JobFilter(const ListOptions& options)
      : ids_(options.ids, "--id"),
        users_(options.users, "--user"),
        programs_(options.programs, "--program"),
        outcomes_(options.outcomes, "--outcome"),
        kinds_(options.kinds, "--kind"),
        hosts_(options.hosts, "--host"),
        since_(earliest_start(options.since)) {
    if (const std::string* unknown = outcomes_.first_unknown(
            [](const std::string& one) { return job::outcome_named(one).has_value(); }))
      throw UsageError(fmt::format(
          "there is no outcome \"{}\". Give running, healthy, hang, crash, error, interrupted or unknown",
          *unknown));
    if (const std::string* unknown =
            kinds_.first_unknown([](const std::string& one) { return report::names_a_kind(one); }))
      throw UsageError(fmt::format(
          "there is no kind of finding \"{}\". `ranktape list --count` shows those that occur", *unknown));
  }

  // What job.json rules out need not be diagnosed.
  bool may_admit(const job::Manifest& manifest) const {
    const std::string& task = manifest.array_id;
    return ids_.admits({manifest.id, task, task.substr(0, task.find('_'))}) &&
           users_.admits({manifest.user}) && (manifest.start_ns == 0 || manifest.start_ns >= since_);
  }

  bool admits(const job::Synopsis& synopsis) const {
    return synopsis.start_ns >= since_ && programs_.admits({synopsis.program}) &&
           outcomes_.admits({std::string(name(synopsis.outcome))}) && kinds_.admits({synopsis.kind}) &&
           hosts_.admits(synopsis.hosts);
  }

 private:
  NameFilter ids_, users_, programs_, outcomes_, kinds_, hosts_;
  uint64_t since_;
};

}  // namespace

int list(const ListOptions& options) {
  const JobFilter filter(options);
  const std::vector<job::StoredRecording> recordings = recordings_below(options.directories);
  const job::Progress progress = progress_on_terminal();
  stacks::Symbols symbols;
  std::vector<report::ListedJob> jobs;
  size_t done = 0;
  for (const job::StoredRecording& recording : recordings) {
    if (filter.may_admit(recording.manifest.value_or(job::Manifest{})))
      if (report::ListedJob one = listed_job(recording, symbols); filter.admits(one.synopsis))
        jobs.push_back(std::move(one));
    if (progress) progress(++done, recordings.size());
  }
  std::ranges::sort(jobs, {},
                    [](const report::ListedJob& one) { return std::tie(one.synopsis.start_ns, one.path); });
  if (options.json) {
    write_output(report::listing_json(jobs));
  } else if (jobs.empty()) {
    say(recordings.empty() ? "no recording was found" : "no recording matches");
  } else {
    write_output(options.counts ? report::counts_text(jobs)
                                : report::listing_text(jobs, isatty(STDOUT_FILENO) != 0));
  }
  return 0;
}

}  // namespace ranktape::cli
