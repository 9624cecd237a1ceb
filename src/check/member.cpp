#include "check/member.h"

#include <fmt/format.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "check/link.h"
#include "check/readiness.h"
#include "check/tcp_paths.h"
#include "tape/io/files.h"

namespace ranktape::check {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using transports::Endpoint;

// The shared directory through which the ranks talk. Each writes three files, "hello", "ready" and "result",
// and reads those of its partners. One that tests TCP writes a fourth, "tcp".
class Meeting {
 public:
  explicit Meeting(const Plan& plan) : plan_(plan) {
    std::error_code error;
    fs::create_directories(plan.meeting.parent_path(), error);
    mkdir(plan.meeting.c_str(), 0700);
  }

  void tell(const char* what, const json& contents) const {
    if (!tape::replace_file(path_of(plan_.rank, what), tape::packed(contents)))
      throw UserError(fmt::format("cannot write to {}: {}. Give --dir a directory that all hosts share",
                                  plan_.meeting.string(), std::strerror(errno)));
  }

  std::optional<json> hear(int32_t rank, const char* what, uint64_t deadline) const {
    for (unsigned pause_us = 1000;; pause_us = std::min(pause_us + pause_us / 2, 250'000U)) {
      if (const std::optional<std::string> bytes = tape::read_file(path_of(rank, what)))
        return tape::unpacked(*bytes);
      if (tape::clock_ns() > deadline) return std::nullopt;
      usleep(pause_us);
      // Opening the directory makes a network file system forget the names that it has not found.
      const tape::Descriptor directory(open(plan_.meeting.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    }
  }

 private:
  fs::path path_of(int32_t rank, const char* what) const {
    return plan_.meeting / fmt::format("{}.{}", rank, what);
  }

  const Plan& plan_;
};

// One of this rank's transports, or the reason why it could not be opened.
struct Side {
  std::unique_ptr<transports::Transport> transport;
  std::unique_ptr<transports::Region> region;
  std::map<int32_t, std::unique_ptr<Endpoint>> endpoints;
  std::string trouble;

  template <typename Open>
  Side(std::span<const int32_t> partners, Open open) {
    try {
      transport = open();
      region = transport->register_region(kRegionBytes);
      for (const int32_t partner : partners)
        if (partner >= 0) endpoints[partner] = transport->open_endpoint();
    } catch (const transports::Error& error) {
      trouble = error.what();
    }
  }

  json offer() const {
    std::map<int32_t, transports::Address> addresses;
    for (const auto& [partner, endpoint] : endpoints) addresses[partner] = endpoint->address();
    return {{"trouble", trouble}, {"addresses", addresses}};
  }
};

class Member {
 public:
  explicit Member(const Plan& plan)
      : plan_(plan),
        partners_(partners_of(plan.rank, plan.size)),
        meeting_(plan),
        shm_(partners_, transports::open_shm),
        verbs_(partners_, [&] { return transports::open_verbs(plan.device, plan.gid_index); }) {}

  void run() {
    result_ = {plan_.rank, readiness_of_host(), {}};
    result_.readiness.verbs_port = verbs_.trouble.empty() ? verbs_.transport->name() : "";
    result_.readiness.verbs_trouble = verbs_.trouble;
    meeting_.tell("hello",
                  {{"host", result_.readiness.host}, {"shm", shm_.offer()}, {"verbs", verbs_.offer()}});
    uint64_t deadline = tape::clock_ns() + plan_.limit_ns;
    for (const int32_t partner : partners_)
      result_.links.push_back(partner >= 0 ? connect(partner, deadline) : Link{.to = -1});
    connect_over_tcp(deadline += plan_.limit_ns);
    std::map<int32_t, bool> is_connected;
    for (const Link& link : result_.links) is_connected[link.to] = link.state == State::ok;
    meeting_.tell("ready", is_connected);

    // A partner may be held up by its own partners, in this round or in any before.
    for (Link& link : result_.links) {
      deadline += plan_.limit_ns;
      const uint64_t own_deadline = std::max(deadline, tape::clock_ns() + plan_.limit_ns);
      if (link.transport == "tcp") {
        measure_over_tcp(link, own_deadline);
      } else if (link.state == State::ok) {
        test(link, own_deadline);
      }
    }
    tcp_.reset();
    std::erase_if(result_.links, [](const Link& link) { return link.to < 0; });
    meeting_.tell("result", result_);
  }

  std::vector<RankResult> gather() const {
    std::vector<RankResult> all;
    uint64_t deadline = tape::clock_ns() + 2 * plan_.limit_ns;
    for (int32_t rank = 0; rank < plan_.size; rank++) {
      const bool has_come = meeting_.hear(rank, "hello", has_missed_someone_ ? 0 : deadline).has_value();
      if (const std::optional<json> heard =
              has_come ? meeting_.hear(rank, "result", deadline) : std::nullopt) {
        all.push_back(heard->get<RankResult>());
        deadline = std::max(deadline, tape::clock_ns() + plan_.limit_ns);
      }
    }
    std::error_code error;
    fs::remove_all(plan_.meeting, error);
    return all;
  }

 private:
  Link connect(int32_t partner, uint64_t deadline) {
    Link link{plan_.rank, partner, "", State::broken};
    const std::optional<json> hello = meeting_.hear(partner, "hello", deadline);
    has_missed_someone_ = has_missed_someone_ || !hello;
    if (!hello) return link.reason = fmt::format("rank {} did not come", partner), link;
    const bool is_near = hello->at("host") == result_.readiness.host;
    link.transport = is_near && !plan_.only_verbs ? "shm" : "verbs";
    Side& side = side_of(link);
    const json& offer = hello->at(link.transport);
    if (const std::string theirs = offer.at("trouble"); !side.trouble.empty() || !theirs.empty()) {
      const auto lacks_device = [&](const std::string& trouble) {
        return trouble.empty() ||
               (trouble == transports::kNoDevice && !plan_.only_verbs && plan_.device.empty());
      };
      if (lacks_device(side.trouble) && lacks_device(theirs)) return {plan_.rank, partner, "tcp"};
      const bool is_ours = !lacks_device(side.trouble);
      link.reason =
          fmt::format("on {}, {}", is_ours ? result_.readiness.host : hello->at("host").get<std::string>(),
                      is_ours ? side.trouble : theirs);
      return link;
    }
    try {
      side.endpoints[partner]->connect(
          offer.at("addresses").get<std::map<int32_t, transports::Address>>().at(plan_.rank));
      link.state = State::ok;
    } catch (const transports::Error& error) {
      link.reason = error.what();
    }
    return link;
  }

  // No socket is opened unless a partner is out of the reach of verbs.
  void connect_over_tcp(uint64_t deadline) {
    std::vector<int32_t> partners;
    for (const Link& link : result_.links)
      if (link.transport == "tcp") partners.push_back(link.to);
    if (partners.empty()) return;
    tcp_ = std::make_unique<TcpPaths>(plan_.rank, partners, plan_.limit_ns);
    meeting_.tell("tcp", tcp_->offer());
    for (Link& link : result_.links) {
      if (link.transport != "tcp") continue;
      const std::optional<json> heard = meeting_.hear(link.to, "tcp", deadline);
      const TcpOffer theirs = heard ? heard->get<TcpOffer>() : TcpOffer();
      if (!heard) {
        link.state = State::broken;
        link.reason = fmt::format("rank {} did not connect", link.to);
      } else if (theirs.listeners.empty() || tcp_->offer().listeners.empty()) {
        link.reason = fmt::format("rank {} has no interface but loopback",
                                  theirs.listeners.empty() ? link.to : plan_.rank);
      } else {
        tcp_->begin(link.to, theirs);
      }
    }
    for (Link& link : result_.links)
      if (link.transport == "tcp") tcp_->finish(link);
  }

  // The partner may still be connecting, and needs this rank's sockets until it is ready.
  void measure_over_tcp(Link& link, uint64_t deadline) {
    if (!link.paths.empty() && meeting_.hear(link.to, "ready", deadline))
      tcp_->measure(link, deadline - std::min(deadline, tape::clock_ns()));
  }

  void test(Link& link, uint64_t deadline) {
    const std::optional<json> ready = meeting_.hear(link.to, "ready", deadline);
    if (!ready || !ready->get<std::map<int32_t, bool>>()[plan_.rank]) {
      link.state = State::broken;
      link.reason = fmt::format("rank {} did not connect", link.to);
      return;
    }
    Side& side = side_of(link);
    test_link(link, *side.endpoints[link.to], *side.region, deadline - std::min(deadline, tape::clock_ns()),
              plan_.limit_ns);
    // Closing a broken link tells the partner, which would otherwise wait for its own time limit.
    if (link.state == State::broken) side.endpoints[link.to]->close();
  }

  Side& side_of(const Link& link) { return link.transport == "shm" ? shm_ : verbs_; }

  const Plan& plan_;
  std::vector<int32_t> partners_;
  Meeting meeting_;
  Side shm_;
  Side verbs_;
  std::unique_ptr<TcpPaths> tcp_;
  RankResult result_;
  bool has_missed_someone_ = false;
};

}  // namespace

std::vector<int32_t> partners_of(int32_t rank, int32_t size) {
  constexpr int32_t kAllPairs = 8;
  std::vector<int32_t> partners;
  const auto corners = static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(size)));
  for (int32_t step = 1; step < corners; step = size <= kAllPairs ? step + 1 : step * 2)
    partners.push_back((rank ^ step) < size ? rank ^ step : -1);
  return partners;
}

std::vector<RankResult> take_part(const Plan& plan) {
  Member member(plan);
  member.run();
  return plan.rank == 0 ? member.gather() : std::vector<RankResult>();
}

}  // namespace ranktape::check
