#include "cli/run/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <csignal>
#include <cstring>
#include <sstream>

#include "base/error.h"
#include "base/rank_lists.h"
#include "base/system_names.h"
#include "cli/own_paths.h"
#include "cli/run/fault_rules.h"
#include "report/ignored.h"
#include "tape/format/path_pattern.h"

namespace ranktape::cli {

const std::array<OptionInfo, 15> kRunOptions = {{
    {"-o,--output", tape::kDirVariable, "DIR", "Record into DIR, and keep it", &OptionTexts::directory},
    {"--output-pattern", tape::kPatternVariable, "PATTERN",
     "Without -o, name the recording like this, as in rec-%j-%x", &OptionTexts::pattern},
    {"--hang-after", "RANKTAPE_HANG_AFTER", "TIME", "Call a wait this long a likely hang (60s)",
     &OptionTexts::hang_after},
    {"--on-hang", "RANKTAPE_ON_HANG", "report|kill", "Whether a hung job lives on (report)",
     &OptionTexts::on_hang},
    {"--keep", "RANKTAPE_KEEP", "failed|all", "Which recordings to keep (failed)", &OptionTexts::keep},
    {"--group", "RANKTAPE_GROUP", "GROUP", "Let this group read the recording (none)", &OptionTexts::group},
    {"--repeat", "RANKTAPE_REPEAT", "N", "Run up to N times, until the job fails", &OptionTexts::repeat},
    {"--tape-size", tape::kTapeSizeVariable, "SIZE", "The size of each rank's tape (4M)",
     &OptionTexts::tape_size},
    {"--stack-signal", "RANKTAPE_STACK_SIGNAL", "SIG", "Print all stacks on this signal",
     &OptionTexts::stack_signal},
    {"--on-finding", "RANKTAPE_ON_FINDING", "CMD", "Run CMD with each finding as JSON on its stdin",
     &OptionTexts::on_finding},
    {"--inject", tape::kInjectVariable, "RULE", "Make a fault, as in stall:MPI_Allreduce,rank=2,after=10",
     &OptionTexts::inject, ";"},
    {"--seed", tape::kSeedVariable, "N", "The seed of the rules' chances, which each repeat adds 1 to (1)",
     &OptionTexts::seed},
    {"--own", kOwnVariable, "PATH", kOwnHelp, &OptionTexts::own, ":"},
    {"--ignore", "RANKTAPE_IGNORE", "KIND[:PLACE]", "Give no warning of this kind, or none at this place",
     &OptionTexts::ignore, ","},
    {"--strict", tape::kStrictVariable, nullptr,
     "Add the checks that cost time or change timing, and fail on a warning", &OptionTexts::strict},
}};

namespace {

const OptionInfo& info_of(std::optional<std::string> OptionTexts::*text) {
  return *std::ranges::find(kRunOptions, text, &OptionInfo::text);
}

class Reader {
 public:
  // With `complaints`, a bad variable is only left out.
  Reader(OptionTexts texts, OptionTexts site, bool reads_variables,
         std::vector<std::string>* complaints = nullptr)
      : texts_(std::move(texts)), site_(std::move(site)), complaints_(complaints) {
    for (const OptionInfo& option : kRunOptions)
      if (const char* value = reads_variables ? tape::given_variable(option.variable) : nullptr)
        variables_.*option.text = value;
    // Both say where to record, and an option wins.
    if (texts_.pattern) variables_.directory.reset();
  }

  bool is_from_user(std::optional<std::string> OptionTexts::*text) const {
    return texts_.*text || variables_.*text;
  }

  // Nothing if the option is not given.
  template <typename Parse>
  auto read(std::optional<std::string> OptionTexts::*text, Parse parse, std::string_view wanted)
      -> decltype(parse("")) {
    if (!is_from_user(text) && !(site_.*text)) return std::nullopt;
    const OptionInfo& info = info_of(text);
    const char* flag = std::strstr(info.flags, "--");
    using Source = std::pair<const char*, std::string>;
    const auto [name, given] = texts_.*text       ? Source(flag, *(texts_.*text))
                               : variables_.*text ? Source(info.variable, *(variables_.*text))
                                                  : Source(flag + 2, *(site_.*text));
    if (auto value = parse(given)) return value;
    const std::string mistake = fmt::format("{} is \"{}\". Give {}", name, given, wanted);
    if (complaints_ == nullptr || name != info.variable) throw UserError(mistake);
    complaints_->push_back(mistake + ". It is ignored.");
    (variables_.*text).reset();
    return read(text, parse, wanted);
  }

 private:
  OptionTexts texts_;
  OptionTexts variables_;
  OptionTexts site_;
  std::vector<std::string>* complaints_;
};

auto choice_of(std::string_view no, std::string_view yes) {
  return [=](std::string_view text) {
    const std::string word = lower_case(text);
    return word == no || word == yes ? std::optional(word == yes) : std::nullopt;
  };
}

std::optional<std::vector<std::string>> ignore_rules(std::string_view list) {
  std::vector<std::string> rules;
  std::istringstream stream{std::string(list)};
  for (std::string rule; std::getline(stream, rule, ',');) {
    if (!report::names_a_kind(rule)) return std::nullopt;
    rules.push_back(rule);
  }
  return rules;
}

RunOptions read_options(Reader reader) {
  RunOptions options;
  const auto any_text = [](std::string_view text) {
    return text.empty() ? std::nullopt : std::optional<std::string>(text);
  };
  const auto count = [](std::string_view text) {
    return parse_number(text) > 0 ? parse_number(text) : std::nullopt;
  };
  options.directory = reader.read(&OptionTexts::directory, any_text, "a directory").value_or("");
  const auto pattern = [](std::string_view text) {
    // No shell sees a pattern of the site's file, and a directory called ~ is a trap.
    const bool needs_shell = trimmed(text).starts_with('~') || text.find('$') != std::string_view::npos;
    return !needs_shell && expanded_pattern(text, "") ? std::optional<std::string>(trimmed(text))
                                                      : std::nullopt;
  };
  options.pattern = reader
                        .read(&OptionTexts::pattern, pattern,
                              fmt::format("a path without ~ or $, which may have {}", tape::kPatternSymbols))
                        .value_or("");
  options.repeat =
      static_cast<uint64_t>(reader.read(&OptionTexts::repeat, count, "a number of runs, from 1").value_or(0));
  const std::optional<uint64_t> hang_after = reader.read(&OptionTexts::hang_after, parse_duration,
                                                         "a time from 1ms to 366d, such as 90, 90s or 1m30s");
  options.has_hang_after = reader.is_from_user(&OptionTexts::hang_after);
  options.policy.hang_after_ns = hang_after.value_or(job::kDefaultHangAfter);
  const auto switched = [](const std::string& text) { return std::optional(is_switched_on(text.c_str())); };
  options.policy.is_strict = reader.read(&OptionTexts::strict, switched, "1 or 0").value_or(false);
  const bool kills =
      reader.read(&OptionTexts::on_hang, choice_of("report", "kill"), "report or kill").value_or(false);
  const bool has_own_choice = reader.is_from_user(&OptionTexts::on_hang);
  options.policy.ends_proven =
      kills || (!has_own_choice && (options.repeat != 0 || options.policy.is_strict));
  // A user who asks to end proven hangs has not agreed to lose a slow job to the site's time.
  options.policy.ends_likely =
      options.policy.ends_proven && (options.has_hang_after || (hang_after && kills && !has_own_choice));
  options.keeps_all = reader.read(&OptionTexts::keep, choice_of("failed", "all"), "failed or all");
  options.group = reader.read(&OptionTexts::group, parse_group, "a group that `getent group` knows, or none")
                      .value_or(ReaderGroup{});
  options.tape_bytes =
      reader.read(&OptionTexts::tape_size, tape::parse_tape_size, "a size from 512K to 1G, such as 4M")
          .value_or(tape::kDefaultBytes);
  options.stack_signal =
      reader.read(&OptionTexts::stack_signal, parse_signal, "a signal that can be caught, such as USR1")
          .value_or(0);
  options.on_finding = reader.read(&OptionTexts::on_finding, any_text, "a shell command").value_or("");
  options.rules = checked_rules(
      reader.read(&OptionTexts::inject, any_text, "a rule, such as stall:MPI_Allreduce,rank=2,after=10")
          .value_or(""));
  options.seed =
      static_cast<uint64_t>(reader.read(&OptionTexts::seed, parse_number, "a whole number").value_or(1));
  options.ignored = reader
                        .read(&OptionTexts::ignore, ignore_rules,
                              "a kind of finding, as in slow-rank or slow-rank:app.c:12")
                        .value_or(std::vector<std::string>());
  return options;
}

}  // namespace

const char* variable_of(std::optional<std::string> OptionTexts::*text) { return info_of(text).variable; }

std::string lower_case(std::string_view text) {
  std::string letters(trimmed(text));
  std::transform(letters.begin(), letters.end(), letters.begin(), lower);
  return letters;
}

std::optional<std::string> expanded_pattern(std::string_view pattern, std::string_view step) {
  std::array<char, PATH_MAX> path{};
  if (!tape::expand_pattern(trimmed(pattern), step, path) || path[0] == '\0') return std::nullopt;
  return path.data();
}

std::optional<uint64_t> parse_duration(std::string_view text) {
  const std::optional<uint64_t> time = parse_time(text);
  return time >= kMillisecond ? time : std::nullopt;
}

std::optional<int> parse_signal(std::string_view text) {
  std::string name = lower_case(text);
  if (name.starts_with("sig")) name.erase(0, 3);
  std::optional<int> signal = parse_number(name);
  if (name == "rtmin") signal = SIGRTMIN;
  if (const auto step = name.starts_with("rtmin+") ? parse_number(name.substr(6)) : std::nullopt;
      step && *step < NSIG)
    signal = SIGRTMIN + *step;
  for (int number = 1; number < SIGRTMIN; number++)
    if (!name.empty() && same_word(signal_abbreviation(number), name)) signal = number;
  const bool is_usable = signal && *signal > 0 && *signal <= SIGRTMAX &&
                         (*signal <= SIGSYS || *signal >= SIGRTMIN) && *signal != SIGKILL &&
                         *signal != SIGSTOP && *signal != SIGCHLD;
  return is_usable ? signal : std::nullopt;
}

RunOptions parse_options(OptionTexts texts, OptionTexts site, std::vector<std::string>* complaints) {
  std::vector<std::string> own = own_paths(texts.own.value_or(""), false);
  RunOptions options = read_options({std::move(texts), std::move(site), true, complaints});
  options.own = std::move(own);
  return options;
}

RunOptions parse_site_options(OptionTexts site) { return read_options({{}, std::move(site), false}); }

void check_option(const OptionInfo& option, const std::string& value) {
  OptionTexts alone;
  alone.*option.text = value;
  parse_site_options(std::move(alone));
}

}  // namespace ranktape::cli
