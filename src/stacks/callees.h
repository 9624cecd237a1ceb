// Reads a binary's code, to tell which function a call was meant for. A stack does not always show that: the
// function may have left by a tail call, or go by another of its names.
#pragma once

#include <elfutils/libdwfl.h>

#include <string>

namespace ranktape::stacks {

// The eight bytes at `address`, from the module's file. Zero if it does not have them.
uint64_t code_at(Dwfl_Module* module, uint64_t address);

// The symbol that the call before `return_address` imports. Empty if it calls anything else.
std::string imported_callee(Dwfl_Module* module, uint64_t return_address);

}  // namespace ranktape::stacks
