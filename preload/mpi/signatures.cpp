#include "preload/mpi/signatures.h"

#include "base/hash.h"

namespace ranktape::preload {
namespace {

constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;
constexpr uint64_t kVariable = 0x1b873593cc9e2d51;

uint64_t reduced(uint64_t value) { return value >= kPrime ? value - kPrime : value; }

uint64_t product(uint64_t one, uint64_t other) {
  const __uint128_t whole = static_cast<__uint128_t>(one) * other;
  return reduced((static_cast<uint64_t>(whole) & kPrime) + static_cast<uint64_t>(whole >> 61));
}

uint64_t inverse(uint64_t value) {
  uint64_t result = 1;
  for (uint64_t exponent = kPrime - 2; exponent != 0; exponent >>= 1, value = product(value, value))
    if (exponent % 2 != 0) result = product(result, value);
  return result;
}

// The types of MPI_MAXLOC and MPI_MINLOC whose second member is an int.
constexpr auto kValuesWithIndex =
    std::to_array<std::string_view>({"FLOAT", "DOUBLE", "LONG", "SHORT", "LONG_DOUBLE"});

}  // namespace

TypeSequence TypeSequence::unknown() {
  TypeSequence sequence;
  sequence.is_known_ = false;
  return sequence;
}

TypeSequence TypeSequence::of_basic(std::string_view name, uint64_t bytes, bool by_name) {
  if (name == "LONG_LONG_INT") name = "LONG_LONG";
  if (name == "C_COMPLEX") name = "C_FLOAT_COMPLEX";
  const auto* type = std::ranges::find(tape::kBasicTypes, name, &tape::BasicType::name);
  if (name.empty() || type == tape::kBasicTypes.end() || bytes == 0 || bytes > UINT8_MAX) return unknown();
  const auto row = static_cast<uint8_t>(type - tape::kBasicTypes.begin());
  const auto form = static_cast<uint16_t>(by_name ? row : static_cast<uint64_t>(type->family) << 8 | bytes);
  TypeSequence sequence;
  sequence.hash_ = mix(1, form) % kPrime;
  sequence.power_ = kVariable;
  sequence.bytes_ = bytes;
  sequence.runs_[sequence.run_count_++] = {1, form, row, static_cast<uint8_t>(bytes)};
  return sequence;
}

TypeSequence TypeSequence::of_predefined(std::string_view name, uint64_t bytes, bool by_name) {
  constexpr std::string_view kPrefix = "MPI_";
  constexpr std::string_view kIndex = "_INT";
  if (!name.starts_with(kPrefix)) return unknown();
  name.remove_prefix(kPrefix.size());
  if (name.starts_with('2')) return of_basic(name.substr(1), bytes / 2, by_name).repeated(2);
  const std::string_view value = name.ends_with(kIndex) ? name.substr(0, name.size() - kIndex.size()) : "";
  if (std::ranges::find(kValuesWithIndex, value) == kValuesWithIndex.end())
    return of_basic(name, bytes, by_name);
  TypeSequence pair = of_basic(value, bytes - sizeof(int), by_name);
  pair.append(of_basic("INT", sizeof(int), by_name));
  return pair;
}

// A run that is too long to count is taken for the last that is known.
void TypeSequence::append_runs(const TypeSequence& more) {
  for (size_t i = 0; i < more.run_count_ && !has_more_runs_; i++) {
    const tape::TypeRun& run = more.runs_[i];
    if (run_count_ != 0 && runs_[run_count_ - 1].form == run.form) {
      uint32_t& count = runs_[run_count_ - 1].count;
      has_more_runs_ = uint64_t{count} + run.count >= tape::TypeRun::kEndless;
      if (!has_more_runs_) count += run.count;
    } else if (run_count_ < runs_.size()) {
      runs_[run_count_++] = run;
    } else {
      has_more_runs_ = true;
    }
  }
  has_more_runs_ = has_more_runs_ || more.has_more_runs_;
}

void TypeSequence::append(const TypeSequence& more) {
  const auto is_bytes = [](const TypeSequence& one) {
    return one.runs_[0].type().family == tape::TypeFamily::byte;
  };
  // Bytes among other types may stand for anything.
  const bool mixes_bytes = bytes_ != 0 && more.bytes_ != 0 && is_bytes(*this) != is_bytes(more);
  is_known_ = is_known_ && more.is_known_ && !mixes_bytes;
  hash_ = reduced(hash_ + product(power_, more.hash_));
  power_ = product(power_, more.power_);
  bytes_ += more.bytes_;
  append_runs(more);
}

TypeSequence TypeSequence::repeated(uint64_t count) const {
  TypeSequence all;
  for (TypeSequence doubled = *this; count != 0; count >>= 1, doubled.append(TypeSequence(doubled)))
    if (count % 2 != 0) all.append(doubled);
  return all;
}

// The hash of the endless repetition is the sum of a geometric series.
tape::Signature TypeSequence::signature() const {
  const auto endless_hash = [](uint64_t hash, uint64_t power) {
    return product(hash, inverse(reduced(1 + kPrime - power))) + 1;
  };
  tape::Signature signature{endless_hash(hash_, power_), bytes_, repeated(runs_.size()).runs_};
  if (run_count_ == 1 && signature.hash == endless_hash(mix(1, runs_[0].form) % kPrime, kVariable)) {
    signature.period_bytes = runs_[0].bytes;
    signature.runs[0].count = tape::TypeRun::kEndless;
  }
  return signature;
}

}  // namespace ranktape::preload
