// The recorder's arithmetic on type signatures and the analyzer's comparison, against spelled-out sequences.
#include "preload/mpi/signatures.h"

#include <gtest/gtest.h>

#include <random>

#include "diagnose/joins/signatures.h"

namespace ranktape::unit {
namespace {

using preload::TypeSequence;

struct SpelledType {
  TypeSequence sequence;
  std::vector<uint8_t> sizes;  // of its elements, which tell these types apart
};

SpelledType random_type(std::mt19937& random, int depth) {
  if (depth == 0 || random() % 4 == 0) {
    const bool is_int = random() % 3 != 0;
    const uint8_t bytes = is_int ? 4 : 8;
    return {TypeSequence::of_predefined(is_int ? "MPI_INT" : "MPI_DOUBLE", bytes, false), {bytes}};
  }
  SpelledType all;
  for (auto members = 1 + random() % 3; members > 0; members--) {
    const SpelledType member = random_type(random, depth - 1);
    const auto count = 1 + random() % 3;
    all.sequence.append(member.sequence.repeated(count));
    for (size_t i = 0; i < count; i++)
      all.sizes.insert(all.sizes.end(), member.sizes.begin(), member.sizes.end());
  }
  return all;
}

// Among the first `count` elements of both, repeated.
std::optional<size_t> first_unequal(const SpelledType& one, const SpelledType& other, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (one.sizes[i % one.sizes.size()] != other.sizes[i % other.sizes.size()]) return i;
  return std::nullopt;
}

TEST(Signatures, AgreeWithTheirSpelledOutSequences) {
  std::mt19937 random(1);
  size_t clashes = 0;
  size_t missed = 0;
  for (int trial = 0; trial < 5000; trial++) {
    const SpelledType sent = random_type(random, 3);
    const SpelledType received = random_type(random, 2);
    const tape::Signature ours = sent.sequence.signature();
    const tape::Signature theirs = received.sequence.signature();
    ASSERT_EQ(ours.hash == theirs.hash,
              !first_unequal(sent, received, sent.sizes.size() + received.sizes.size()));
    const size_t count = 1 + random() % 2;
    const std::optional<size_t> unequal = first_unequal(sent, received, count * sent.sizes.size());
    const auto clash = diagnose::clash_of(ours, theirs, count * sent.sequence.bytes());
    ASSERT_TRUE(unequal || !clash) << trial;
    if (clash && clash->sent.count != 0) {
      ASSERT_EQ(clash->element, unequal);
    }
    (clash ? clashes : missed) += unequal ? 1U : 0U;
  }
  EXPECT_LT(100 * missed, clashes);
}

TEST(Signatures, TakeNoTimeForHugeCounts) {
  const TypeSequence one = TypeSequence::of_predefined("MPI_FLOAT", 4, false);
  const tape::Signature many = one.repeated(uint64_t{1} << 40).signature();
  EXPECT_EQ(many.hash, one.signature().hash);
  EXPECT_TRUE(many.is_uniform());
}

TEST(Signatures, KnowPairsAndLikeTypes) {
  const auto hash = [](const char* name, uint64_t bytes, bool by_name = false) {
    return TypeSequence::of_predefined(name, bytes, by_name).signature().hash;
  };
  TypeSequence pair = TypeSequence::of_predefined("MPI_DOUBLE", 8, false);
  pair.append(TypeSequence::of_predefined("MPI_INT", 4, false));
  EXPECT_EQ(hash("MPI_DOUBLE_INT", 12), pair.signature().hash);
  EXPECT_EQ(hash("MPI_2INT", 8), hash("MPI_INT", 4));
  EXPECT_EQ(hash("MPI_INT32_T", 4), hash("MPI_INT", 4));
  EXPECT_NE(hash("MPI_INT32_T", 4, true), hash("MPI_INT", 4, true));
  EXPECT_EQ(hash("MPI_LONG_LONG_INT", 8, true), hash("MPI_LONG_LONG", 8, true));
  EXPECT_NE(hash("MPI_UNSIGNED", 4), hash("MPI_INT", 4));
  pair.append(TypeSequence::of_predefined("MPI_BYTE", 1, false));
  EXPECT_FALSE(pair.is_known());
}

}  // namespace
}  // namespace ranktape::unit
