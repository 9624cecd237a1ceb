#include "cli/run/site_file.h"

#include <fmt/format.h>
#include <ini.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/error.h"
#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

// The others would change what a job does, or make all jobs record into one directory.
constexpr auto kSiteKeys = std::to_array<std::string_view>(
    {"output-pattern", "group", "keep", "hang-after", "on-hang", "on-finding", "tape-size", "ignore"});
constexpr size_t kMostComplaints = 8;

struct Setting {
  std::string key;
  std::string value;
};

// Empty if there is none.
fs::path site_file_path() {
  if (const char* given = tape::given_variable(kSiteFileVariable)) return given;
  std::error_code error;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  for (const fs::path& path : {prefix / "etc/ranktape.conf", fs::path("/etc/ranktape.conf")})
    if (fs::exists(path, error)) return path;
  return {};
}

// Text that was pasted from a web page has no-break spaces, and a lone CR would hide a line in a comment.
std::string with_plain_blanks(std::string text) {
  for (const auto& [odd, plain] : {std::pair("\xc2\xa0", " "), {"\r\n", "\n"}, {"\r", "\n"}})
    for (size_t at = 0; (at = text.find(odd, at)) != std::string::npos;)
      text.replace(at, std::strlen(odd), plain);
  return text;
}

// The library gets one line at a time, because it tells the number of only the first that is wrong.
std::optional<Setting> setting_in(std::string line) {
  line.resize(std::min({line.size(), line.find(" #"), line.find("\t#")}));
  if (line.starts_with('#') || line.starts_with(';')) return std::nullopt;
  constexpr size_t kLongestLine = INI_MAX_LINE - 3;
  if (line.size() > kLongestLine)
    throw UserError(fmt::format("it is longer than {} bytes. Shorten it", kLongestLine));
  if (line.find('\0') != std::string::npos) throw UserError("it is not text. Save the file as UTF-8");
  std::optional<Setting> setting;
  const ini_handler take = [](void* result, const char*, const char* key, const char* value) {
    *static_cast<std::optional<Setting>*>(result) = {key, value};
    return 1;
  };
  if (ini_parse_string(line.c_str(), take, &setting) != 0)
    throw UserError("it is not a setting. Write KEY = VALUE");
  return setting;
}

// hang-after, Hang_After, --hang-after and RANKTAPE_HANG_AFTER are one key.
const OptionInfo& site_option(const std::string& given) {
  std::string key = lower_case(given);
  std::ranges::replace(key, '_', '-');
  for (const std::string_view prefix : {"--", "ranktape-"})
    if (key.starts_with(prefix)) key.erase(0, prefix.size());
  if (std::ranges::find(kSiteKeys, key) == kSiteKeys.end())
    throw UserError(
        fmt::format("there is no key \"{}\". The keys are {}", given, fmt::join(kSiteKeys, ", ")));
  return *std::ranges::find_if(kRunOptions, [&](const OptionInfo& one) { return one.flags == "--" + key; });
}

std::string unquoted(const std::string& value) {
  const bool is_quoted =
      (value.starts_with('"') || value.starts_with('\'')) && value.find(value[0], 1) == value.size() - 1;
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

void take_setting(const Setting& setting, OptionTexts& texts) {
  const OptionInfo& option = site_option(setting.key);
  std::string value = unquoted(setting.value);
  std::optional<std::string>& text = texts.*option.text;
  if (option.separator != nullptr && text) value = *text + option.separator + value;
  check_option(option, value);
  text = value;
}

}  // namespace

SiteDefaults read_site_defaults() {
  SiteDefaults site;
  const fs::path path = site_file_path();
  if (path.empty()) return site;
  const std::optional<std::string> text = tape::read_file(path);
  if (!text)
    return {{},
            {fmt::format("cannot read {}: {}. The site's defaults are not used.", path.native(),
                         std::strerror(errno))}};
  std::istringstream lines(with_plain_blanks(*text));
  size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    number++;
    try {
      if (const std::optional<Setting> setting = setting_in(std::string(trimmed(line))))
        take_setting(*setting, site.texts);
    } catch (const UserError& error) {
      if (site.complaints.size() < kMostComplaints)
        site.complaints.push_back(
            fmt::format("line {} of {} is ignored: {}.", number, path.native(), error.what()));
    }
  }
  return site;
}

RunOptions options_without_run(std::vector<std::string>& complaints) {
  const SiteDefaults site = read_site_defaults();
  complaints.insert(complaints.end(), site.complaints.begin(), site.complaints.end());
  try {
    return parse_options({}, site.texts, &complaints);
  } catch (const UserError& error) {
    complaints.push_back(fmt::format("{}. No variable of ranktape is used.", error.what()));
    return parse_site_options(site.texts);
  }
}

void ignore_site_defaults() { setenv(kSiteFileVariable, "/dev/null", 1); }

}  // namespace ranktape::cli
