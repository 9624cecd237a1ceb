#include "watch/requests.h"

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <set>
#include <thread>

namespace ranktape::watch {
namespace {

class Requests : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "requests-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    recording_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(recording_); }

  std::filesystem::path recording_;
};

TEST_F(Requests, EachOfManyPostedAtOnceReachesTheWatcher) {
  constexpr size_t kEach = 100;
  RequestReader reader(recording_, recording_ / "tapes");
  std::map<Ask, std::vector<uint32_t>> posted = {{Ask::save, {}}, {Ask::end, {}}, {Ask::events, {}}};
  std::atomic<size_t> posting = posted.size();
  std::vector<std::jthread> posters;
  posters.reserve(posted.size());
  for (auto& entry : posted)
    posters.emplace_back([&] {
      while (entry.second.size() < kEach) entry.second.push_back(post_request(recording_, entry.first));
      posting--;
    });
  std::set<std::pair<Ask, uint32_t>> served;
  for (bool is_last = false; !is_last;) {
    is_last = posting == 0;
    for (const Request& request : reader.take_new()) served.emplace(request.ask, request.number);
  }
  std::set<uint32_t> numbers;
  for (const auto& [ask, of_ask] : posted) {
    for (const uint32_t number : of_ask) EXPECT_TRUE(served.contains({ask, number})) << number;
    numbers.insert(of_ask.begin(), of_ask.end());
  }
  EXPECT_EQ(numbers.size(), posted.size() * kEach);
}

TEST_F(Requests, ALateWatcherStillHearsThatTheCommandIsOver) {
  for (const Ask ask : {Ask::end, Ask::finish, Ask::events}) post_request(recording_, ask);
  const std::vector<Request> taken = RequestReader(recording_, recording_ / "tapes").take_new();
  ASSERT_FALSE(taken.empty());
  EXPECT_EQ(taken[0].ask, Ask::finish);
}

}  // namespace
}  // namespace ranktape::watch
