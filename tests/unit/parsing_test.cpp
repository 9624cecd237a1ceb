// What is read from names and from the user, and how a job's text is shown.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>

#include "base/rank_lists.h"
#include "cli/output.h"
#include "cli/run/options.h"
#include "preload/shmem/wrapper.h"
#include "report/printable.h"
#include "tape/format/variables.h"

namespace ranktape {
namespace {

TEST(Options, DurationsAreReadAsPeopleTypeThem) {
  for (const char* text : {"90", "90s", "1m30s", "1M 30S", "1.5min", " 90 seconds\r\n", "90000ms"})
    EXPECT_EQ(cli::parse_duration(text), 90 * kSecond) << text;
  for (const char* text : {"", "0", "-5", "1m30", "1:30", "1,5s", "s", "400d"})
    EXPECT_FALSE(cli::parse_duration(text)) << text;
}

TEST(Options, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"4194304", "4096K", "4m", "4MB", "4 MiB\r"})
    EXPECT_EQ(tape::parse_tape_size(text), 4U << 20) << text;
  for (const char* text : {"4", "2G", "4Mbit", "M"}) EXPECT_FALSE(tape::parse_tape_size(text)) << text;
}

TEST(Options, OnlySignalsThatCanBeCaughtAreTaken) {
  for (const char* text : {"USR1", "sigusr1", "10"}) EXPECT_EQ(cli::parse_signal(text), SIGUSR1) << text;
  EXPECT_EQ(cli::parse_signal("RTMIN+2"), SIGRTMIN + 2);
  for (const char* text : {"KILL", "STOP", "0", "99", "USR3"}) EXPECT_FALSE(cli::parse_signal(text)) << text;
}

TEST(Options, RankLists) {
  EXPECT_EQ(parse_rank_list("0, 4-7"), (std::vector<std::pair<int32_t, int32_t>>{{0, 0}, {4, 7}}));
  for (const char* text : {"", "1,", "7-4", "a", "-1"}) EXPECT_FALSE(parse_rank_list(text)) << text;
}

TEST(Text, FromAJobStaysText) {
  EXPECT_EQ(report::printable("a\x1b[2J\n\xff"), R"(a\x1b[2J\n\xff)");
  EXPECT_EQ(report::printable("r\xc3\xa9sum\xc3\xa9 \"1\""), "r\xc3\xa9sum\xc3\xa9 \"1\"");
  EXPECT_EQ(cli::shell_word("it's $(here)"), R"x('it'\''s $(here)')x");
}

TEST(Text, LongListsOfRanksAreCut) {
  EXPECT_EQ(ranks_text({7, 0, 1, 2, 3}), "ranks 0-3,7");
  std::vector<int32_t> even;
  for (int32_t rank = 0; rank < 30'000; rank += 2) even.push_back(rank);
  EXPECT_TRUE(ranks_text(even).ends_with("... (15000 in all)"));
  EXPECT_LT(ranks_text(even).size(), 120U);
}

std::string form_of(const char* name) {
  const std::optional<preload::ShmemForm> form = preload::shmem_form(name);
  if (!form) return "none";
  return fmt::format("{} {} {} {}", tape::info(form->call).name, form->letters.data(), form->element_bytes,
                     static_cast<int>(form->passing));
}

TEST(Shmem, ANameTellsTheArguments) {
  EXPECT_EQ(form_of("shmem_short_p"), "shmem_p Dvp 2 0");
  EXPECT_EQ(form_of("shmem_ctx_float_p"), "shmem_p xDp 4 1");
  EXPECT_EQ(form_of("shmem_longdouble_g"), "shmem_g Sp 16 3");
  EXPECT_EQ(form_of("shmem_double_put_nbi"), "shmem_put_nbi D-np 8 0");
  EXPECT_EQ(form_of("shmem_get128_nbi"), "shmem_get_nbi -Snp 16 0");
  EXPECT_EQ(form_of("shmem_putmem_signal"), "shmem_put_signal D-nG--p 1 0");
  EXPECT_EQ(form_of("shmem_alltoalls32"), "shmem_alltoalls32 ds--nalzy 4 0");
  EXPECT_EQ(form_of("shmem_uint64_atomic_fetch_add_nbi"), "shmem_atomic -Dvp 8 0");
  EXPECT_EQ(form_of("shmem_broadcastmem"), "shmem_broadcast Tdsnk 1 0");
  EXPECT_EQ(form_of("shmem_int_sum_reduce"), "shmem_reduce Tdsn 4 0");
  EXPECT_EQ(form_of("shmemalign"), "shmem_align -o 1 0");
  for (const char* name : {"shmem_my_pe", "shmem_ptr", "shmget", "shutdown", "shmem_ctx_destroy"})
    EXPECT_EQ(form_of(name), "none") << name;
}

}  // namespace
}  // namespace ranktape
