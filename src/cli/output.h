// Writing to the user.
#pragma once

#include <fmt/core.h>

#include "report/text.h"

namespace ranktape::cli {

void write_error(std::string_view text);

// One line on stderr, made printable.
void say(std::string_view message);

// Throws UserError if stdout did not take all that was written to it.
void flush_output();

void write_output(std::string_view text);

// Text is wrapped and coloured only on a terminal, so that logs can be searched.
report::TextStyle style_for(int descriptor, size_t widest = 120);

// The word as a shell would need it. `also_plain` are characters that need no quotes in its place.
std::string shell_word(std::string_view word, std::string_view also_plain = "");

}  // namespace ranktape::cli
