// What differs between two runs.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::report {

struct Difference {
  // The most telling first.
  enum class Topic : uint8_t {
    program,
    library,  // that both have loaded, or MPI itself
    variable,
    component,  // or any other library that only one has loaded
    transport,
    placement,
    host,
    limit,
    command,
    calls,
    time,
  };

  Topic topic;
  std::string name;
  std::string a;  // empty where a run lacks it
  std::string b;
};

std::string_view name(Difference::Topic topic);

// Of the first world of each, which must have one.
std::vector<Difference> differences_between(const job::Job& a, const job::Job& b);

// In setups.cpp
std::vector<Difference> differences_of_setup(const diagnose::JoinedWorld& a, const diagnose::JoinedWorld& b);
// In courses.cpp. Lines are compared only if the program `is_same_build`.
std::optional<Difference> parting_of_calls(const diagnose::JoinedWorld& a, const diagnose::JoinedWorld& b,
                                           bool is_same_build);
std::vector<Difference> differences_of_time(const diagnose::JoinedWorld& a, const diagnose::JoinedWorld& b);

}  // namespace ranktape::report
