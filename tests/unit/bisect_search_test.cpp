#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "bisect/search.h"
#include "job/load/manifest_file.h"
#include "report/bisection.h"

namespace ranktape::unit {
namespace {

using SearchVerdict = job::Bisection::Verdict;
using RunEnd = bisect::Run::End;

// A job on UCX that is stuck in a receive.
bisect::Run failed_run(const job::Settings& settings, std::string how = "stall", uint64_t progress = 1) {
  bisect::Run run{RunEnd::failed, std::move(how)};
  run.evidence = {.calls = {tape::Call::MPI_Recv},
                  .progress = progress,
                  .ranks = 2,
                  .hosts = 1,
                  .shares_hosts = true,
                  .uses_ucx = true,
                  .ucx_used = {"posix/memory", "cma/memory"},
                  .ucx_found = {"posix/memory", "cma/memory"}};
  for (const auto& [name, value] : settings) run.evidence.settings[name] = value.value_or("");
  return run;
}

bool sets(const job::Settings& settings, std::string_view words) {
  return bisect::contains(report::settings_text(settings), words);
}

job::Bisection searched(const std::function<bisect::Run(const job::Settings&)>& job,
                        bisect::SearchLimits limits = {}) {
  return bisect::search({job, [](const std::string&) {}}, limits);
}

bisect::Run cured_without_cma(const job::Settings& settings) {
  return sets(settings, "^cma") ? bisect::Run{} : failed_run(settings);
}

uint32_t runs_in(const job::Bisection& result) {
  uint32_t runs = 0;
  for (const job::Trial& trial : result.trials) runs += trial.runs;
  return runs;
}

TEST(BisectSearch, ConfirmsACureAgainstTheUnchangedJob) {
  const job::Bisection result = searched(cured_without_cma);
  EXPECT_EQ(report::settings_text(result.cure.settings), "UCX_TLS=^cma");
  EXPECT_TRUE(result.cure.is_confirmed);
  EXPECT_LE(result.cure.luck, bisect::kMostLuck);
  EXPECT_TRUE(result.trials[0].settings.empty());
  EXPECT_GE(result.trials[0].failures, 3);
  EXPECT_DOUBLE_EQ(bisect::chance_to_pass({.runs = 3, .failures = 3}, 5), 1.0 / 126);
}

TEST(BisectSearch, GoesOnFromACostlyCureToACheaperOneWithinIt) {
  const job::Bisection result = searched([](const job::Settings& settings) {
    return sets(settings, "tcp,self") || sets(settings, "SCHEME=am") ? bisect::Run{} : failed_run(settings);
  });
  EXPECT_EQ(report::settings_text(result.cure.settings), "UCX_RNDV_SCHEME=am");
}

TEST(BisectSearch, AddsASecondChangeWhereTheFirstGetsFurther) {
  const job::Bisection result = searched([](const job::Settings& settings) {
    if (!sets(settings, "PROC_LINK=n")) return failed_run(settings);
    return sets(settings, "^cma") ? bisect::Run{} : failed_run(settings, "crash", 2);
  });
  EXPECT_EQ(report::settings_text(result.cure.settings), "UCX_POSIX_USE_PROC_LINK=n UCX_TLS=^cma");
}

TEST(BisectSearch, PutsBackOnlyTheSettingsThatMatter) {
  const job::Bisection result = searched([](const job::Settings& settings) {
    bisect::Run run = failed_run(settings);
    run.evidence.settings = {{"UCX_A", "1"}, {"UCX_B", "1"}, {"UCX_C", "1"}};
    return sets(settings, "UCX_A") && sets(settings, "UCX_C") ? bisect::Run{} : run;
  });
  EXPECT_EQ(report::settings_text(result.cure.settings), "without UCX_A without UCX_C");
}

TEST(BisectSearch, AnotherFailureIsNoCure) {
  const job::Bisection result = searched([](const job::Settings& settings) {
    return failed_run(settings, settings.empty() ? "stall" : "crash", settings.size());
  });
  EXPECT_EQ(result.verdict, SearchVerdict::no_cure);
  EXPECT_TRUE(result.cure.settings.empty());
}

TEST(BisectSearch, ASettingThatTheRanksDidNotGetIsNoCure) {
  const job::Bisection result = searched([](const job::Settings& settings) {
    return settings.empty() ? failed_run(settings) : bisect::Run{.obstacle = "overridden"};
  });
  EXPECT_EQ(result.verdict, SearchVerdict::no_cure);
  EXPECT_EQ(result.trials[1].obstacle, "overridden");
}

TEST(BisectSearch, AFailureThatStopsByItselfIsNotCured) {
  uint32_t runs = 0;
  const job::Bisection result = searched(
      [&](const job::Settings& settings) { return ++runs <= 3 ? failed_run(settings) : bisect::Run{}; });
  EXPECT_EQ(result.verdict, SearchVerdict::unfinished);
  EXPECT_EQ(result.stopped_by, "the failure has not come again in 20 runs");
}

TEST(BisectSearch, TellsLuckFromACure) {
  constexpr int kSearches = 200;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test has to repeat
  int false_cures = 0;
  int true_cures = 0;
  for (int i = 0; i < kSearches; i++) {
    const auto flaky = [&](const job::Settings& settings) {
      return random() % 3 == 0 ? failed_run(settings) : bisect::Run{};
    };
    false_cures += searched(flaky).cure.settings.empty() ? 0 : 1;
    const auto curable = [&](const job::Settings& settings) {
      return sets(settings, "^cma") ? bisect::Run{} : flaky(settings);
    };
    true_cures += sets(searched(curable).cure.settings, "^cma") ? 1 : 0;
  }
  EXPECT_LE(false_cures, kSearches / 50);
  EXPECT_GE(true_cures, kSearches * 95 / 100);
}

TEST(BisectSearch, ASecondChangeHasToBeatTheFirstAlone) {
  uint32_t with_first = 0;
  const job::Bisection result = searched([&](const job::Settings& settings) {
    if (!sets(settings, "PROC_LINK=n")) return failed_run(settings);
    return ++with_first % 14 == 2 ? failed_run(settings, "rare", 2) : bisect::Run{};
  });
  EXPECT_TRUE(result.cure.settings.empty()) << report::bisection_text(result, {});
}

TEST(BisectSearch, KeepsToItsRuns) {
  for (uint32_t runs = 1; runs < 12; runs++) {
    const job::Bisection result = searched(cured_without_cma, {runs});
    EXPECT_LE(runs_in(result), runs);
    EXPECT_EQ(result.cure.settings.empty(), runs < 5) << runs;
    EXPECT_EQ(result.cure.is_confirmed,
              !result.cure.settings.empty() && result.cure.luck <= bisect::kMostLuck);
  }
  const auto healthy = [](const job::Settings&) { return bisect::Run{}; };
  EXPECT_EQ(runs_in(searched(healthy)), bisect::kPatience);
  EXPECT_EQ(runs_in(searched(healthy, {50})), 50);
  EXPECT_EQ(searched(healthy, {1}).verdict, SearchVerdict::no_failure);
}

TEST(BisectSearch, BlamesTheProgramBeforeItSpendsARun) {
  std::string told;
  for (const bool is_proven : {true, false}) {
    const auto job = [&](const job::Settings& settings) {
      EXPECT_TRUE(settings.empty() || bisect::contains(told, "blames the program"));
      bisect::Run run = failed_run(settings);
      run.evidence.finding = {.kind = "lock-held", .proven = is_proven, .blame = job::Blame::program};
      return run;
    };
    const job::Bisection result = bisect::search({job, [&](const std::string& text) { told += text; }}, {});
    EXPECT_EQ(result.verdict, is_proven ? SearchVerdict::program : SearchVerdict::no_cure);
    EXPECT_EQ(runs_in(result) == 1, is_proven);
  }
}

TEST(BisectSearch, ItsResultSurvivesTheManifestAndStaysText) {
  job::Manifest manifest{.bisection = searched(cured_without_cma)};
  manifest.bisection.trials[1].settings["UCX_\x1b[2J"] = std::nullopt;
  const job::Bisection read = job::parse_manifest(job::manifest_text(manifest)).bisection;
  EXPECT_EQ(report::bisection_json(read), report::bisection_json(manifest.bisection));
  EXPECT_FALSE(bisect::contains(report::bisection_text(read, {}), "\x1b"));
}

}  // namespace
}  // namespace ranktape::unit
