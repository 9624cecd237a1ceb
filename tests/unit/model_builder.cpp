#include "tests/unit/model_builder.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/rank_lists.h"

namespace ranktape::unit {

namespace {

stacks::Frame library_frame(uint64_t address) {
  if (address == kInCopy) return {"memcpy", "", 0, "/lib/libc.so.6", address, stacks::Origin::system};
  if (address == kInComponent) return {"", "", 0, "/lib/mca_coll_fast.so", address, stacks::Origin::runtime};
  return {address == kInEntry ? "MPI_Call" : "progress",
          "",
          0,
          "/lib/libmpi.so",
          address,
          stacks::Origin::runtime};
}

}  // namespace

struct Model::Source : job::RankSource {
  const job::RankDetails& details(const job::Rank& rank) const override {
    const auto found = by_rank.find(rank.rank);
    return found != by_rank.end() ? found->second : none;
  }
  std::unique_ptr<job::HistoryReader> history(const job::Rank& rank) const override {
    struct Reader : job::HistoryReader {
      std::optional<job::History> next() override { return std::exchange(all, std::nullopt); }
      std::vector<std::string> damage() const override { return {}; }
      std::optional<job::History> all;
    };
    auto reader = std::make_unique<Reader>();
    if (histories.contains(rank.rank)) reader->all = histories.at(rank.rank);
    return reader;
  }

  std::map<int32_t, job::RankDetails> by_rank;
  std::map<int32_t, job::History> histories;
  job::RankDetails none;
  std::map<std::string, std::vector<stacks::Symbol>> symbols;
};

Model::Model(int32_t size, uint64_t quiet_ns) : source_(std::make_shared<Source>()) {
  job.live = true;
  job.start = kStart;
  job.source = source_;
  job.symbols_of = [source = source_](const tape::Binary& binary) -> std::span<const stacks::Symbol> {
    return source->symbols[binary.path];
  };
  job.frames_at = [](const job::Rank&, uint64_t address) -> std::vector<stacks::Frame> {
    if (address + 1 >= kInLibrary) return {library_frame(address + 1)};
    return {{"main", "app.c", static_cast<int32_t>(address + 1), "/app", address}};
  };
  const auto host = std::make_shared<const job::Host>(job::Host{"node0"});
  job::World& world = job.worlds.emplace_back(job::World{0, size});
  for (int32_t number = 0; number < size; number++) {
    world.ranks.push_back({.rank = number,
                           .pid = kMainThread,
                           .host = host,
                           .numbering = {.mpi_rank = number, .mpi_size = size},
                           .library = tape::Library::open_mpi,
                           .phase = tape::Phase::running,
                           .has_called = true,
                           .started = kStart,
                           .seen = kEnd,
                           .comms = {{.id = tape::kWorldComm,
                                      .name = "MPI_COMM_WORLD",
                                      .members = {static_cast<uint32_t>(size), {{0, size, 0, 1}}}}}});
    add_thread(number, quiet_ns);
  }
}

job::RankDetails& Model::details(int32_t rank) { return source_->by_rank[rank]; }

std::map<std::string, std::vector<stacks::Symbol>>& Model::symbols() { return source_->symbols; }

job::History& Model::history(int32_t rank) { return source_->histories[rank]; }

job::TextId Model::text(int32_t rank, std::string_view words) {
  std::string& texts = details(rank).texts += '\0';
  const job::TextId id{static_cast<uint32_t>(texts.size())};
  texts += words;
  return id;
}

job::Thread& Model::add_thread(int32_t rank, uint64_t quiet_ns) {
  std::vector<job::Thread>& threads = (*this)[rank].threads;
  (*this)[rank].is_thread_multiple = !threads.empty();
  return threads.emplace_back(job::Thread{.tid = kMainThread + static_cast<int32_t>(threads.size()),
                                          .is_recorded = true,
                                          .quiet_ns = quiet_ns,
                                          .call = {.site = 5, .call = Call::MPI_Iprobe},
                                          .state = job::KernelState::running});
}

job::CommId Model::add_comm(const Ranks& members, Call call) {
  job::Comm one{
      .id = ++last_comm_, .site = 3, .call = call, .members = {static_cast<uint32_t>(members.size())}};
  for (size_t i = 0; i < members.size(); i++)
    one.members.ranges.push_back({static_cast<int32_t>(i), 1, members[i], 1});
  for (const int32_t rank : members) (*this)[rank].comms.push_back(one);
  return one.id;
}

job::CommId Model::add_window(uint64_t bytes) {
  last_comm_++;
  for (job::Rank& rank : job.worlds[0].ranks)
    rank.comms.push_back({.id = last_comm_,
                          .site = 4,
                          .call = Call::MPI_Win_create,
                          .kind = tape::CommKind::window,
                          .members = rank.comms[0].members,
                          .window = {0x50000, bytes, 1}});
  return last_comm_;
}

job::Comm& Model::comm(int32_t rank, job::CommId id) {
  return *std::ranges::find((*this)[rank].comms, id, &job::Comm::id);
}

job::Operation& Model::block(int32_t rank, job::Operation operation, int32_t tid) {
  job::Thread& thread = (*this)[rank].threads.at(static_cast<size_t>(tid - kMainThread));
  if (operation.site == 0) operation.site = 10;
  if (operation.since == 0) operation.since = kEnd - thread.quiet_ns;
  operation.awaited_by = tid;
  operation.is_blocking = true;
  thread.is_inside = true;
  thread.activity = job::Activity::blocked;
  thread.call = operation;
  return operation.action != Action::none ? (*this)[rank].operations.emplace_back(operation) : thread.call;
}

job::Operation& Model::receive(int32_t rank, int32_t source, int32_t tag, int32_t tid) {
  return block(rank,
               {.comm = tape::kWorldComm,
                .bytes = 8,
                .peer = source,
                .tag = tag,
                .call = Call::MPI_Recv,
                .action = Action::receive},
               tid);
}

job::Operation& Model::send(int32_t rank, int32_t destination, int32_t tag) {
  has_sent(rank, destination, tag);
  return block(rank, {.site = 11,
                      .comm = tape::kWorldComm,
                      .bytes = 8,
                      .message_number = channel(rank, destination, tag).sent,
                      .peer = destination,
                      .tag = tag,
                      .call = Call::MPI_Ssend,
                      .action = Action::synchronous_send});
}

job::Channel& Model::channel(int32_t rank, int32_t peer, int32_t tag) {
  for (job::Channel& one : (*this)[rank].channels)
    if (one.peer == peer && one.tag == tag) return one;
  return (*this)[rank].channels.emplace_back(job::Channel{tape::kWorldComm, peer, tag});
}

void Model::has_sent(int32_t rank, int32_t destination, int32_t tag) {
  job::Channel& one = channel(rank, destination, tag);
  one.sent++;
  one.last_send_site = 11;
  one.last_send_bytes = 8;
  one.last_send_time = kStart + kSecond;
}

void Model::has_received(int32_t rank, int32_t source, int32_t tag, bool by_wildcard) {
  channel(rank, source, tag).received++;
  if (by_wildcard) channel(rank, source, tag).wildcard_site = 12;
}

job::Collective& Model::has_done(int32_t rank, Call call, job::CommId id, job::Site line) {
  job::Comm& own = comm(rank, id);
  const job::Collective entered{.number = ++own.collectives_entered, .site = line, .call = call};
  std::vector<job::CollectiveCount>& counts = details(rank).collective_counts;
  const auto known = std::ranges::find_if(counts, [&](const job::CollectiveCount& one) {
    return one.comm == id && one.first.site == line && one.first.call == call;
  });
  (known != counts.end() ? *known : counts.emplace_back(job::CollectiveCount{id, entered})).count++;
  constexpr size_t kRemembered = 16;
  if (own.history.size() == kRemembered) own.history.erase(own.history.begin());
  return own.history.emplace_back(entered);
}

job::Collective& Model::collective(int32_t rank, Call call, job::CommId id, job::Site line) {
  job::Collective& entry = has_done(rank, call, id, line);
  block(rank, {.site = line,
               .comm = id,
               .collective_number = entry.number,
               .call = call,
               .action = Action::collective});
  return entry;
}

void Model::block_in_finalize(int32_t rank) {
  (*this)[rank].phase = tape::Phase::finalizing;
  block(rank, {.site = 99, .call = Call::MPI_Finalize});
}

void Model::finish(int32_t rank, int32_t status) {
  (*this)[rank].phase = tape::Phase::finalized;
  (*this)[rank].threads[0].left = kEnd;
  end(rank, job::EndKind::completed).status = status;
}

job::End& Model::end(int32_t rank, job::EndKind kind, const std::vector<uint64_t>& stack) {
  job.live = false;
  details(rank).end_stack = {.tid = kMainThread};
  for (const uint64_t line : stack) details(rank).end_stack.addresses.push_back(line - 1);
  const job::Thread& thread = (*this)[rank].threads[0];
  return (*this)[rank].end = {.kind = kind,
                              .time = kEnd,
                              .is_dead = true,
                              .tid = kMainThread,
                              .call = thread.is_inside ? thread.call.call : Call::none,
                              .phase = (*this)[rank].phase,
                              .site = thread.is_inside ? thread.call.site : 0};
}

job::End& Model::fault(int32_t rank, int32_t signal, uint64_t address, const std::vector<uint64_t>& stack) {
  job::End& one = end(rank, job::EndKind::fault, stack);
  one.signal = signal;
  one.code = 1;
  one.address = address;
  return one;
}

job::Incident& Model::incident(int32_t rank, const decltype(job::Incident::what)& what) {
  const job::Operation& call = (*this)[rank].threads[0].call;
  const job::Time time = kEnd - kMillisecond;
  return (*this)[rank].incidents.emplace_back(
      job::Incident{time, time, 1, call.site, call.site, call.call, tape::Layer::ucp, what});
}

job::Incident& Model::system_failure(int32_t rank, std::string_view call, int32_t error, int32_t port) {
  return incident(rank, job::FailedSystemCall{text(rank, call), error, 0, port});
}

void Model::place(const Ranks& ranks, const std::string& host, const std::string& address) {
  const auto shared = std::make_shared<const job::Host>(job::Host{host});
  job.hosts[host].interfaces.push_back({"eth0", {address + "/24"}, 1500, true});
  for (const int32_t rank : ranks) {
    (*this)[rank].host = shared;
    details(rank).surroundings.is_seen = true;
  }
}

void Model::terminate(bool for_a_hang) {
  job.manifest.stop_time_ns = kEnd;
  job.manifest.ended_hang = for_a_hang;
  job.manifest.interrupt = for_a_hang ? 0 : SIGTERM;
  for (const job::Rank& rank : job.worlds[0].ranks) {
    job::End& one = end(rank.rank, job::EndKind::terminated);
    one.signal = SIGTERM;
    one.after_stop = true;
  }
}

job::Finding Model::finding() const {
  const std::vector<job::Finding> all = findings();
  EXPECT_EQ(all.size(), 1U) << verdict();
  return all.empty() ? job::Finding{} : all[0];
}

std::string Model::verdict() const {
  const auto confidence = [](bool is_proven) { return is_proven ? "proven" : "likely"; };
  std::vector<std::string> verdicts;
  for (const job::Finding& one : findings())
    verdicts.push_back(fmt::format("{}{} {}, culprits {} {}, {}", one.is_error() ? "" : "warning ", one.kind,
                                   confidence(one.proven), rank_list(one.culprits),
                                   confidence(one.culprits_proven), name(one.blame)));
  return fmt::to_string(fmt::join(verdicts, "; "));
}

Lines lines_of(const job::Finding& finding) {
  Lines lines;
  lines.reserve(finding.where.size());
  for (const job::Place& place : finding.where) lines.push_back(place.line);
  return lines;
}

std::string text_of(const job::Finding& finding) {
  return fmt::format("{}\n{}\n{}", finding.summary, fmt::join(finding.evidence, "\n"), finding.advice);
}

}  // namespace ranktape::unit
