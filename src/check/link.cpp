#include "check/link.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/timing.h"
#include "tape/format/variables.h"

namespace ranktape::check {
namespace {

using transports::Error;

constexpr uint64_t kRoundTripsPerSample = 16;
constexpr uint64_t kPutsPerSample = 2;

class Trial {
 public:
  Trial(Link& link, transports::Endpoint& endpoint, const transports::Region& region)
      : link_(link),
        endpoint_(endpoint),
        region_(region),
        source_(region.memory().first(kBlockBytes)),
        landing_(region.memory().last(kBlockBytes)) {}

  void meet() {
    say(region_.key());
    key_ = hear<transports::Key>();
  }

  // Each side writes a pattern of its own to the other, and reads the other's.
  void verify() {
    const std::span<uint64_t> words = words_of(source_);
    for (size_t i = 0; i < words.size(); i++) words[i] = pattern(link_.from, link_.to, i);
    endpoint_.put(region_, source_, key_, kBlockBytes);
    meet_again();
    expect_partners("written");
    std::fill(landing_.begin(), landing_.end(), std::byte{0});
    endpoint_.get(region_, landing_, key_, 0);
    endpoint_.flush();
    expect_partners("read");
    meet_again();
  }

  void lead() {
    link_.latency_us = median_ns([&] {
                         for (uint64_t i = 1; i <= kRoundTripsPerSample; i++) {
                           say(i);
                           if (hear<uint64_t>() != i)
                             throw Error(transports::Fault::other, "a message came back changed");
                         }
                       }) /
                       (2 * kRoundTripsPerSample) / 1000;
    link_.megabytes_per_s = 1000 * kPutsPerSample * kBlockBytes / median_ns([&] {
                              for (uint64_t i = 0; i < kPutsPerSample; i++)
                                endpoint_.put(region_, source_, key_, kBlockBytes);
                              endpoint_.flush();
                            });
    say(uint64_t{0});
    endpoint_.flush();
  }

  void follow() {
    for (uint64_t word = 0; (word = hear<uint64_t>()) != 0;) say(word);
  }

 private:
  static uint64_t pattern(int32_t from, int32_t to, size_t index) {
    return mix(static_cast<uint64_t>(from) << 32 | static_cast<uint64_t>(to), index);
  }
  static std::span<uint64_t> words_of(std::span<std::byte> block) {
    return {reinterpret_cast<uint64_t*>(block.data()), block.size() / sizeof(uint64_t)};
  }

  template <typename Value>
  void say(const Value& value) {
    endpoint_.send(std::as_bytes(std::span(&value, 1)));
  }

  template <typename Value>
  Value hear() {
    Value value{};
    if (endpoint_.receive(std::as_writable_bytes(std::span(&value, 1))) != sizeof value)
      throw Error(transports::Fault::other, "a message came with the wrong length");
    return value;
  }

  void meet_again() {
    say(uint64_t{1});
    hear<uint64_t>();
  }

  void expect_partners(const char* how) const {
    const std::span<uint64_t> words = words_of(landing_);
    for (size_t i = 0; i < words.size(); i++)
      if (words[i] != pattern(link_.to, link_.from, i))
        throw Error(transports::Fault::other,
                    fmt::format("data that was {} is wrong at rank {}, from byte {}", how, link_.from,
                                i * sizeof(uint64_t)));
  }

  Link& link_;
  transports::Endpoint& endpoint_;
  const transports::Region& region_;
  std::span<std::byte> source_;
  std::span<std::byte> landing_;
  transports::Key key_{};
};

}  // namespace

void test_link(Link& link, transports::Endpoint& endpoint, const transports::Region& region,
               uint64_t first_limit_ns, uint64_t limit_ns) {
  Trial trial(link, endpoint, region);
  try {
    endpoint.limit_ns = first_limit_ns;
    trial.meet();
    endpoint.limit_ns = limit_ns;
    trial.verify();
    link.from < link.to ? trial.lead() : trial.follow();
  } catch (const Error& error) {
    link.state = State::broken;
    link.reason = error.what();
  }
}

}  // namespace ranktape::check
