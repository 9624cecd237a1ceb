// Compares the ranks on all that is known of them, to find what sets those that fail apart.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct Contrast {
  // The most telling first.
  enum class Topic : uint8_t {
    system_calls,
    namespaces,
    libraries,
    settings,
    devices,
    file_systems,
    limits,
    system
  };
  struct Group {
    std::string value;  // empty where its ranks lack the thing
    Ranks ranks;
  };

  Topic topic;
  std::string name;           // of what they differ in, as "libucp.so.0" or "limit of descriptors"
  std::vector<Group> groups;  // the failing ones first, or else the smallest
};

struct Comparison {
  size_t ranks = 0;  // that were compared: of a large job, only a sample
  std::vector<Contrast> contrasts;
};

// By topic and name, and then by rank.
using TraitValues = std::map<std::pair<Contrast::Topic, std::string>, std::map<int32_t, std::string>>;
TraitValues traits_of(const JoinedWorld& world, std::span<const job::Rank* const> ranks);

// Gives what no rank of `failing` has in common with any other, or if all or none fail, whatever differs.
Comparison compare_ranks(const JoinedWorld& world, const Ranks& failing);

// All ranks, or of a large job the first few of `preferred` and a few that are spread over the rest.
std::vector<const job::Rank*> sample_of(const JoinedWorld& world, const Ranks& preferred);

}  // namespace ranktape::diagnose
