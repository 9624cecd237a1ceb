#include "base/quantities.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/system_names.h"
#include "base/units.h"

namespace ranktape {

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string duration_text(uint64_t ns) {
  const uint64_t seconds = ns / kSecond;
  if (ns < kMillisecond) return fmt::format("{} us", ns / 1000);
  if (seconds == 0) return fmt::format("{} ms", ns / kMillisecond);
  if (seconds < 10) return fmt::format("{}.{} s", seconds, ns % kSecond / (kSecond / 10));
  if (seconds < 120) return fmt::format("{} s", seconds);
  if (seconds < 7200) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds % 3600 / 60);
}

std::string sampled_text(float seconds) {
  if (seconds < 0.5F) return "under 1 s";
  return seconds < 120    ? fmt::format("{:.0f} s", seconds)
         : seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                          : fmt::format("{:.1f} h", seconds / 3600);
}

std::string percent_text(float share) { return fmt::format("{:.0f}%", 100 * share); }

std::string size_text(uint64_t bytes) {
  if (bytes < 16 << 10) return counted(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); unit++) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits[unit]);
}

std::string signal_name(int32_t signal) {
  const std::string_view name = signal_abbreviation(signal);
  return !name.empty() ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string short_name(std::string function) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (size_t at = 0; (at = function.find(kUnnamed)) != std::string::npos;)
    function.erase(at, kUnnamed.size());
  const bool has_parameters = function.ends_with(')') || function.ends_with(") const");
  if (has_parameters && function.find('{') == std::string::npos &&
      function.find("operator") == std::string::npos)
    function.resize(std::min(function.size(), function.find('(', 1)));
  return function;
}

std::string range_text(uint64_t address, uint64_t bytes) {
  return fmt::format("{:#x}-{:#x} ({})", address, address + bytes, size_text(bytes));
}

}  // namespace ranktape
