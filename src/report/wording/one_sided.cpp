// The words for lock-held, flush-stalled and wait-unsatisfied.
#include "job/model/addresses.h"
#include "report/wording/fabric.h"
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::FlushStalled;

std::string lock_text(const job::Lock& lock) {
  if (lock.variable != 0) return "the lock";
  return fmt::format("{} lock on {}", lock.is_exclusive ? "an exclusive" : "a shared",
                     lock.target >= 0 ? fmt::format("rank {}", lock.target) : "all ranks");
}

void add_outstanding(Writer& out, const FlushStalled& facts) {
  const job::Rank& origin = facts.flush.rank();
  const job::Operation& operation = facts.flush.operation();
  const job::Endpoint* endpoint = facts.served.endpoint;
  const job::TransportRequest* request = facts.served.request;
  add_fabric_requests(out, *facts.flush.wait);
  if (tape::layer_of(operation.call) == tape::Layer::ofi) return;
  std::string line = fmt::format(
      "{}: {} began at {}",
      endpoint != nullptr ? endpoint_text(out.world.peers, origin, *endpoint)
                          : fmt::format("ranks {} -> {}", origin.rank, facts.target),
      endpoint != nullptr && endpoint->life.ended != 0 ? "its close, which flushes it,"
      : request != nullptr && request->kind == job::TransportRequest::Kind::flush ? "flush"
                                                                                  : call_name(operation.call),
      request != nullptr ? out.moment(request->life.created) : out.since(operation));
  for (const job::RmaChannel& channel : origin.rma_channels)
    if (channel.window == operation.comm && channel.target == facts.target &&
        channel.started > channel.flushed)
      line += fmt::format(", {} outstanding{} on {}", counted(channel.started - channel.flushed, "operation"),
                          out.at(origin, channel.last_site), comm_text(out.job, origin, channel.window));
  out.add_evidence("{}", line);
}

void add_workers(Writer& out, const job::Rank& target, const job::Worker* serving) {
  for (const job::Worker& worker : target.workers) {
    if ((worker.life.ended != 0 && &worker != serving) || out.finding.evidence.size() > kMostLines) continue;
    out.add_evidence("rank {}, {} {}{}: {}", target.rank,
                     worker.life.layer == tape::Layer::ofi ? "libfabric domain" : "worker",
                     &worker - target.workers.data(),
                     &worker == serving ? ", which serves this endpoint" : "",
                     worker.life.ended != 0 ? "destroyed at " + out.moment(worker.life.ended)
                     : worker.polls == 0    ? "never progressed"
                     : worker.is_neglected()
                         ? "last progressed at about " + out.moment(target.seen - worker.idle_ns)
                         : fmt::format("is being progressed, {} so far", counted(worker.polls, "poll")));
  }
}

void advise_on_flush(Writer& out, const FlushStalled& facts) {
  const tape::Call call = facts.flush.operation().call;
  if (tape::layer_of(call) == tape::Layer::ofi) {
    advise_on_fabric_stall(out, facts);
  } else if (call == tape::Call::MPI_Finalize) {
    out.advise(
        "The library stops answering before all peers have closed their endpoints, which is no fault of the "
        "program. Try another transport (UCX_TLS) or a newer release, and report this recording to its "
        "authors.");
  } else if (tape::layer_of(call) != tape::Layer::mpi) {
    out.advise(
        "On this transport the target has to answer. Let rank {} call {} while its peers may flush, or use a "
        "transport with remote access in hardware.",
        facts.target,
        tape::layer_of(call) == tape::Layer::native ? "receive"
        : tape::is_shmem(call)                      ? "OpenSHMEM now and then"
                                                    : "ucp_worker_progress on that worker");
  } else if (facts.silence == FlushStalled::Silence::target_away) {
    out.advise(
        "On this transport the target has to be inside MPI to answer. Let rank {} call MPI now and then "
        "(MPI_Iprobe will do), or turn on the library's asynchronous progress.",
        facts.target);
  } else if (facts.silence == FlushStalled::Silence::worker_starved) {
    out.advise(
        "The target's library polls another worker than the window's. Try another one-sided component (in "
        "Open MPI, --mca osc ^ucx) or a newer release, and report this recording to its authors.");
  } else {
    out.advise(
        "The target is inside MPI, so the operation is slow or was lost below it. If it is small, try "
        "another transport (UCX_TLS, FI_PROVIDER) or one-sided component.");
  }
}

std::string condition_text(const Writer& out, const diagnose::WaitEdge& waiter) {
  constexpr std::array kComparisons = {"==", "!=", ">", "<=", "<", ">="};
  const uint64_t address = waiter.operation().buffer;
  const tape::Binary* binary = out.job.details(waiter.rank()).loaded_binary_at(address);
  const stacks::Symbol* symbol = binary != nullptr ? job::symbol_at(out.job, *binary, address) : nullptr;
  std::string variable = fmt::format("the variable at {:#x}", address);
  if (symbol != nullptr) {
    const uint64_t offset = address - binary->bias - symbol->offset;
    variable = symbol->readable() + (offset != 0 ? fmt::format("+{}", offset) : "");
  }
  const std::optional<job::Condition>& condition = waiter.wait->thread->condition;
  if (!condition) return variable + " to change";
  return fmt::format("{} to be {} {}", variable, kComparisons[static_cast<size_t>(condition->comparison)],
                     condition->value);
}

// "shmem_long_p (app.c:12)"
std::string write_text(const Writer& out, const diagnose::RemoteWrite& write) {
  return fmt::format("{}{}", call_name(write.access->call), out.at(*write.writer, write.access->site));
}

void word_unwritten(Writer& out, const diagnose::WaitUnsatisfied& facts) {
  constexpr size_t kMostWrites = 3;
  out.say("No rank is known to have written it.");
  if (facts.misdirected.empty() && facts.written_elsewhere != 0)
    out.add_evidence("the same variable was written on {}", counted(facts.written_elsewhere, "other rank"));
  for (const diagnose::RemoteWrite& write : first_few(facts.misdirected, kMostWrites)) {
    out.add_evidence("near miss: rank {} wrote the same variable on rank {}, with {}", write.writer->rank,
                     write.access->peer, write_text(out, write));
    out.add_site(*write.writer, write.access->site);
  }
  if (facts.outside != nullptr)
    out.add_evidence("rank {} {}", facts.outside->rank, out.doing(facts.outside->rank));
  out.advise(
      "Find the put or atomic that is to end this wait, and check its PE, its address and the branch that it "
      "is in.");
}

}  // namespace

void word(Writer& out, const diagnose::LockHeld& facts) {
  for (const auto& [holder, lock] : facts.holders) {
    out.add_site(*holder, lock->site);
    out.add_place_of_rank(holder->rank);
    out.add_evidence("rank {} took {} at {}{}{}, and has not unlocked it", holder->rank, lock_text(*lock),
                     out.moment(lock->since), out.at(*holder, lock->site),
                     lock->variable != 0 ? "" : ", in " + comm_text(out.job, *holder, lock->window));
  }
  const auto& [holder, lock] = facts.holders[0];
  out.say("Rank {} {} for ", facts.waiter.rank().rank, out.waited(*facts.waiter.wait));
  if (holder == &facts.waiter.rank()) {
    out.say("{} that it holds itself{}.", lock_text(*lock), out.at(*holder, lock->site));
  } else {
    out.say("rank {}, which holds {}{} and {}.", holder->rank, lock_text(*lock), out.at(*holder, lock->site),
            out.doing(holder->rank));
  }
  out.add_places(facts.waiter);
  out.advise(
      "Unlock on every path, before any call that waits for another rank. Take several locks in one order "
      "everywhere.");
}

void word(Writer& out, const FlushStalled& facts) {
  const tape::Call call = facts.flush.operation().call;
  const bool is_closing = call == tape::Call::MPI_Finalize;
  out.say("Rank {} {} for rank {}, which {}", facts.flush.rank().rank, out.waited(*facts.flush.wait),
          facts.target, out.doing(facts.target));
  if (facts.silence == FlushStalled::Silence::worker_starved)
    out.say(" and has stopped progressing the {} that serves this {}",
            facts.served.worker->life.layer == tape::Layer::ofi ? "libfabric domain" : "UCX worker",
            is_closing || tape::layer_of(call) != tape::Layer::mpi ? "endpoint" : "window");
  out.say(".");
  if (facts.silence == FlushStalled::Silence::origin_idle) {
    out.say(" Rank {} repeats a post that is refused, and reads no completion queue meanwhile.",
            facts.flush.rank().rank);
    out.add_places(facts.flush);
  }
  out.add_place_of_rank(facts.target);
  out.add_places(facts.flush);
  if (const job::Rank* target = out.world.find(facts.target)) {
    add_outstanding(out, facts);
    add_workers(out, *target, facts.served.worker);
    if (const std::string sleep = is_closing ? out.sleep_text(*target, target->main_tid()) : "";
        !sleep.empty())
      out.add_evidence("rank {} is {}", facts.target, sleep);
  }
  if (out.found.culprits.size() > 1 && facts.silence != FlushStalled::Silence::origin_idle)
    out.add_evidence("operations are outstanding to {}", ranks_text(out.found.culprits));
  advise_on_flush(out, facts);
}

void word(Writer& out, const diagnose::WaitUnsatisfied& facts) {
  const diagnose::WaitEdge& waiter = facts.waiter;
  out.say("Rank {} {} for {}. ", waiter.rank().rank, out.waited(*waiter.wait), condition_text(out, waiter));
  for (const diagnose::RemoteWrite& write : first_few(facts.writes)) {
    out.add_evidence("rank {} wrote it with {}, last at {}", write.writer->rank, write_text(out, write),
                     out.moment(write.access->time));
    if (out.finding.where.size() < 2) out.add_site(*write.writer, write.access->site);
  }
  out.add_evidence("the wait began at {}", out.since(waiter.operation()));
  out.add_places(waiter);
  if (facts.writes.empty()) return word_unwritten(out, facts);
  const int32_t last = facts.writes[0].writer->rank;
  out.say("Rank {} wrote it last, with {}, and {}.", last, write_text(out, facts.writes[0]), out.doing(last));
  out.add_place_of_rank(last);
  out.advise(
      "Check the value of that last write, whether it or a local store overwrote the awaited one, and "
      "whether another write was to follow.");
  if (facts.silent.empty()) return;
  out.say(" Most ranks have written it, but not {}.", ranks_text(facts.silent));
  out.add_evidence("rank {} {}", facts.silent[0], out.doing(facts.silent[0]));
  out.advise("Check whether {} should have written it too. If not, check the values that were written.",
             ranks_text(facts.silent));
}

}  // namespace ranktape::report
