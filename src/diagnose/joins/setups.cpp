#include "diagnose/joins/setups.h"

#include <set>

#include "base/quantities.h"
#include "tape/terms/runtime.h"

namespace ranktape::diagnose {
namespace {

using SettingName = std::pair<std::string, bool>;  // and whether it is a library's

struct Setup {
  Ranks ranks;
  std::map<SettingName, std::string> values;
};

Setup setup_of(const job::RankDetails& details) {
  Setup setup;
  for (const auto& [name, value] : details.settings)
    if (tape::must_agree(name)) setup.values[{name, false}] = value;
  for (const tape::Binary& binary : details.binaries) {
    const std::string_view file = file_name(binary.path);
    const std::string name(file.substr(0, file.find('.')));
    for (const std::string_view compared : {"libmpi", "libmpich", "liboshmem", "libucp", "libuct"})
      if (name == compared && !build_of(binary).empty())
        setup.values.try_emplace({name, true}, build_of(binary));
  }
  return setup;
}

}  // namespace

std::string build_of(const tape::Binary& binary) {
  constexpr size_t kShown = 12;
  if (!binary.build_id.empty()) return "build " + binary.build_id.substr(0, kShown);
  return binary.file_bytes != 0 ? std::to_string(binary.file_bytes) + " bytes" : "";
}

std::vector<SetupDifference> compare_setups(const job::Job& job, const job::World& world) {
  std::map<std::pair<uint64_t, int32_t>, Setup> setups;
  std::set<SettingName> names;
  for (const job::Rank& rank : world.ranks) {
    const uint64_t fingerprint = rank.fingerprints.setup;
    const auto [known, is_new] = setups.try_emplace({fingerprint, fingerprint != 0 ? 0 : rank.rank});
    if (is_new) {
      known->second = setup_of(job.details(rank));
      for (const auto& [name, value] : known->second.values) names.insert(name);
    }
    known->second.ranks.push_back(rank.rank);
  }
  std::vector<SetupDifference> differences;
  for (const SettingName& name : names) {
    std::map<std::optional<std::string>, Ranks> holders;
    for (const auto& [key, setup] : setups) {
      const auto found = setup.values.find(name);
      // A rank may not have got as far as loading a library.
      if (found != setup.values.end() || !name.second)
        append(holders[found != setup.values.end() ? std::optional(found->second) : std::nullopt],
               setup.ranks);
    }
    if (holders.size() < 2) continue;
    SetupDifference& difference = differences.emplace_back(SetupDifference{name.first, name.second});
    for (auto& [value, ranks] : holders) difference.choices.push_back({value, sorted(std::move(ranks))});
    // On a tie, those that were given a setting are the odd ones.
    std::ranges::stable_sort(difference.choices, {}, [](const SetupDifference::Choice& one) {
      return std::pair(one.ranks.size(), !one.value);
    });
  }
  return differences;
}

}  // namespace ranktape::diagnose
