#include "report/json.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>
#include <set>

#include "report/bisection.h"
#include "report/decoder.h"
#include "report/injections.h"
#include "report/stack_groups.h"
#include "report/text.h"
#include "report/wording/terms.h"
#include "tape/terms/events.h"

namespace ranktape::report {
namespace {

constexpr size_t kMostRanks = 1024;
constexpr size_t kMostCulpritsWithStacks = 256;
constexpr size_t kMostRanksWithEndpoints = 64;

Json json_of(const job::Finding& finding) {
  Json where = Json::array();
  for (const job::Place& place : finding.where)
    add_place(where.emplace_back(Json{{"rank", place.rank}}), place);
  return {{"kind", finding.kind},
          {"severity", finding.is_error() ? "error" : "warning"},
          {"confidence", finding.proven ? "proven" : "likely"},
          {"culprit_confidence", finding.culprits_proven ? "proven" : "likely"},
          {"blame", name(finding.blame)},
          {"withdrawn", finding.withdrawn},
          {"in_library", finding.is_in_library},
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
                      {"inlined", frame.inlined},
                      {"own", frame.is_own},
                      {"python", frame.is_python}});
  return frames;
}

Json pending_json(const job::Job& job, const job::Rank& rank) {
  Json operations = Json::array();
  for (const job::Operation& operation : rank.operations) {
    Json one = {{"call", tape::info(operation.call).name}, {"comm", comm_text(job, rank, operation.comm)}};
    if (const job::Comm* comm = rank.comm(operation.comm); comm != nullptr && !comm->name.empty())
      one["comm"] = comm->name;
    if (operation.peer >= 0) one["peer"] = operation.peer;
    if (operation.root >= 0) one["root"] = operation.root;
    if (operation.peer == tape::kAnyPeer) one["any_source"] = true;
    if (operation.tag >= 0) one["tag"] = operation.tag;
    if (operation.tag == tape::kAnyTag) one["any_tag"] = true;
    if (operation.bytes != tape::kNoSize) one["bytes"] = operation.bytes;
    add_place(one, job::place_of_operation(job, rank, operation));
    operations.push_back(std::move(one));
  }
  return operations;
}

Json endpoints_json(const job::Job& job, const job::Peers& peers, const job::Rank& rank) {
  Json endpoints = Json::array();
  for (const job::Endpoint& endpoint : job.details(rank).endpoints) {
    Json one = {{"layer", tape::name(endpoint.life.layer)},
                {"transports", endpoint.transports},
                {"call", tape::info(endpoint.life.call).name},
                {"created_ns", endpoint.life.created - job.start}};
    if (const auto& queue = endpoint.queue_pair; queue && queue->number != 0)
      one.update(
          {{"qp", queue->number}, {"peer_qp", queue->peer_number}, {"state", tape::name(queue->state)}});
    if (endpoint.life.ended != 0) one["closed_ns"] = endpoint.life.ended - job.start;
    if (const job::Rank* peer = peers.with_id(endpoint.peer)) one["peer"] = peer->rank;
    add_place(one, job::place_of_site(job, rank, endpoint.life.site));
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

Json times_json(const WordedDiagnosis& diagnosis) {
  const auto rounded = [](float value) { return std::round(static_cast<double>(value) * 100) / 100; };
  Json all = Json::array();
  for (const TimeSpent& time : diagnosis.times) {
    Json lines = Json::array();
    for (const TimeSpent::Line& line : time.lines) {
      Json& one = lines.emplace_back(
          Json{{"call", call_name(line.call)}, {"share", rounded(line.share)}, {"ranks", line.ranks}});
      add_place(one, line.place);
      if (line.peer) one["peer"] = *line.peer;
    }
    all.push_back({{"world", time.world},
                   {"seconds", std::lround(time.seconds)},
                   {"waiting_share", rounded(time.share_in_calls)},
                   {"lines", lines},
                   {"transports", time.transports}});
  }
  return all;
}

bool is_culprit(const WordedDiagnosis& diagnosis, const job::Rank& rank) {
  return std::any_of(diagnosis.findings.begin(), diagnosis.findings.end(), [&](const job::Finding& finding) {
    return finding.world == rank.world &&
           std::binary_search(finding.culprits.begin(), finding.culprits.end(), rank.rank);
  });
}

Json job_json(const job::Job& job) {
  const auto [start, end] = start_and_end(job);
  return report::job_json(job.manifest, start, end);
}

// What needs none of the rank's details.
Json brief_rank_json(const job::Rank& rank) {
  return {{"rank", rank.rank},     {"world", rank.world},         {"host", rank.host->name},
          {"pid", rank.pid},       {"state", name(rank.state())}, {"call", rank.current_call()},
          {"stack", Json::array()}};
}

Json rank_json(const job::Job& job, const job::Rank& rank) {
  const tape::RawStack* main = job.main_stack(rank);
  Json threads = Json::array();
  for (const tape::RawStack& stack : job.details(rank).stacks)
    if (main != nullptr && stack.tid != main->tid)
      threads.push_back({{"tid", stack.tid}, {"stack", stack_json(job, rank, &stack)}});
  Json json = brief_rank_json(rank);
  json.update({{"stack", stack_json(job, rank, main)},
               {"other_threads", threads},
               {"pending", pending_json(job, rank)}});
  return json;
}

Json groups_json(const job::Job& job, const job::World& world) {
  Json groups = Json::array();
  for (const StackGroup& group : group_stacks(job, world, {}, false))
    groups.push_back(
        {{"ranks", group.ranks}, {"frames", group.frames}, {"of_other_threads", group.of_other_threads}});
  return groups;
}

// They are written one by one, because a tree of very many would take more memory than the job does.
void append_ranks(std::string& text, const job::Job& job, const job::World& world,
                  const WordedDiagnosis& diagnosis, bool all_ranks) {
  const bool shows_all = all_ranks || world.ranks.size() <= kMostRanks;
  std::set<int32_t> representatives;
  for (const StackGroup& group : shows_all ? std::vector<StackGroup>() : group_stacks(job, world, {}, false))
    representatives.insert(group.ranks[0]);
  const job::Peers peers(job);
  size_t culprits = 0;
  for (const job::Rank& rank : world.ranks) {
    const bool is_accused = is_culprit(diagnosis, rank);
    const bool is_detailed = (is_accused && ++culprits <= kMostCulpritsWithStacks) || shows_all ||
                             representatives.contains(rank.rank);
    if (!is_detailed && !is_accused) continue;
    Json json = is_detailed ? rank_json(job, rank) : brief_rank_json(rank);
    // There may be one for each pair of ranks.
    if (all_ranks || world.ranks.size() <= kMostRanksWithEndpoints || (is_accused && is_detailed))
      json["endpoints"] = endpoints_json(job, peers, rank);
    text += fmt::format("{}\n{}", text.ends_with('[') ? "" : ",", dump(json, is_detailed ? 1 : -1));
  }
}

}  // namespace

std::pair<job::Time, job::Time> start_and_end(const job::Job& job) {
  const job::Manifest& manifest = job.manifest;
  return {manifest.start_ns != 0 ? manifest.start_ns
          : job.worlds.empty()   ? 0
                                 : job.start,
          manifest.end_ns != 0 ? manifest.end_ns : job.last_seen()};
}

Json job_json(const job::Manifest& manifest, job::Time start, job::Time end) {
  const uint64_t milliseconds = (end - std::min(end, start)) / kMillisecond;
  return {{"command", manifest.command},
          {"status", manifest.status >= 0 ? Json(manifest.status) : Json()},
          {"id", manifest.id},
          {"array_id", manifest.array_id},
          {"user", manifest.user},
          {"start",
           start != 0 ? fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<time_t>(start / kSecond))) : ""},
          {"seconds", static_cast<double>(milliseconds) / 1000}};
}

std::string finding_json(const job::Finding& finding) { return dump(json_of(finding)) + "\n"; }

std::string report_json(const job::Job& job, const WordedDiagnosis& diagnosis, const stacks::Symbols& symbols,
                        bool all_ranks) {
  Json findings = Json::array();
  for (const job::Finding& finding : diagnosis.findings) findings.push_back(json_of(finding));
  std::string text = dump({{"schema", kJsonSchema},
                           {"outcome", name(diagnosis.outcome)},
                           {"job", job_json(job)},
                           {"findings", std::move(findings)}},
                          1);
  text.replace(text.rfind("\n}"), std::string::npos, ",\n \"ranks\": [");
  for (const job::World& world : job.worlds) append_ranks(text, job, world, diagnosis, all_ranks);
  // The notes come last, because looking up the ranks' stacks adds to them.
  Json rest = {{"time", times_json(diagnosis)},
               {"injections", injections_json(job)},
               {"notes", all_notes(job, diagnosis, symbols)}};
  if (!job.manifest.bisection.trials.empty()) rest["bisect"] = bisection_json(job.manifest.bisection);
  text += "\n ]," + dump(rest, 1).substr(1) + "\n";
  return text;
}

std::string attach_json(const job::Job& job, const Survey& survey, const stacks::Symbols& symbols) {
  Json ranks = Json::array();
  for (const job::Rank& rank : job.worlds[0].ranks) {
    ranks.push_back(rank_json(job, rank));
    ranks.back()["moving"] = rank.unrecorded && rank.unrecorded->is_moving;
  }
  return dump({{"schema", kJsonSchema},
               {"outcome", name(job::Outcome::running)},
               {"job", job_json(job)},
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
