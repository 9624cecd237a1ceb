#include "report/json.h"

#include <nlohmann/json.hpp>
#include <set>

#include "job/activity.h"
#include "job/words.h"
#include "report/decoder.h"
#include "report/injections.h"
#include "report/stack_groups.h"
#include "report/text.h"
#include "tape/terms/events.h"

namespace ranktape::report {
namespace {

constexpr int kSchema = 1;
constexpr size_t kMostRanks = 1024;
constexpr size_t kMostRanksWithEndpoints = 64;

Json json_of(const job::Finding& finding) {
  Json where = Json::array();
  for (const job::Place& place : finding.where)
    where.push_back(
        {{"rank", place.rank}, {"function", place.function}, {"file", place.file}, {"line", place.line}});
  return {{"kind", name(finding.kind)},
          {"severity", finding.is_error() ? "error" : "warning"},
          {"confidence", finding.proven ? "proven" : "likely"},
          {"withdrawn", finding.withdrawn},
          {"world", finding.world},
          {"summary", finding.summary},
          {"culprits", finding.culprits},
          {"victims", finding.victims},
          {"where", where},
          {"evidence", finding.evidence},
          {"advice", finding.advice}};
}

Json stack_json(const job::Job& job, const job::Rank& rank, const tape::RawStack* stack) {
  Json frames = Json::array();
  for (const stacks::Frame& frame :
       stack != nullptr ? job.frames(rank, *stack) : std::vector<stacks::Frame>())
    frames.push_back({{"function", frame.function},
                      {"file", frame.file},
                      {"line", frame.line},
                      {"module", frame.module},
                      {"offset", frame.offset},
                      {"inlined", frame.inlined}});
  return frames;
}

Json pending_json(const job::Job& job, const job::Rank& rank) {
  Json operations = Json::array();
  for (const tape::Operation* operation : job::pending(rank)) {
    Json one = {{"call", tape::info(operation->call).name},
                {"comm", job::comm_text(job, rank, operation->comm)}};
    if (const tape::Comm* comm = rank.comm(operation->comm); comm != nullptr && comm->name[0] != '\0')
      one["comm"] = tape::bounded(comm->name);
    if (operation->peer >= 0)
      one[operation->action == tape::Action::collective ? "root" : "peer"] = operation->peer;
    if (operation->peer == tape::kAnyPeer) one["any_source"] = true;
    if (operation->tag >= 0) one["tag"] = operation->tag;
    if (operation->tag == tape::kAnyTag) one["any_tag"] = true;
    if (operation->bytes != tape::kNoSize) one["bytes"] = operation->bytes;
    if (const std::optional<job::Place> place = job::place_of_operation(job, rank, *operation))
      one.update({{"function", place->function}, {"file", place->file}, {"line", place->line}});
    operations.push_back(std::move(one));
  }
  return operations;
}

Json endpoints_json(const job::Job& job, const job::Peers& peers, const job::Rank& rank) {
  Json endpoints = Json::array();
  for (const tape::Endpoint& endpoint : rank.whole().tape.endpoints) {
    Json one = {{"layer", tape::name(endpoint.life.layer)},
                {"transports", rank.text_at(endpoint.lanes)},
                {"call", tape::info(endpoint.life.call).name},
                {"created_ns", rank.time_of(endpoint.life.created) - job.start}};
    if (endpoint.number != 0)
      one.update({{"qp", endpoint.number},
                  {"peer_qp", endpoint.peer_number},
                  {"state", tape::name(endpoint.state)}});
    if (endpoint.life.ended != 0) one["closed_ns"] = rank.time_of(endpoint.life.ended) - job.start;
    if (const job::Rank* peer = peers.of_worker(endpoint.peer_uuid)) one["peer"] = peer->rank;
    if (const std::optional<job::Place> place = job::place_of_site(job, rank, endpoint.life.site))
      one.update({{"function", place->function}, {"file", place->file}, {"line", place->line}});
    endpoints.push_back(std::move(one));
  }
  return endpoints;
}

Json injections_json(const job::Job& job) {
  Json all = Json::array();
  for (const Injected& one : injections_of(job)) {
    all.push_back(
        {{"rule", one.rule}, {"seed", job.manifest.seed}, {"count", one.count}, {"ranks", one.ranks}});
    if (one.count != 0) all.back().update({{"time_ns", one.time - job.start}, {"call", one.call}});
  }
  return all;
}

bool is_culprit(const diagnose::Diagnosis& diagnosis, const job::Rank& rank) {
  return std::any_of(diagnosis.findings.begin(), diagnosis.findings.end(), [&](const job::Finding& finding) {
    return finding.world == rank.world &&
           std::binary_search(finding.culprits.begin(), finding.culprits.end(), rank.rank);
  });
}

Json rank_json(const job::Job& job, const job::Rank& rank) {
  const tape::RawStack* main = job::main_stack(rank);
  Json threads = Json::array();
  for (const tape::RawStack& stack : rank.view.stacks)
    if (rank.view.stacks_current && main != nullptr && stack.tid != main->tid)
      threads.push_back({{"tid", stack.tid}, {"stack", stack_json(job, rank, &stack)}});
  return {{"rank", rank.rank},
          {"world", rank.world},
          {"host", rank.host.name},
          {"pid", rank.view.pid},
          {"state", job::state_of(rank)},
          {"call", job::call_of(rank)},
          {"stack", stack_json(job, rank, main)},
          {"other_threads", threads},
          {"pending", pending_json(job, rank)}};
}

Json groups_json(const job::Job& job, const job::World& world) {
  Json groups = Json::array();
  for (const StackGroup& group : group_stacks(job, world, {}, false))
    groups.push_back(
        {{"ranks", group.ranks}, {"frames", group.frames}, {"of_other_threads", group.of_other_threads}});
  return groups;
}

std::set<int32_t> representatives(const job::Job& job, const job::World& world,
                                  const diagnose::Diagnosis& diagnosis) {
  std::set<int32_t> ranks;
  for (const job::Finding& finding : diagnosis.findings)
    if (finding.world == world.index) ranks.insert(finding.culprits.begin(), finding.culprits.end());
  for (const StackGroup& group : group_stacks(job, world, {}, false)) ranks.insert(group.ranks[0]);
  return ranks;
}

}  // namespace

std::string finding_json(const job::Finding& finding) { return dump(json_of(finding)) + "\n"; }

std::string report_json(const job::Job& job, const diagnose::Diagnosis& diagnosis,
                        const stacks::Symbols& symbols, bool all_ranks) {
  Json findings = Json::array();
  for (const job::Finding& finding : diagnosis.findings) findings.push_back(json_of(finding));
  Json ranks = Json::array();
  const job::Peers peers(job);
  for (const job::World& world : job.worlds) {
    const bool shows_all = all_ranks || world.ranks.size() <= kMostRanks;
    const std::set<int32_t> shown = shows_all ? std::set<int32_t>() : representatives(job, world, diagnosis);
    for (const job::Rank& rank : world.ranks) {
      if (!shows_all && !shown.contains(rank.rank)) continue;
      ranks.push_back(rank_json(job, rank));
      // There may be one for each pair of ranks.
      if (all_ranks || world.ranks.size() <= kMostRanksWithEndpoints || is_culprit(diagnosis, rank))
        ranks.back()["endpoints"] = endpoints_json(job, peers, rank);
    }
  }
  return dump({{"schema", kSchema},
               {"outcome", name(diagnosis.outcome)},
               {"findings", findings},
               {"ranks", ranks},
               {"injections", injections_json(job)},
               {"notes", all_notes(job, diagnosis, symbols)}},
              1) +
         "\n";
}

std::string attach_json(const job::Job& job, const Survey& survey, const stacks::Symbols& symbols) {
  Json ranks = Json::array();
  for (const job::Rank& rank : job.worlds[0].ranks) {
    ranks.push_back(rank_json(job, rank));
    ranks.back()["moving"] = rank.view.is_moving;
  }
  return dump({{"schema", kSchema},
               {"outcome", name(job::Outcome::running)},
               {"findings", Json::array()},
               {"ranks", ranks},
               {"groups", groups_json(job, job.worlds[0])},
               {"odd", survey.odd},
               {"moving", survey.moving},
               {"notes", all_notes(job, {}, symbols)}},
              1) +
         "\n";
}

}  // namespace ranktape::report
