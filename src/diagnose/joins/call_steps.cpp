#include "diagnose/joins/call_steps.h"

#include <set>
#include <utility>

namespace ranktape::diagnose {
namespace {

using tape::EventType;
using tape::Role;

class StepReader {
 public:
  StepReader(const job::Rank& rank, size_t most)
      : most_(most), counts_requests_(rank.use.open_requests.has_value()) {
    for (const job::Channel& channel : rank.channels) wildcard_sites_.insert(channel.wildcard_site);
    for (const job::TypedChannel& one : rank.use.typed_channels)
      if (one.is_send && one.first_bytes != 0) data_sites_.insert(one.site);
  }

  void add(const job::Event& event) {
    if (event.type == EventType::call_begin) return begin(event);
    if (calls_.empty()) return;
    if (event.type == EventType::call_end) end(event);
    if (event.type == EventType::transfer_match) match(event);
    if (event.type == EventType::transfer_start) {
      Step& send = append(Step::Kind::send, event);
      send.site = steps[calls_.back()].site;
      send.bytes = event.values[1];
      send.is_token = is_token(send);
      send.datatype = static_cast<tape::DatatypeId>(event.values[3]);
    }
  }

  std::vector<Step> steps;

 private:
  Step& append(Step::Kind kind, const job::Event& event) {
    return steps.emplace_back(Step{.comm = event.values[0],
                                   .number = event.values[2],
                                   .peer = event.peer,
                                   .tag = event.tag,
                                   .call = event.call,
                                   .kind = kind});
  }

  bool is_token(const Step& step) const {
    return step.bytes == 0 && tape::role(step.call) != Role::synchronous_send &&
           !data_sites_.contains(step.site);
  }

  void forget() {
    steps.clear();
    calls_.clear();
    probed_.clear();
    probe_.reset();
  }

  void begin(const job::Event& event) {
    if (steps.size() > most_) forget();
    const Role role = tape::role(event.call);
    const bool is_send =
        tape::is_one_of<Role::send, Role::synchronous_send, Role::buffered_send, Role::send_receive>(role);
    const bool is_collective = tape::may_synchronize(event.call) ||
                               (role == Role::all_to_all && !tape::has_argument(event.call, "rq"));
    const bool is_choice = tape::is_one_of<Role::wait_any, Role::test_all, Role::test_any, Role::peek,
                                           Role::cancel, Role::free_request>(role);
    calls_.push_back(static_cast<uint32_t>(steps.size()));
    Step& step = append(is_send && event.values[2] != 0 ? Step::Kind::send
                        : is_collective                 ? Step::Kind::collective
                        : is_choice                     ? Step::Kind::choice
                                                        : Step::Kind::call,
                        event);
    step.bytes = event.values[1];
    step.site = event.values[3];
    step.is_token = is_token(step);
    if (tape::is_one_of<Role::probe, Role::poll_probe>(role) && !tape::has_argument(event.call, "m"))
      probe_ = step;
  }

  void end(const job::Event& event) {
    const uint32_t start = calls_.back();
    if (event.call != steps[start].call) return;
    if (event.values[1] != 0) return forget();
    const Role role = tape::role(event.call);
    const auto datatype = static_cast<tape::DatatypeId>(event.values[3]);
    if (role == Role::wait_all) {
      Step& wait = append(counts_requests_ ? Step::Kind::wait : Step::Kind::choice, event);
      wait.site = steps[start].site;
      wait.number = event.values[3];
    } else if (role == Role::receive && event.values[2] != 0) {
      add_receive(event, steps[start].site, start, datatype);
    } else if (role == Role::matched_receive) {
      // With several messages in hand, it is not known which this is.
      if (probed_.size() == 1 && probed_[0] != StepId::kNone) {
        steps[probed_[0]].datatype = datatype;
        steps[probed_[0]].site = steps[start].site;
        steps[probed_[0]].call = event.call;
      }
      if (!probed_.empty()) probed_.assign(probed_.size() - 1, StepId::kNone);
    } else if (steps[start].kind == Step::Kind::send) {
      steps[start].datatype = datatype;
      if (role == Role::buffered_send || tape::returns_request(event.call)) return;
      Step end = steps[start];
      end.kind = Step::Kind::send_end;
      end.start = start;
      steps.push_back(end);
    }
  }

  void match(const job::Event& event) {
    const uint64_t calls_ago = event.values[3] & UINT32_MAX;
    // The entry into a poll is recorded after what it has found.
    const bool is_known =
        calls_ago != 0 && calls_ago <= calls_.size() && event.call != tape::Call::MPI_Improbe;
    uint32_t start = is_known ? calls_[calls_.size() - calls_ago] : StepId::kNone;
    if (is_known && steps[start].call != event.call && tape::role(steps[start].call) != Role::start)
      start = StepId::kNone;
    if (event.call == tape::Call::MPI_Improbe) start = static_cast<uint32_t>(steps.size());
    add_receive(event, event.values[1], start, static_cast<tape::DatatypeId>(event.values[3] >> 32));
    if (tape::has_argument(event.call, "m")) probed_.push_back(static_cast<uint32_t>(steps.size() - 1));
  }

  void add_receive(const job::Event& event, job::Site site, uint32_t start, tape::DatatypeId datatype) {
    const Step& current = steps[calls_.back()];
    const bool is_awaited = current.call == event.call ? !tape::returns_request(event.call)
                                                       : tape::role(current.call) == Role::wait_all;
    // Only a plain receive or probe has its own envelope in its event.
    const Step* asked =
        start < steps.size() && tape::is_one_of<Role::receive, Role::probe>(tape::role(steps[start].call))
            ? &steps[start]
            : nullptr;
    const bool may_be_wildcard = asked == nullptr && wildcard_sites_.contains(site);
    const bool is_probed = probe_ && probe_->comm == event.values[0] &&
                           (probe_->peer == tape::kAnyPeer || probe_->peer == event.peer);
    if (is_probed) asked = &*probe_;
    const bool is_from_any = asked != nullptr && asked->peer == tape::kAnyPeer;
    const bool has_any_tag = asked != nullptr && asked->tag == tape::kAnyTag;
    const bool is_polled = asked != nullptr && tape::is_poll(tape::role(asked->call));
    Step& receive = append(Step::Kind::receive, event);
    receive.site = is_probed && is_from_any ? probe_->site : site;
    receive.start = start;
    receive.datatype = datatype;
    receive.is_from_any = is_from_any;
    receive.has_any_tag = has_any_tag;
    receive.is_chosen = is_polled || may_be_wildcard || !is_awaited || event.call == tape::Call::MPI_Improbe;
    if (is_probed) probe_.reset();
  }

  size_t most_;
  bool counts_requests_;
  std::set<job::Site> wildcard_sites_;
  std::set<job::Site> data_sites_;
  std::vector<uint32_t> calls_;   // the steps of the entries
  std::vector<uint32_t> probed_;  // the messages that matched probes have taken, and that await MPI_Mrecv
  std::optional<Step> probe_;     // the last, until a receive follows it
};

}  // namespace

std::vector<Step> steps_in_history(const job::Job& job, const job::Rank& rank, size_t most) {
  const std::unique_ptr<job::HistoryReader> history =
      rank.use.is_tracked && job.source ? job.source->history(rank) : nullptr;
  StepReader reader(rank, most);
  int32_t tid = 0;
  while (const std::optional<job::History> stretch = history ? history->next() : std::nullopt) {
    for (const job::Event& event : stretch->events) {
      if (event.layer != tape::Layer::mpi || !tape::is_numbered(event.type)) continue;
      if (std::exchange(tid, event.tid) != event.tid && !reader.steps.empty()) return {};
      if (event.time >= stretch->whole_from) reader.add(event);
    }
  }
  return history && history->damage().empty() ? std::move(reader.steps) : std::vector<Step>();
}

}  // namespace ranktape::diagnose
