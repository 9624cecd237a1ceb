// Counts, durations, sizes and names, as they are written for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ranktape {

std::string capitalized(std::string text);
// "1 message", "2 messages"
std::string counted(uint64_t count, std::string_view noun);
std::string duration_text(uint64_t ns);
// A time that was estimated from samples, and so has no decimals.
std::string sampled_text(float seconds);
std::string percent_text(float share);
std::string size_text(uint64_t bytes);
std::string signal_name(int32_t signal);
std::string_view file_name(std::string_view path);

// The name of a C++ function without its parameter list.
std::string short_name(std::string function);

// "0x1000-0x3000 (8192 bytes)"
std::string range_text(uint64_t address, uint64_t bytes);

}  // namespace ranktape
