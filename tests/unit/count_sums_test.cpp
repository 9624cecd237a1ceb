// What the sums of a collective's counts tell, against the whole tables.
#include "diagnose/joins/count_sums.h"

#include <gtest/gtest.h>

#include <random>

namespace ranktape {
namespace {

using Table = std::vector<std::vector<uint64_t>>;  // by sender, then receiver
using Positions = std::vector<size_t>;

constexpr size_t kMembers = 300;

Table random_table() {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable on purpose
  Table table(kMembers, std::vector<uint64_t>(kMembers));
  for (auto& row : table)
    for (uint64_t& bytes : row) bytes = 8 * (random() % 1000 + 2);
  return table;
}

std::optional<diagnose::Imbalance> compare(const Table& sent, const Table& expected) {
  std::vector<job::CountSums> sums(kMembers);
  for (size_t from = 0; from < kMembers; from++) {
    for (size_t to = 0; to < kMembers; to++) {
      if (from == to) continue;
      sums[from].sent += sent[from][to];
      sums[from].sent_weighted += sent[from][to] * tape::receiver_weight(to);
      sums[to].received += expected[from][to];
      sums[to].received_weighted += expected[from][to] * tape::sender_weight(from);
    }
  }
  return diagnose::imbalance_of(sums);
}

diagnose::Imbalance difference(const Table& sent, const Table& expected) {
  const std::optional<diagnose::Imbalance> imbalance = compare(sent, expected);
  EXPECT_TRUE(imbalance);
  return imbalance.value_or(diagnose::Imbalance{});
}

TEST(CountSums, EqualTablesAgree) { EXPECT_FALSE(compare(random_table(), random_table())); }

TEST(CountSums, OneBlockGivesItsSenderReceiverAndAmount) {
  for (const Positions& pair : {Positions{7, 250}, Positions{250, 7}}) {
    Table sent = random_table();
    sent[pair[0]][pair[1]] -= 16;
    const diagnose::Imbalance imbalance = difference(sent, random_table());
    EXPECT_TRUE(imbalance.is_one_block);
    EXPECT_EQ(imbalance.parties, pair);
    EXPECT_EQ(imbalance.surplus, -16);
  }
}

TEST(CountSums, AMemberIsNamedThoughItsMistakesCancelOut) {
  Table sent = random_table();
  Table expected = sent;
  sent[40][1] += 8;
  sent[40][2] -= 16;
  expected[3][40] -= 8;
  const diagnose::Imbalance imbalance = difference(sent, expected);
  EXPECT_EQ(imbalance.parties, Positions{40});
  EXPECT_EQ(imbalance.surplus, 0);
}

TEST(CountSums, SendCountsUsedAsReceiveCountsSingleOutNoMember) {
  const Table sent = random_table();
  Table expected = sent;
  for (size_t from = 0; from < kMembers; from++)
    for (size_t to = 0; to < kMembers; to++) expected[from][to] = sent[to][from];
  EXPECT_EQ(difference(sent, expected).parties, Positions{});
}

}  // namespace
}  // namespace ranktape
